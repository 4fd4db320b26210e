"""What a CPU can check of the programs that an accelerator would run."""

import re
import threading

import jax
import numpy as np
import pytest

from jaxspec import design, devices, metrics
from jaxspec.datasets.network import packaged_network
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.search import search
from jaxspec.imaging import Noise, build_camera
from jaxspec.reconstruct import build_mixture, build_pretrained, build_wiener
from jaxspec.sparse import ksvd_step, learning
from jaxspec.threads import ahead

KEY, TILE = jax.random.key(0), np.array([[0, 1], [2, 3]])


@pytest.fixture
def accelerator(monkeypatch, unchecked_shapes):
    for module in (devices, learning):
        monkeypatch.setattr(module, "device_memory", lambda: 80 * 2**30)


@pytest.fixture(scope="module")
def camera(catalogue):
    return build_camera(catalogue.take([65, 74, 82, 90]), TILE, noise=Noise(0.005))


def for_cuda(function, *arguments):
    """The program, and how many of its loops and branches would wait on the host at each turn."""
    traced = jax.jit(function).trace(*arguments)
    waits = len(re.findall(r"\b(?:while|cond)\[", str(traced.jaxpr)))
    return traced.lower(lowering_platforms=("cuda",)).as_text(), waits


def test_ksvd_waits_on_the_host_only_where_that_is_a_cpu(request):
    def waits(count):
        return for_cuda(lambda x: ksvd_step(x[:30].T, x, 3), np.ones((count, 16), "f"))[1]

    assert waits(701) > 0
    request.getfixturevalue("accelerator")
    assert waits(702) == 0


def test_the_mixture_takes_all_rows_of_windows_at_once(camera, mixture_prior, request):
    mixture, frame = (
        build_mixture(mixture_prior, camera),
        np.random.default_rng(0).random((40, 36, 1)),
    )
    assert "scan[" in str(jax.make_jaxpr(mixture)(frame))
    expected = jax.jit(lambda model, x: model(x))(mixture, frame)
    request.getfixturevalue("accelerator")
    lengths = re.findall(r"length=(\d+)", str(jax.make_jaxpr(lambda x: mixture(x))(frame)))
    assert set(lengths) <= {"1"}
    np.testing.assert_allclose(jax.jit(lambda m, x: m(x))(mixture, frame), expected, atol=1e-4)


@pytest.mark.usefixtures("accelerator")
def test_reconstruction_and_metrics_lower_for_cuda_in_float32(
    camera, gaussian_prior, mixture_prior
):
    frame, cube = np.ones((32, 32, 1), "f"), np.ones((33, 32, 16), "f")
    models = (
        build_wiener(gaussian_prior, camera),
        build_mixture(mixture_prior, camera),
        build_pretrained(packaged_network(), camera),
    )
    programs = [for_cuda(lambda model, x: model(x), model, frame) for model in models]
    for text, waits in [*programs, for_cuda(metrics.score, cube, cube)]:
        assert (waits, "f64" in text, "callback" in text) == (0, False, False)


@pytest.mark.usefixtures("accelerator")
def test_designs_are_scored_and_searched_without_float64(gaussian_prior, responses):
    problem = design.periodic_prior(gaussian_prior, (1, 2)), responses[::9], gaussian_prior.signal
    wide, narrow = (
        design.make_objective(*problem, Noise(0.005), float32_shape=shape)
        for shape in (None, (1, 2))
    )
    first = design.random_designs(KEY, 20, narrow.catalogue, 2, 2)
    text, waits = for_cuda(design.score, narrow, first.tiles)
    assert ("f64" in text, waits) == (False, 0)
    with wide.precision():
        assert for_cuda(design.score, wide, first.tiles)[1] == 0
    *_, (_, end) = search(KEY, narrow, first, nearest_filters(responses[::9], 2), 1)
    every = np.array(np.triu_indices(narrow.catalogue, 1)).T
    assert float(end.best_error) == pytest.approx(float(design.score(wide, every).min()), rel=1e-3)


def test_work_ahead_overlaps_and_keeps_its_order():
    together = threading.Barrier(3, timeout=20)

    def load(step):
        together.wait()  # It passes only if three are under way at once.
        return step

    assert list(ahead(load, range(9), threads=3)) == list(range(9))
