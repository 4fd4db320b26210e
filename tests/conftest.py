import contextlib
import os
from pathlib import Path

import hypothesis
import jax
import jaxtyping
import numpy as np
import pytest

from jaxspec.cli import runtime
from jaxspec.datasets.catalogues import load_catalogue
from jaxspec.datasets.standards import reflectances
from jaxspec.datasets.synthetic import dead_leaves, synthetic_scenes
from jaxspec.imaging import channel_responses
from jaxspec.priors import fit_gaussian, fit_mixture, spread_patches
from jaxspec.settings import DictionarySettings
from jaxspec.spectra import even_grid
from jaxspec.training import step
from jaxspec.workflows.dictionary import fit_dictionary, patch_shape

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.commands")

# The workers that start after this share the cores, and BLAS's idle threads would spin on them.
runtime.use_one_blas_thread()
runtime.compile_quickly()  # As a command does, so that both round alike.

REAL_DATA = os.environ.get("JAXSPEC_DATA")

SLOWEST = "train_command", "commands", "devices", "studies", "design_command", "networks"


def pytest_configure(config):
    """LLVM's passes take a third of the quick tests' time. Slow tests run what users run."""
    if config.option.markexpr == "not slow":
        os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ['XLA_FLAGS']}"


def pytest_collection_modifyitems(items):
    """Long files first, so that the workers end together."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOWEST)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory, worker_id):
    """No test touches the user's cache, or sees real data unless it asks for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXSPEC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("JAXSPEC_DATA", raising=False)
        base = tmp_path_factory.getbasetemp()
        shared = base if worker_id == "master" else base.parent
        # Most of the tests' time goes in compiling, so workers and their commands share that.
        compiled = {
            "jax_compilation_cache_dir": os.getenv(
                "JAX_COMPILATION_CACHE_DIR", f"{shared}/compiled"
            ),
            "jax_persistent_cache_min_compile_time_secs": 0,
        }
        for name, value in compiled.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        yield


@contextlib.contextmanager
def _unchecked():
    before = jaxtyping.config.jaxtyping_disable
    jaxtyping.config.update("jaxtyping_disable", True)
    try:
        yield
    finally:
        jaxtyping.config.update("jaxtyping_disable", before)


@pytest.fixture
def unchecked_shapes():
    with _unchecked():
        yield


@pytest.fixture(scope="session", autouse=True)
def unchecked_lowering():
    """Lowering a function fills its arguments' pytrees with placeholders, which are no arrays."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(step, "program_bytes", _unchecked()(step.program_bytes))
        yield


@pytest.fixture
def real_data(monkeypatch):
    names = ("cave", "roscolux", "lee", "camspec", "rawtoaces")
    if not (REAL_DATA and all((Path(REAL_DATA) / name).is_dir() for name in names)):
        pytest.skip("JAXSPEC_DATA does not hold the published data sets")
    monkeypatch.setenv("JAXSPEC_DATA", REAL_DATA)
    return Path(REAL_DATA)


@pytest.fixture(scope="session")
def grid():
    """Not the default grid, so that nothing can assume it."""
    return even_grid(400.0, 700.0, 20.0)


@pytest.fixture(scope="session")
def scenes(grid):
    return synthetic_scenes(range(2), grid)


@pytest.fixture(scope="session")
def catalogue(grid):
    return load_catalogue(["generic"], grid).filters


@pytest.fixture(scope="session")
def responses(catalogue):
    return np.asarray(channel_responses(catalogue.values), float)


def patches_of(scenes, side, count):
    return np.concatenate([spread_patches(s.load().values, (side, side), count) for s in scenes])


@pytest.fixture(scope="session")
def gaussian_prior(scenes):
    return jax.device_get(fit_gaussian(patches_of(scenes, 64, 32)))


@pytest.fixture(scope="session")
def mixture_prior(scenes):
    return jax.device_get(fit_mixture(jax.random.key(0), patches_of(scenes, 12, 900), 8))


@pytest.fixture(scope="session")
def dictionary_for(scenes, grid, private_folders):
    settings = DictionarySettings(patches=1024, atoms=128, sparsity=6, iterations=2)
    return lambda tile: fit_dictionary(scenes, grid, patch_shape(tile), settings)


@pytest.fixture(scope="session")
def cubes(tmp_path_factory, grid):
    """A folder of four small scenes, of which `test` is held out."""
    folder = tmp_path_factory.mktemp("cubes")
    for seed, name in enumerate(["a", "b", "c", "test"]):
        np.save(folder / f"{name}.npy", dead_leaves(seed + 50, reflectances(grid), 96)[:, :91])
    return folder
