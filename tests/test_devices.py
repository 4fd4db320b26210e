"""Several devices and processes give what one gives; and what is compiled, and how."""

import logging
import os
import re
import signal
import socket
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec import basis, cluster, design, devices, inputs, metrics, priors, sparse
from jaxspec.cli import runtime
from jaxspec.design import coating
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.search import search
from jaxspec.imaging import Noise, build_camera, capture
from jaxspec.io.run import read_system
from jaxspec.reconstruct import (
    Linear,
    Network,
    RootPolynomial,
    build_mixture,
    build_sparse,
    build_wiener,
    recover,
    recover_strips,
)
from jaxspec.settings import Architecture
from jaxspec.spectra import Cube
from tests.commands import TINY_SEARCH, TINY_TRAINING, read, refused, run
from tests.training import read_log

KEY, TILE = jax.random.key(0), np.array([[0, 1], [2, 3]])
GRID = "--wavelengths", "400:700:20"


def launch(arguments, **environment):
    command = [sys.executable, "-m", "jaxspec", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | environment, **pipes)


def finish(process, status=0):
    try:
        out, errors = process.communicate(timeout=150)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return out, errors


def by_hand(port, rank):
    address = {"JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{port}"}
    return address | {"JAX_NUM_PROCESSES": "2", "JAX_PROCESS_ID": rank}


def as_srun_does(port, rank):
    slurm = {"JOB_ID": "1", "STEP_NODELIST": "127.0.0.1", "STEP_NUM_TASKS": "2", "NTASKS": "2"}
    slurm |= {"PROCID": rank, "LOCALID": rank}
    loopback = {"JAX_COORDINATOR_PORT": port, "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
    return {f"SLURM_{name}": value for name, value in slurm.items()} | loopback


def launch_two(arguments, folder, job=by_hand):
    """On loopback. The second names a folder of its own, which must stay unmade."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    return [
        launch([*arguments, "--out", folder / name], **job(port, str(rank)), JAX_PLATFORMS="cpu")
        for rank, name in enumerate(["leader", "other"])
    ]


@pytest.fixture(scope="module")
def training(cubes):
    """A batch of 7 fills neither two devices evenly nor four."""
    flags = ["--training.batch", 7, "--training.steps-per-epoch", 60, "--training.epochs", 3]
    return [*TINY_TRAINING, *flags, "--training.learning-rate", 3e-4, "--scenes", cubes, *GRID]


@pytest.fixture(scope="module")
def trained_alone(training, tmp_path_factory):
    run(*training, "--out", folder := tmp_path_factory.mktemp("alone"))
    return folder


def assert_same_training(folder, expected):
    ours, theirs = ([n["loss"] for n in read_log(f)] for f in (folder, expected))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    models = (jax.tree.leaves(read_system(each).reconstructor) for each in (folder, expected))
    for pair in zip(*models, strict=True):
        np.testing.assert_allclose(*pair, atol=5e-4)


@pytest.mark.slow
def test_four_devices_train_as_one_does(training, trained_alone, tmp_path):
    four = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu", "JAX_LOG_COMPILES": "1"}
    _, errors = finish(launch([*training, "--out", tmp_path], **four))
    assert_same_training(tmp_path, trained_alone)
    [compilation] = re.findall(r"Compiling jit\(train_step\).*", errors)
    assert "'batch': 4" in compilation


@pytest.mark.slow
def test_two_processes_train_as_one_does_and_one_resumes_them(
    training, trained_alone, tmp_path, capsys
):
    leader, other = launch_two(training, tmp_path)
    while leader.poll() is None and not read_log(tmp_path / "leader/unfinished")[20:]:
        time.sleep(0.005)
    other.send_signal(signal.SIGTERM)
    finish(leader, 130)
    assert "Training" not in finish(other, 130)[1]
    assert not (tmp_path / "other").exists()
    run(*training, "--out", tmp_path / "leader")
    assert "Resuming after step" in capsys.readouterr().err
    assert_same_training(tmp_path / "leader", trained_alone)


@pytest.mark.slow
def test_two_slurm_tasks_enumerate_as_one_does(tmp_path):
    command = [
        "design",
        *TINY_SEARCH,
        *GRID,
        "--tile",
        "1x2",
        "--count",
        2,
        "--search",
        "exhaustive",
    ]
    leader, other = launch_two(command, tmp_path, as_srun_does)
    assert "Run folder" in finish(leader)[0]
    assert "Run folder" not in finish(other)[0]
    assert not (tmp_path / "other").exists()
    run(*command, "--out", tmp_path / "alone")
    shared, alone = (read(tmp_path / name, "metrics") for name in ("leader", "alone"))
    assert shared["estimated_rmse"] == pytest.approx(alone["estimated_rmse"], rel=1e-6)
    assert shared["search"]["candidates"] == alone["search"]["candidates"]


@pytest.mark.slow
def test_a_failure_in_the_leader_ends_the_job(training, tmp_path):
    leader, other = launch_two([*training, "--protocol", "ntire2022"], tmp_path)
    assert "too few: a border of 128" in finish(leader, 2)[1]
    other.communicate(timeout=60)
    assert other.returncode


@pytest.mark.slow
def test_four_devices_search_as_one_does():
    script = "from tests.test_devices import search_on_each_mesh; search_on_each_mesh()"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    root = os.path.commonpath([__file__, devices.__file__])
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=root, check=True)


def search_on_each_mesh():
    random = np.random.default_rng(0)
    prior = jax.device_get(priors.fit_gaussian(random.random((2, 64, 64, 6))))
    responses = random.random((12, 6)) / 6
    alone = design.make_objective(
        design.periodic_prior(prior, (1, 2)), responses, prior.signal, Noise(0.01)
    )
    first, near = design.random_designs(KEY, 31, 12, 2, 2), nearest_filters(responses, 2)
    shared = design.shard(alone)
    assert shared.mesh.size == 4
    pairs = zip(*(search(KEY, each, first, near, 3) for each in (alone, shared)), strict=True)
    for (_, expected), (_, state) in pairs:
        np.testing.assert_allclose(state.errors, expected.errors, rtol=1e-6)


def test_a_job_that_is_described_in_part_is_refused(capsys, monkeypatch):
    monkeypatch.setenv("JAX_NUM_PROCESSES", "2")
    assert "JAX_COORDINATOR_ADDRESS" in refused(capsys, "design")


def test_a_task_that_sees_only_its_own_gpu_takes_that_one(monkeypatch):
    def initialize(local_device_ids):
        raise LookupError(local_device_ids)

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    for visible, taken in (("2", "0"), ("0,1,2,3", "None")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        with pytest.raises(LookupError, match=taken):
            cluster.join()


def test_open_mpi_5_without_mpi4py_is_refused(capsys, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    assert "pip install mpi4py" in refused(capsys, "design")


@pytest.fixture
def compilations(caplog):
    def names():
        found = re.findall(r"Compiling (\S+)", caplog.text)
        caplog.clear()
        return found

    jax.config.update("jax_log_compiles", True)  # Its context manager holds for one thread alone.
    with caplog.at_level(logging.WARNING, "jax"):
        yield names
    jax.config.update("jax_log_compiles", False)


@pytest.fixture(scope="module")
def camera(catalogue):
    return build_camera(catalogue.take([65, 74, 82, 90]), TILE, noise=Noise(0.005))


@pytest.fixture(scope="module")
def objective(gaussian_prior, responses):
    model = design.periodic_prior(gaussian_prior, (2, 2))
    return design.make_objective(model, responses, gaussian_prior.signal, Noise(0.005))


def test_generations_and_descents_compile_once(objective, responses, compilations):
    first = design.random_designs(KEY, 43, len(responses), 4, 4)
    assert len(list(search(KEY, objective, first, nearest_filters(responses, 4), 6))) > 10
    names = compilations()
    assert names.count("jit(_generation)") == 1 >= names.count("jit(_descend)")


@pytest.mark.parametrize("method", ["wiener", "mixture"])
def test_frames_of_other_sizes_need_no_compilation(
    camera, gaussian_prior, mixture_prior, method, compilations
):
    built = build_wiener(gaussian_prior, camera)
    built = built if method == "wiener" else build_mixture(mixture_prior, camera)
    frames = [
        np.random.default_rng(0).random(size, "f") for size in ((99, 80), (33, 171), (50, 45))
    ]
    list(recover_strips(camera, built, frames[0], side=72))
    assert compilations()
    cubes = [np.concatenate(list(recover_strips(camera, built, f, side=72))) for f in frames]
    assert not compilations()
    np.testing.assert_allclose(cubes[2], recover(camera, built, frames[2]).values, atol=1e-4)


@pytest.mark.slow
def test_a_repeated_command_reuses_compiled_code_from_a_private_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    np.save(tmp_path / "photo.npy", np.full((20, 20, 3), 0.5))
    command = ["reconstruct", tmp_path / "photo.npy", "--model", "srgb", "--overwrite"]
    command += ["--out", tmp_path / "cube.npy"]
    first, second = (
        finish(launch(command, JAXSPEC_CACHE=str(tmp_path), JAX_LOG_COMPILES="1"))[1]
        for _ in range(2)
    )
    assert "cache hit" not in first
    assert second.count("cache hit") == second.count("Compiling ") > 0
    assert (tmp_path / "compiled").stat().st_mode & 0o077 == 0


def test_a_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"JAXSPEC_CACHE": str(tmp_path)})
    (tmp_path / "compiled").mkdir()
    (tmp_path / "compiled").chmod(0o777)
    runtime.keep_compiled_code()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


def test_chunks_follow_an_accelerators_memory_and_change_no_score(objective, monkeypatch):
    tiles = design.random_designs(KEY, 700, objective.catalogue, 4, 4).tiles
    expected = design.score(objective, tiles)
    for memory, size in ((None, 128), (2**25, 2**10), (2**40, 2**16)):
        monkeypatch.setattr(devices, "device_memory", lambda memory=memory: memory)
        assert devices.chunk_size(128, 1000) == size
    monkeypatch.setattr(devices, "device_memory", lambda: 2**27)
    np.testing.assert_allclose(design.score(objective, tiles[1:]), expected[1:], rtol=1e-6)


@pytest.mark.slow
def test_physics_objectives_and_metrics_ask_for_the_highest_precision(
    camera, objective, gaussian_prior, mixture_prior, dictionary_for, responses, grid
):
    cube, dictionary = jnp.ones((16, 16, len(grid))), dictionary_for((2, 2))
    cells, flat = jnp.asarray(camera.responses[TILE]), cube.reshape(-1, len(grid))
    posterior = design.periodic_prior(gaussian_prior, (2, 2))
    supports = design.support_prior(dictionary, (2, 2))
    tabulated = design.make_objective(supports, responses, gaussian_prior.signal, Noise(0.005))
    ends = coating.BandPasses(jnp.full(4, 500.0), jnp.full(4, 50.0))
    functions = [
        lambda: capture(camera, Cube(cube, grid), KEY),
        lambda: Cube(cube, grid).resample(grid[::2]).values,
        lambda: design.camera_mse(posterior, objective.conditions, ends.on(grid)[TILE]),
        lambda: design.sparse_mse(supports, cells, 1e-4),
        lambda: metrics.score(cube, cube, responses=camera.responses),
        lambda: basis.estimate_response(basis.Pairs(flat, flat[:, :3])),
        lambda: inputs.coefficients(camera.responses, basis.svd_basis(flat, 4))(cube[..., :4]),
        lambda: sparse.ksvd_step(flat.T, flat, 2),
        lambda: priors.fit_gaussian(jnp.ones((1, 64, 64, 3))),
        lambda: Linear(np.ones((3, 2)))(cube[..., :3]),
        lambda: RootPolynomial(np.ones((6, 2)))(cube[..., :3]),
        lambda: wiener(cube[..., :1]),
        lambda: mixture(cube[..., :1]),
        lambda: pursuit(cube[..., :1]),
    ]
    wiener, mixture = build_wiener(gaussian_prior, camera), build_mixture(mixture_prior, camera)
    pursuit = build_sparse(dictionary, camera)
    texts = [str(jax.make_jaxpr(function)()) for function in functions]
    with jax.enable_x64():
        texts += [
            str(jax.make_jaxpr(design.score)(o, TILE.reshape(1, 4))) for o in (objective, tabulated)
        ]
    for text in texts:
        products = len(re.findall(r"dot_general\[|conv_general_dilated\[", text))
        assert products == text.count("precision=(Precision.HIGHEST, Precision.HIGHEST)") > 0


@pytest.mark.parametrize("name", ["hscnn-d", "zyynet", "mst++"])
@pytest.mark.slow
def test_bfloat16_layers_keep_float32_weights_and_stay_close(name):
    images = jax.random.uniform(KEY, (8, 8, 3))
    full = Network(Architecture(name, 4, 1, stacks=1), 5, inputs.direct(3)).initialised(KEY)
    half = Architecture(name, 4, 1, stacks=1, precision="bfloat16")

    def estimate(weights):
        return Network(half, 5, full.stage, weights=weights)(images)

    cube, expected = jax.jit(estimate)(full.weights), jax.jit(Network.__call__)(full, images)
    assert 1e-4 < np.abs(cube - expected).max() / np.abs(expected).max() < 0.05
    slopes = jax.eval_shape(jax.grad(lambda weights: estimate(weights).sum()), full.weights)
    assert {leaf.dtype.name for leaf in [cube, *slopes.values()]} == {"float32"}
