"""Running the commands as a user would."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest

from jaxspec.cli import main

CASES = Path(__file__).parent / "cases"
"""Small made-up files, each of a kind that is easy to misread."""

RELEASED = Path(__file__).parent / "released"
"""Small results in format 1: of commit d12bd9e in the folder of that name, and else of f3f3a28."""

TINY_SEARCH = ["--quick", "--population", "50", "--generations", "1", "--reconstruct", "wiener"]
TINY_TRAINING = ["train", "--config", "demo", "--network.width", "8", "--augment.synthetic", "0"]


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def refused(capsys, *arguments):
    capsys.readouterr()
    assert main([str(argument) for argument in arguments]) == 2
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def inspected(capsys, *arguments):
    capsys.readouterr()
    run("inspect", *arguments, "--json")
    return json.loads(capsys.readouterr().out)


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def save_v73(path, arrays):
    """As MATLAB does: HDF5 after a text header, with every array's axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def browse(page, script, scratch):
    """What a script returns once the page has loaded in headless Chromium."""
    browser = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), None)
    if browser is None:
        pytest.skip("needs Chromium")
    report = f"document.body.textContent = JSON.stringify((() => {{ {script} }})())"
    probe = f"<script>addEventListener('load', () => {{ {report} }})</script></body>"
    (copy := scratch / "probed.html").write_text(page.read_text().replace("</body>", probe))
    offline = "--disable-background-networking --disable-component-update --disable-sync"
    flags = f"--headless --no-sandbox --disable-gpu --no-first-run {offline} --dump-dom".split()
    command = [browser, *flags, f"--user-data-dir={scratch / 'profile'}", copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body[^>]*>(\{.*\})", dom)[1]))
