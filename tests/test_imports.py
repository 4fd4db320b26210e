"""Imports point one way."""

import ast
import graphlib
from pathlib import Path

import jaxspec

ROOT = Path(jaxspec.__file__).parent
CORE = ["errors", "arrays", "devices", "spectra", "imaging", "basis", "metrics", "inputs", "sparse"]
CORE += ["priors", "networks", "calibration", "reconstruct", "design"]
ORDER = [*CORE, "settings", "recipes", "console", "cluster", "io", "datasets", "training"]
ORDER += ["report", "workflows", "studies", "cli", "__main__"]
"""Each may import only those before it."""

EDGES = {"h5py", "matplotlib", "orbax", "os", "pathlib", "pooch", "rich", "tyro", "colour"}


def imported(path):
    """Even within functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        yield ".".join(path.relative_to(ROOT.parent).with_suffix("").parts), set(imported(path))


def test_no_module_imports_from_a_later_layer():
    for module, names in modules():
        layers = {name.split(".")[1] for name in names if name.startswith("jaxspec.")}
        assert layers <= set(ORDER[: ORDER.index(module.split(".")[1]) + 1]), module


def test_the_core_touches_no_files_and_prints_nothing():
    for module, names in modules():
        if module.split(".")[1] in CORE:
            assert not {name.split(".")[0] for name in names} & EDGES, module


def test_no_modules_import_each_other():
    graph = dict(modules())
    for module, names in graph.items():
        graph[module] = graph.keys() & (names | {name.rpartition(".")[0] for name in names})
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)
