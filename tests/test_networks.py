import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec import basis, inputs
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.run import STORED_TYPES
from jaxspec.names import NETWORKS
from jaxspec.networks import functional, layers, mst
from jaxspec.networks.blocks import convolved
from jaxspec.reconstruct import Network
from jaxspec.reconstruct.tiling import apply
from jaxspec.settings import Architecture, AugmentSettings, TrainingSettings
from jaxspec.training.scenes import Sample
from jaxspec.training.step import Fixed, Model, start, train_step
from jaxspec.workflows.train.command import plan_of
from tests.commands import RELEASED

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        (Architecture("hscnn-d"), 4_925_983),
        (Architecture("hscnn-d", 32, 30, stacks=1, bias=False), 4_645_504),
        (Architecture("zyynet"), 31_792_415),
        (Architecture("hscnn-r"), 1_238_303),
        (Architecture("mst++"), 1_619_625),
    ],
)
def test_parameter_counts_are_the_published_ones(architecture, count):
    weights = jax.eval_shape(lambda: functional.initial_weights(architecture, 3, 31, KEY))
    assert sum(leaf.size for leaf in weights.values()) == count


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_a_tiny_problem(name):
    """Five bands from two channels, on an odd size. Each reading has one right spectrum."""
    shade = np.random.default_rng(1).random((4, 1, 1, 1)) + np.linspace(0, 0.3, 11)[:, None]
    spectra = np.float32(np.sin(2 * shade + np.arange(5)) ** 2 * np.ones((9, 1, 1)))
    camera = Camera(np.eye(5, dtype=np.float32)[[0, 1]], (1.0, 2.0, 3.0, 4.0, 5.0), ("a", "b"))
    batch = Sample(spectra, spectra[..., :0], np.ones(spectra.shape[:3], bool))
    settings = TrainingSettings(1, 200, loss="rmse", learning_rate=1e-2)
    network = Network(Architecture(name, 8, 1, stacks=1), 5, inputs.direct(2))
    update = plan_of(settings, AugmentSettings(exposure=0, tint=0), 0).update
    state = start(Model(jax.jit(Network.initialised)(network, KEY)), update)
    for step in range(settings.steps):
        state, loss = train_step(state, Fixed(camera, None, KEY), batch, step, update)
    assert loss < 0.25 * np.sqrt(spectra.var(axis=(0, 1, 2)).mean())


def test_the_cpus_depthwise_filter_is_xlas_grouped_convolution():
    def reference(images, kernel):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", None, None, layout, 3)

    def layer(images, kernel):
        module = layers.depthwise(3, nnx.Rngs(0))
        module.kernel[...] = kernel
        return module(images)

    assert_same_with_gradients(layer, reference, (2, 6, 8, 3), (3, 3, 1, 3))


@pytest.mark.parametrize("name", ["compact", "hscnn-d", "hscnn-r", "zyynet", "mst++"])
def test_a_network_of_the_first_release_gives_the_same_cube(name):
    """Made by commit f3f3a28, whose layers were written by hand."""
    network = hdf5.load(RELEASED / f"networks/{name}.h5", STORED_TYPES)
    expected = np.load(RELEASED / "networks/cubes.npz")
    cube = apply(network, jnp.asarray(expected["readings"]))
    np.testing.assert_allclose(cube, expected[name], atol=2e-5 * np.abs(expected[name]).max())


def test_the_authors_starting_weights():
    dense = functional.initial_weights(Architecture("hscnn-d", 16, 1, stacks=1), 3, 31, KEY)
    attention = mst.Attention(64, 1, nnx.Rngs(0))
    assert dense["head.kernel"].std() == pytest.approx(0.001, rel=0.1)
    he = (2 / (9 * 64)) ** 0.5
    assert dense["stacks.0.blocks.0.paths.spatial.kernel"].std() == pytest.approx(he, rel=0.1)
    assert attention.query.kernel[...].std() == pytest.approx(0.02, rel=0.1)


def assert_same_with_gradients(function, reference, *shapes):
    def results(f, *arguments):
        value, back = jax.vjp(f, *arguments)
        return value, *back(jnp.sin(jnp.arange(value.size, dtype=value.dtype)).reshape(value.shape))

    arguments = [np.float32(RANDOM.normal(size=shape)) for shape in shapes]
    both = (jax.jit(results, static_argnums=0)(f, *arguments) for f in (function, reference))
    for actual, expected in zip(*both, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_attention_is_across_the_channels_of_each_head():
    layer, image = mst.Attention(6, 2, nnx.Rngs(0)), RANDOM.normal(size=(4, 5, 6))
    layer.sharpness[...] = jnp.array([2.0, 5.0])[:, None, None]
    q, k, v = (
        image.reshape(20, 6) @ np.array(each.kernel[...], float)
        for each in (layer.query, layer.key, layer.value)
    )
    q, k, heads = q / np.linalg.norm(q, axis=0), k / np.linalg.norm(k, axis=0), []
    for own, scale in ((slice(0, 3), 2), (slice(3, 6), 5)):
        weights = np.exp(scale * k[:, own].T @ q[:, own])
        heads.append(v[:, own] @ (weights / weights.sum(axis=1, keepdims=True)).T)
    position = layer.position(jnp.asarray(v).reshape(1, 4, 5, 6)).reshape(20, 6)
    expected = np.hstack(heads) @ layer.projection.kernel[...] + position
    np.testing.assert_allclose(layer(jnp.asarray(image)[None]).reshape(20, 6), expected, atol=1e-5)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_the_coefficient_stage_is_eq_5_for_any_n(size):
    responses, vectors = RANDOM.random((3, 9)), basis.svd_basis(RANDOM.random((40, 9)), size)
    readings = RANDOM.random((7, 3))
    expected = readings @ np.linalg.pinv(responses @ np.array(vectors, float)).T
    actual = inputs.coefficients(responses, vectors)(jnp.asarray(readings))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_whitening_decorrelates_but_leaves_a_dead_channel_alone():
    readings = RANDOM.random((500, 3)) @ (np.eye(3) + 0.3)
    white = inputs.whitened(readings, 500, 3)(jnp.asarray(readings))
    np.testing.assert_allclose(white.T @ white / 500, np.eye(3), atol=1e-4)
    assert np.abs(inputs.whitened(readings * [1, 1, 0], 500, 3).matrix).max() < 20


@pytest.mark.parametrize("height", [48, 51])
def test_the_fast_convolution_matches_the_plain_one(height):
    layer = nnx.Conv(3, 5, (3, 3), padding="VALID", rngs=nnx.Rngs(0))
    layer.bias[...] = jnp.arange(5.0)
    image = np.random.default_rng(0).random((height, 9, 3), np.float32)
    wide = np.pad(np.float64(image), [(1, 1), (1, 1), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(wide, (3, 3), (0, 1))
    plain = np.einsum("hwcyx,yxco->hwo", windows, np.float64(layer.kernel[...])) + np.arange(5)
    np.testing.assert_allclose(convolved(layer, jnp.asarray(image), "edge"), plain, atol=2e-5)
