"""A run is made once, by one process, and removes only what it recorded as its own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from jaxspec.errors import InputError
from jaxspec.io import files
from jaxspec.io.folder import produce
from jaxspec.io.run import MANIFEST

WRITTEN = {
    "design": ["order.csv", "lights/1/camera.json"],
    "train": ["log.jsonl", "checkpoints/6/last/weights"],
    "calibrate": ["pairs/wall.h5", "pairs/wall.photo.npy"],
}


def record(seed, command="calibrate", **settings):
    settings |= {"illuminant": ["d65", "a"], "training": {"epochs": 2, "steps_per_epoch": 3}}
    data = {"photos": {"wall": ""}}
    return {
        "format": 1,
        "command": command,
        "settings": {"seed": seed, **settings},
        "data": data,
        "versions": {},
    }


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run(out, seed, overwrite=False, during=lambda: None, command="calibrate", **settings):
    def make(folder):
        for name in ("report.html", *WRITTEN[command]):
            put(folder / name, str(seed))
        during()

    return produce("name", record(seed, command, **settings), make, out, overwrite)


def fail():
    raise RuntimeError("the run failed")


def seed_in(folder):
    return int((folder / "pairs/wall.h5").read_text())


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*"))


def test_the_default_folder_depends_on_the_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, again, other = run(None, 1), run(None, 1, during=fail), run(None, 2)
    assert first == again != other
    assert first.match("runs/name-*")


def test_another_run_replaces_one_only_if_asked_and_only_on_success(tmp_path):
    run(tmp_path, 1)
    with pytest.raises(InputError, match="`overwrite`"):
        run(tmp_path, 2)
    with pytest.raises(RuntimeError):
        run(tmp_path, 2, overwrite=True, during=fail)
    assert seed_in(tmp_path) == 1
    assert seed_in(run(tmp_path, 2, overwrite=True)) == 2


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize("old", WRITTEN)
def test_all_of_an_older_run_goes_and_nothing_else(old, manifest, tmp_path):
    run(folder := tmp_path / "run", 1, command=old)
    if not manifest:  # As the first release left its folders.
        (folder / MANIFEST).unlink()
    run(expected := tmp_path / "new", 2, command="design")
    for name in ("notes.txt", "checkpoints/6/mine", "pairs/mine.h5", "unfinished/log.jsonl"):
        put(folder / name, "mine")
        put(expected / name, "mine")
    assert listing(run(folder, 2, overwrite=True, command="design")) == listing(expected)


@pytest.mark.parametrize(
    "name", ["log.jsonl", "report.html", "checkpoints", "unfinished/log.jsonl"]
)
def test_a_users_file_that_is_in_the_way_is_refused_before_any_work(name, tmp_path):
    run(tmp_path, 1)
    put(tmp_path / name, "mine")
    with pytest.raises(InputError, match=f"{name}: is in the way"):
        run(tmp_path, 2, overwrite=True, during=fail, command="train")
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_that_comes_into_the_way_during_a_run_costs_neither_of_them(tmp_path):
    run(tmp_path, 1, during=lambda: put(tmp_path / "pairs/wall.h5", "mine"))
    assert seed_in(tmp_path) == 1
    assert (tmp_path / "kept-1/pairs/wall.h5").read_text() == "mine"


def test_a_run_is_whatever_it_wrote(tmp_path):
    run(tmp_path, 1, during=lambda: put(tmp_path / "unfinished/any/name.txt", "1"))
    assert "any/name.txt" in json.loads((tmp_path / MANIFEST).read_text())
    assert (tmp_path / "any/name.txt").exists()
    assert not (run(tmp_path, 2, overwrite=True) / "any").exists()


def test_a_run_that_fails_deletes_no_file_that_was_put_beside_its_own(tmp_path):
    def put_and_fail():
        put(tmp_path / "unfinished/notes", "mine")
        fail()

    with pytest.raises(RuntimeError):
        run(tmp_path, 1, command="design", during=put_and_fail)
    run(tmp_path, 1, command="design")
    assert (run(tmp_path, 2, overwrite=True) / "unfinished/notes").read_text() == "mine"


def test_with_no_manifest_a_file_that_only_another_command_writes_stays(tmp_path):
    (run(tmp_path, 1, command="design") / MANIFEST).unlink()
    put(tmp_path / "log.jsonl", "mine")
    assert (run(tmp_path, 2, overwrite=True) / "log.jsonl").read_text() == "mine"


def test_a_sheet_that_was_edited_in_a_folder_with_no_manifest_stays(tmp_path):
    (run(tmp_path, 1, command="design") / MANIFEST).unlink()
    os.utime(tmp_path / "order.csv", (0, time.time() + 60))
    with pytest.raises(InputError, match=r"order\.csv: is in the way"):
        run(tmp_path, 2, overwrite=True, command="design")


def test_a_run_does_not_remove_the_scenes_that_it_reads(tmp_path):
    run(tmp_path, 1)
    with pytest.raises(InputError, match="holds the pairs that `scenes` reads"):
        run(tmp_path, 2, overwrite=True, command="train", scenes=str(tmp_path / "pairs"))


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    put(tmp_path / "outside", "1")
    manifest = run(tmp_path / "run", 1) / MANIFEST
    hashes = json.loads(manifest.read_text())
    outside = dict.fromkeys(["../outside", str(tmp_path / "outside")], hashes["report.html"])
    manifest.write_text(json.dumps(hashes | outside))
    run(tmp_path / "run", 2, overwrite=True)
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_someone_elses_folder_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError):
        run(tmp_path, 1, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_run_leaves_no_folder(tmp_path):
    with pytest.raises(RuntimeError):
        run(tmp_path / "run", 1, during=fail)
    assert not (tmp_path / "run").exists()


def test_two_runs_cannot_share_a_folder(tmp_path):
    def intrude():
        with pytest.raises(InputError, match="another run"):
            run(tmp_path, 2)

    assert seed_in(run(tmp_path, 1, during=intrude)) == 1


def test_an_interruption_while_publishing_restores_the_older_run(tmp_path, monkeypatch):
    run(tmp_path, 1)
    replace = Path.replace

    def interrupt_the_last_move(source, target):
        if source == tmp_path / "unfinished/run.json":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupt_the_last_move)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 2, overwrite=True)
    assert seed_in(run(tmp_path, 1, during=fail)) == 1


def test_a_damaged_run_can_be_overwritten(tmp_path):
    run(tmp_path, 1)
    (tmp_path / "run.json").write_text("{")
    assert seed_in(run(tmp_path, 2, overwrite=True)) == 2


def killed(folder, moves, *arguments, **options):
    """Leave the folder as it was just before a run's so-manyth move, as a kill then would."""
    replace, copy, count = Path.replace, folder.with_name("as it was"), iter(range(1000))

    def replace_and_count(source, target):
        if next(count) == moves:
            shutil.copytree(folder, copy)
        return replace(source, target)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(InputError):
        patch.setattr(Path, "replace", replace_and_count)
        run(folder, *arguments, **options)
    if copy.exists():
        shutil.rmtree(folder)
        copy.rename(folder)
        files._clear_once.cache_clear()  # The next run would be another process.


NAMES = ["notes", "checkpoints/mine", "checkpoints/9/mine", "checkpoints/6/mine", "pairs/mine.h5"]
NAMES += ["report.html", "metrics.json", *(name for names in WRITTEN.values() for name in names)]
NAMES += [f"unfinished/{name}" for name in ("notes", "checkpoints/6/mine", "pairs/mine.h5")]
RUNS = st.tuples(
    st.integers(0, 16), st.integers(1, 2), st.booleans(), st.sampled_from(list(WRITTEN))
)


@hypothesis.settings(max_examples=200)
@hypothesis.given(st.lists(RUNS | st.sampled_from(NAMES), min_size=3, max_size=10))
def test_no_sequence_of_runs_and_kills_touches_a_users_file(tmp_path_factory, steps):
    folder, mine = tmp_path_factory.mktemp("sequence") / "run", []
    for step in steps:
        if isinstance(step, tuple):
            killed(folder, *step[:3], command=step[3])
        elif not (folder / step).exists():
            put(folder / step, f"my {step}")
            mine.append(step)
        assert [(folder / name).read_text() for name in mine] == [f"my {name}" for name in mine]


@pytest.mark.parametrize("moves", range(13))
def test_a_run_that_was_killed_at_any_point_can_be_repeated(moves, tmp_path):
    run(folder := tmp_path / "run", 1, command="train")
    killed(folder, moves, 2, overwrite=True)
    assert listing(run(folder, 2, overwrite=True)) == listing(run(tmp_path / "unbroken", 2))


def test_the_next_command_clears_what_a_killed_one_left_but_not_what_a_live_one_holds(tmp_path):
    program = (
        "import pathlib, sys; from jaxspec.io.files import atomic\n"
        "with atomic(pathlib.Path(sys.argv[1])) as partial: partial.touch(); print(); input()"
    )
    command, pipe = [sys.executable, "-uc", program, tmp_path / "cube.h5"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        files.write_text(tmp_path / "first", "")
        assert len(list(tmp_path.glob(".*.partial"))) == 1
        writer.kill()
    files._clear_once.cache_clear()
    files.write_text(tmp_path / "second", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]
