"""Imports point one way."""

import ast
import graphlib
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

import jaxspec

ROOT = Path(jaxspec.__file__).parent
LAYERS = [
    ["cli", "__main__"],
    ["workflows", "studies", "settings", "recipes"],
    ["io", "datasets", "report", "plot", "console", "cluster"],
]
"""From the top. Every other module is in the core, which stands below them."""

TOPICS = sorted(
    {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
)
CORE = [topic for topic in TOPICS if not any(topic in layer for layer in LAYERS)]

EDGES = {"h5py", "matplotlib", "orbax", "os", "pathlib", "requests", "rich", "tyro", "colour"}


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


@pytest.mark.parametrize("topic", TOPICS)
def test_imports_point_down(topic):
    above = {
        name for layer in takewhile(lambda layer: topic not in layer, LAYERS) for name in layer
    }
    own = [(module, names) for module, names in modules() if module.split(".")[1] == topic]
    upward = {
        (module, name)
        for module, names in own
        for name in names
        if name.startswith("jaxspec.") and name.split(".")[1] in above
    }
    assert upward == set()


def test_the_core_touches_no_files_and_prints_nothing():
    for module, names in modules():
        if module.split(".")[1] in CORE:
            assert not {name.split(".")[0] for name in names} & EDGES, module


def test_no_modules_import_each_other():
    graph = dict(modules())
    for module, names in graph.items():
        graph[module] = graph.keys() & (names | {name.rpartition(".")[0] for name in names})
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_an_error_names_only_arguments_that_python_has():
    """The command turns each into its flag, so one that is a flag alone would pass unseen there."""
    arguments, named = set(), {}
    for layer in [*CORE, *LAYERS[-1], "workflows"]:
        for path in [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]:
            nodes = list(ast.walk(ast.parse(path.read_text())))
            arguments |= {node.arg for node in nodes if isinstance(node, ast.arg)}
            arguments |= {ast.unparse(n.target) for n in nodes if isinstance(n, ast.AnnAssign)}
            docs = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            texts = " ".join(
                str(n.value) for n in nodes if isinstance(n, ast.Constant) and id(n) not in docs
            )
            named |= dict.fromkeys(re.findall(r"`([a-z_]+)`", texts), path.name)
            assert layer in ("report", "workflows") or not re.search(r"--(?!help)[a-z]", texts), (
                path
            )
    assert len(named) > 40
    assert {name: file for name, file in named.items() if name not in arguments} == {}


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, jaxspec; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"jax", "matplotlib", "colour", "orbax"} & set(loaded)


def test_every_public_name_is_loaded_on_use_and_visible_to_type_checkers():
    declared = {name.rpartition(".")[2] for name in imported(ROOT / "__init__.py")}
    assert set(jaxspec.__all__) <= declared
    assert all(getattr(jaxspec, name).__doc__ for name in jaxspec.__all__)
