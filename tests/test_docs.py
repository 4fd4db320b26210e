"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tyro

from jaxspec.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_the_readmes_python_runs(real_data, capsys):
    exec(*blocks("python", PAGES[ROOT / "README.md"]), {})
    design, wiener = re.findall(r"(?:design|wiener) +[\d.]+ +([\d.]+)", capsys.readouterr().out)
    assert float(design) > float(wiener) + 1 > 31


@pytest.mark.parametrize(
    "page",
    [
        "architecture.md",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("library.md", "tasks.md")),
    ],
)
@pytest.mark.usefixtures("unchecked_shapes")  # An export's lengths are no integers.
def test_a_pages_python_runs_and_its_assertions_hold(page):
    program = "\n".join(blocks("python", PAGES[ROOT / "docs" / page]))
    assert "assert " in program
    exec(compile(program, page, "exec", dont_inherit=True), {"__name__": __name__})


@pytest.mark.slow
@pytest.mark.parametrize("number", range(3))
def test_each_camera_example_is_short_and_runs_alone(number):
    program = blocks("python", PAGES[ROOT / "docs/cameras.md"])[number]
    assert "assert " in program
    assert len(program.splitlines()) < 25
    exec(compile(program, "cameras.md", "exec", dont_inherit=True), {"__name__": __name__})


@pytest.mark.slow
def test_the_training_pages_example_runs(capsys):
    exec(blocks("python", PAGES[ROOT / "docs/training.md"])[-1], {})
    assert "'step': 20" in capsys.readouterr().out


def test_every_command_line_is_accepted(monkeypatch):
    """Their files are the reader's own, so each is stopped once its flags have been checked."""
    parse = tyro.cli

    def parse_and_stop(*arguments, **options):
        parse(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(tyro, "cli", parse_and_stop)
    shell = "".join(blocks("sh", "".join(PAGES.values()))).replace("\\\n", "")
    commands = re.findall(r"(?:jaxspec|python) ([a-z-]+)(?:\.py)?( .*|$)", shell, re.MULTILINE)
    commands = [
        [name, *shlex.split(rest, comments=True)] for name, rest in commands if name != "-m"
    ]
    assert len(commands) > 30
    for command in commands:
        assert main(command) == 130, command


def test_the_reference_follows_the_docstrings():
    """In a new process, as the tests' type checks wrap every function."""
    program = "import runpy; print(runpy.run_path('docs/reference.py')['render'](), end='')"
    made = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert made == PAGES[ROOT / "docs/api.md"], "run python docs/reference.py"


def test_links_lead_to_pages_and_their_headings():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page, name)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in ["", *slugs], (page, name, anchor)
