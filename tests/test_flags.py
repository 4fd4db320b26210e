"""No flag is dropped, and no setting of the user's is overridden."""

import os
import subprocess
import sys

import pytest

from jaxspec import cluster
from jaxspec.cli import runtime
from jaxspec.cli.design import Design, DesignFlags
from jaxspec.cli.evaluate import Evaluate
from jaxspec.cli.parsing import parse
from jaxspec.io.frames import sort_frames
from jaxspec.settings import DesignSettings
from jaxspec.settings.frames import ReconstructSettings
from tests.commands import CASES, refused


def test_a_repeated_list_flag_adds_up():
    words = "--ban X --filters lee --curve c --ban Y Z --quick --filters=thorlabs --curve d"
    default = Design(DesignFlags.of(DesignSettings(ban=("of the recipe",))))
    settings = parse(Design, "design", words.split(), default).settings.merged()
    assert (settings.ban, settings.filters) == (("X", "Y", "Z"), ("lee", "thorlabs"))
    assert settings.tables.curve == ("c", "d")
    assert settings.quick
    words = "--model a --scenes s --model b"
    assert parse(Evaluate, "", words.split()).model == ("a", "b")
    words = "--white=a one --model m --white b --dark d"
    flags = parse(ReconstructSettings, "", words.split())
    assert [str(path) for path in flags.inputs + flags.white] == ["one", "a", "b"]


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        (["reconstruct", "a.tif", "--model", "srgb", "--white"], "--white"),
        (["reconstruct", "a.tif", "--white", "--model", "srgb"], "--white"),
        (["reconstruct", "a.tif", "--model", "srgb", "--dark", ""], "--dark"),
        (["design", "--ban", "X", "--ban"], "--ban"),
        (["design", "--sensor="], "--sensor"),
        (["convert", "a.hdr", "b.hdr", "--white", "c.hdr", "--white=d.hdr"], "--white"),
    ],
)
def test_a_flag_that_would_be_dropped_is_refused(words, flag, capsys):
    assert f"{flag}: give" in refused(capsys, *words)


def test_a_frame_has_one_role(tmp_path):
    dark, scene, *whites = files = [tmp_path / f"{n}.tif" for n in ("dark", "scene", "w2", "w10")]
    for file in files:
        file.touch()

    def roles(inputs, white, dark):
        return list(sort_frames(inputs=inputs, white=white, dark=dark).values())

    assert roles([scene], [tmp_path], [dark]) == [[scene], whites, [dark]]
    assert roles([tmp_path], whites, [dark]) == [[scene], whites, [dark]]
    assert roles([whites[0]], whites, []) == [[whites[0]], whites, []]
    assert sort_frames(white=[*whites, dark], dark=[dark]) == {"white": whites, "dark": [dark]}
    assert sort_frames(white=whites, flat=whites) == {"white": whites, "flat": whites}


@pytest.mark.parametrize(
    ("given", "ours"),
    [
        ("", 1),
        ("--xla_dump_to=here", 1),
        ("--xla_backend_extra_options=xla_cpu_disable_loop_unrolling", 0),
        ("flags.txt", 0),
    ],
)
def test_the_users_xla_flags_win(given, ours, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", given)
    runtime.compile_quickly()
    flags = os.environ["XLA_FLAGS"].split()
    assert flags[ours:] == given.split()
    assert len({flag.partition("=")[0] for flag in flags}) == len(flags)


def test_a_command_in_the_shell_of_srun_runs_alone(monkeypatch):
    joined = []
    monkeypatch.setattr(cluster.jax.distributed, "initialize", lambda **_: joined.append(True))
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert cluster._was_launched()
    monkeypatch.setenv("SLURM_PTY_PORT", "40000")
    cluster.join()
    assert not joined
    monkeypatch.setattr(cluster.psutil.Process, "name", lambda _: "slurmstepd")
    assert cluster._was_launched()  # By another srun, from within that shell.


def test_a_name_prints_on_a_terminal_that_lacks_its_letters():
    command = [sys.executable, "-m", "jaxspec", "inspect", CASES / "tables/accent.csv"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert (
        rb"Bl\xe5"
        in subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
    )
