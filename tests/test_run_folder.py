import json
from pathlib import Path

import pytest

from jaxspec.errors import InputError
from jaxspec.io.folder import produce


def record(seed):
    return {"format": 1, "command": "design", "settings": {"seed": seed}, "data": {}}


def run(out, seed, overwrite=False, during=lambda: None):
    def make(folder):
        (folder / "run.json").write_text(json.dumps(record(seed)))
        (folder / "pairs").mkdir()
        (folder / "pairs" / str(seed)).touch()
        during()

    return produce("name", record(seed), make, out, overwrite)


def fail():
    raise RuntimeError("the run failed")


def seeds_in(folder):
    return [path.name for path in (folder / "pairs").iterdir()]


def test_the_default_folder_depends_on_the_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, again, other = run(None, 1), run(None, 1, during=fail), run(None, 2)
    assert first == again != other
    assert first.match("runs/name-*")


def test_another_run_replaces_one_only_if_asked_and_only_on_success(tmp_path):
    run(tmp_path, 1)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run(tmp_path, 2)
    with pytest.raises(RuntimeError):
        run(tmp_path, 2, overwrite=True, during=fail)
    assert seeds_in(tmp_path) == ["1"]
    run(tmp_path, 2, overwrite=True)
    assert seeds_in(tmp_path) == ["2"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_someone_elses_folder_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError):
        run(tmp_path, 1, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_run_leaves_no_folder_and_a_killed_one_is_repeated(tmp_path):
    with pytest.raises(RuntimeError):
        run(tmp_path / "run", 1, during=fail)
    assert not (tmp_path / "run").exists()
    (tmp_path / "run/unfinished/pairs").mkdir(parents=True)
    (tmp_path / "run/.jaxspec.lock").touch()
    assert seeds_in(run(tmp_path / "run", 1)) == ["1"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    def intrude():
        with pytest.raises(InputError, match="another run"):
            run(tmp_path, 2)

    assert seeds_in(run(tmp_path, 1, during=intrude)) == ["1"]


def test_an_interruption_while_publishing_restores_the_older_run(tmp_path, monkeypatch):
    run(tmp_path, 1)
    replace, moves = Path.replace, []

    def interrupt_the_last_move(source, target):
        moves.append(target)
        if target == tmp_path / "run.json" and len(moves) < 6:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupt_the_last_move)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 2, overwrite=True)
    assert seeds_in(run(tmp_path, 1, during=fail)) == ["1"]


def test_a_damaged_run_can_be_overwritten(tmp_path):
    run(tmp_path, 1)
    (tmp_path / "run.json").write_text("{")
    assert seeds_in(run(tmp_path, 2, overwrite=True)) == ["2"]
