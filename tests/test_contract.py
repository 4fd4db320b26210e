"""What every reconstructor must do."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec import inputs
from jaxspec.datasets.network import packaged_network
from jaxspec.errors import InputError
from jaxspec.imaging import Noise, Spread, build_camera
from jaxspec.io import hdf5
from jaxspec.io.run import RECONSTRUCTORS, STORED_TYPES
from jaxspec.reconstruct import (
    PPID,
    Demosaiced,
    Linear,
    Network,
    Pretrained,
    RootPolynomial,
    Sparse,
    System,
    build_mixture,
    build_pretrained,
    build_sparse,
    build_wiener,
    recover,
    recover_strips,
)
from jaxspec.settings import Architecture

TILE = np.array([[0, 1, 2], [2, 3, 0]])
NETWORKS = {
    "compact": Architecture("compact", 8, 2),
    "hscnn-d": Architecture("hscnn-d", 4, 2, stacks=2),
    "hscnn-r": Architecture("hscnn-r", 4, 1),
    "zyynet": Architecture("zyynet", 4, 1),
    "mst++": Architecture("mst++", 4, 1),
}
METHODS = ["linear", "polynomial", "demosaiced", "wiener", "mixture", "sparse", "mosaic network"]
METHODS += ["ppid", "pretrained", "blurred wiener", "blurred mixture", "blurred pretrained"]
METHODS += ["iterative"]


def random(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def network(architecture, stage, *parts, **more):
    """With weights that are nowhere zero, so that all it can see has some effect."""
    model = Network(architecture, 16, stage, *parts, **more)
    shapes = jax.eval_shape(lambda: model.initialised(jax.random.key(0)).weights)
    weights = {name: (random(*each.shape) - 0.4) / 3 for name, each in shapes.items()}
    return dataclasses.replace(model, weights=weights)


@pytest.fixture(scope="module")
def systems(catalogue, gaussian_prior, mixture_prior, dictionary_for):
    wheel = build_camera(catalogue.take([65, 74, 82, 90]), noise=Noise(0.005))
    mosaic = dataclasses.replace(wheel, tile=TILE)
    wiener, linear = build_wiener(gaussian_prior, mosaic), Linear(random(4, 16))
    on_wiener = inputs.InputStage(random(16, 4)), wiener, np.eye(16)
    blurred = dataclasses.replace(mosaic, spread=Spread.of(blur=1.0, crosstalk=0.05))
    streaked = dataclasses.replace(mosaic, spread=Spread.of(blur=np.eye(3), crosstalk=0.05))
    return {
        "iterative": System(streaked, build_wiener(gaussian_prior, streaked)),
        "blurred wiener": System(blurred, build_wiener(gaussian_prior, blurred)),
        "blurred pretrained": System(blurred, build_pretrained(packaged_network(), blurred)),
        "blurred mixture": System(blurred, build_mixture(mixture_prior, blurred)),
        "linear": System(wheel, linear),
        "polynomial": System(wheel, RootPolynomial(random(10, 16))),
        "demosaiced": System(mosaic, Demosaiced(TILE, 4, linear)),
        "ppid": System(mosaic, PPID(TILE, random(4) + 0.5, linear)),
        "pretrained": System(mosaic, build_pretrained(packaged_network(), mosaic)),
        "wiener": System(mosaic, wiener),
        "mixture": System(mosaic, build_mixture(mixture_prior, mosaic)),
        "sparse": System(mosaic, build_sparse(dictionary_for((2, 3)), mosaic)),
        "mosaic network": System(mosaic, network(NETWORKS["compact"], *on_wiener, block=(2, 3))),
        **{name: System(wheel, network(a, inputs.direct(4))) for name, a in NETWORKS.items()},
    }


@pytest.fixture(params=[*METHODS, *NETWORKS])
def system(request, systems):
    return systems[request.param]


def frame_for(system, height, width):
    return random(height, width, 4) if system.camera.tile is None else random(height, width)


def test_the_suite_covers_every_kind_that_can_be_stored(systems):
    assert {type(each.reconstructor) for each in systems.values()} == set(RECONSTRUCTORS)


def test_any_size_gives_a_finite_cube_even_of_black(system):
    frame = frame_for(system, 7, 5)
    for cube in (recover(*system, frame), recover(*system, 0 * frame)):
        assert (cube.values.shape, cube.values.dtype) == ((7, 5, 16), np.float32)
        assert cube.wavelengths == system.camera.wavelengths
        assert np.isfinite(cube.values).all()
    with pytest.raises(InputError, match="this camera takes"):
        recover(*system, random(7, 5, 2))


def test_it_survives_storage(system, tmp_path):
    hdf5.save(tmp_path / "model.h5", system.reconstructor)
    loaded, frame = hdf5.load(tmp_path / "model.h5", STORED_TYPES), frame_for(system, 7, 5)
    expected = recover(*system, frame).values
    np.testing.assert_array_equal(recover(system.camera, loaded, frame).values, expected)


@pytest.mark.slow
def test_both_derivatives_match_finite_differences_under_jit_and_vmap(system):
    def total(frames):
        cubes = jax.vmap(lambda frame: recover(*system, frame).values)(frames)
        return jnp.sum(cubes * random(*cubes.shape))

    frames = 0.2 + np.float64(frame_for(system, 8, 6)) * np.reshape([0.3, 0.5], (2, 1, 1, 1))
    frames = frames if system.camera.tile is None else frames[:, 0]
    # OMP is smooth only while it picks the same atoms, as it does along the frame itself.
    way = frames if isinstance(system.reconstructor, Sparse) else np.float64(random(*frames.shape))

    @jax.jit
    def slopes(frames, step):
        ahead, behind = jax.vmap(total)(jnp.stack([frames + step * way, frames - step * way]))
        forward = jax.jvp(total, (frames,), (way.astype(frames.dtype),))[1]
        return (ahead - behind) / (2 * step), forward, jnp.vdot(jax.grad(total)(frames), way)

    difference, forward, backward = slopes(frames, 1e-3)
    assert abs(difference) > 1e-3
    chex.assert_trees_all_close(forward, backward, rtol=1e-3)
    chex.assert_trees_all_close(forward, difference, rtol=0.03)


def test_parts_give_the_whole(system, scenes):
    _, reach, local = system.reconstructor.footprint
    if not local:
        pytest.skip("attention and iteration see each part's own pixels")
    frame, tolerance = frame_for(system, 6 * reach + 23, 5 * reach + 29), 2e-5
    if isinstance(system.reconstructor, Pretrained):  # It is within half an 8-bit step, on scenes.
        cube = scenes[0].load().crop(*map(slice, frame.shape))
        frame, tolerance = np.asarray(system.simulate(cube, jax.random.key(0))), 0.5 / 255
    strips = list(recover_strips(*system, frame, side=12))
    assert len(strips) > 1
    whole = recover(*system, frame).values
    np.testing.assert_allclose(np.concatenate(strips), whole, atol=tolerance * np.abs(whole).max())


def test_parts_of_a_method_that_is_not_local_leave_no_seam(catalogue):
    @jax.tree_util.register_static
    class PartsMean:
        footprint = network(NETWORKS["mst++"], inputs.direct(1)).footprint

        def __call__(self, readings):
            return 0 * readings + readings.mean()

    ramp = np.add.outer(np.linspace(0, 1, 1100), np.linspace(0, 1, 900))[..., None]
    strips = recover_strips(build_camera(catalogue.take([0])), PartsMean(), ramp)
    cube = np.concatenate(list(strips))
    assert cube.shape == ramp.shape
    assert max(np.abs(np.diff(cube, axis=axis)).max() for axis in (0, 1)) < np.ptp(cube) / 100


@pytest.mark.parametrize("phase", [(1, 0), (0, 2), (1, 1)])
def test_a_frame_may_start_on_any_cell(systems, phase):
    frame, (top, left) = random(70, 80), phase
    whole = recover(*systems["wiener"], frame).values[top:, left:]
    cropped = recover_strips(*systems["wiener"], frame[top:, left:], phase, side=12)
    np.testing.assert_allclose(np.concatenate(list(cropped))[8:, 8:], whole[8:, 8:], atol=1e-4)
