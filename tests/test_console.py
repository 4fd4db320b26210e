"""Long work says how long it will take, also in a log."""

import pytest

from jaxspec import console


@pytest.mark.parametrize(("pace", "expected"), [(10, ["about 16 minutes more"]), (0.5, [])])
def test_only_long_work_states_its_time_and_does_so_once(pace, expected, monkeypatch):
    said = []
    monkeypatch.setattr(console, "say", said.append)
    with console.progress("Work", 100, shown=False) as bar:
        for step in range(100):
            # The first step takes a further 500 seconds, as if it compiled.
            monkeypatch.setattr(console.time, "monotonic", lambda step=step: 500 + pace * step)
            bar.advance()
    monkeypatch.undo()
    assert said == [f"Work will take {each}." for each in expected]
