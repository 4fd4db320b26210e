"""The papers' experiments. Each is a module whose `run` takes a `Lab` and returns `Findings`."""

import contextlib
import dataclasses
import importlib
from pathlib import Path
from typing import Any

from jaxspec.datasets.scenes import names_of
from jaxspec.digests import fingerprint
from jaxspec.errors import blame, require
from jaxspec.io.files import write_json, write_text
from jaxspec.io.folder import produce
from jaxspec.io.options import refuse_options
from jaxspec.io.run import REPORT, STUDY, STUDY_FIGURE, STUDY_TABLE, SUMMARY, new_record
from jaxspec.io.spreadsheet import write_csv
from jaxspec.report import drawing, page, terminal
from jaxspec.report.templating import TEXTS
from jaxspec.scene import digests
from jaxspec.settings.study import FILTERS, STUDIES, StudySettings
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab

_PROSE: Any = TEXTS.get_template("prose.jinja").module


def run_study(
    name: str, settings: StudySettings, out: Path | None = None, overwrite: bool = False
) -> Path:
    """Make the study's folder, or go on with it, or find it finished."""
    study = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    if name not in FILTERS:
        require(not settings.filters, f"--filters: the {name} study chooses none")
        refuse_options(settings.tables, f"the {name} study reads no table")
    usual = name in FILTERS and not settings.filters
    lab = Lab(dataclasses.replace(settings, filters=(FILTERS[name],)) if usual else settings)
    with blame(f"{name} without --filters") if usual else contextlib.nullcontext():
        filters = lab.shared.digest if name in FILTERS else None
    data = {
        "fitted": digests(lab.split.own),
        **lab.split.record,
        "photos": fingerprint(
            [p.digest() for s in lab.split.own + lab.split.test for p in s.photos]
        ),
        "filters": filters,
    }

    def make(folder: Path) -> None:
        notes = [lab.summary]
        if getattr(study, "SCORES_SCENES", True):
            tested = f"Tested on {len(lab.test)} held out: {names_of(lab.test)}."
            notes += [tested, _PROSE.protocol(settings.protocol)]
        lab.open_journal(folder)
        with drawing.styled():
            _write(folder, name, study.run(lab), notes, any(s.photos for s in lab.split.test))
        lab.close_journal()

    record = new_record(f"study {name}", dataclasses.asdict(lab.settings), data)
    return produce(f"study-{name}", record, make, out, overwrite)


def _write(folder: Path, name: str, findings: Findings, notes: list[str], photos: bool) -> None:
    study: dict[str, Any] = {
        "title": STUDIES[name],
        "notice": _PROSE.simulated()
        + " Where a scene came with a camera's photo, that is used." * photos,
        "claims": [claim._asdict() for claim in findings.claims],
        "tables": [dataclasses.asdict(table) for table in findings.tables],
        "notes": [*findings.notes, *notes],
        "rows": findings.rows,
    }
    write_json(folder / STUDY, study)
    columns = list(dict.fromkeys(key for row in findings.rows for key in row))
    cells = ([row.get(key, "") for key in columns] for row in findings.rows)
    write_csv(folder / STUDY_TABLE, [columns, *cells])
    findings.figure.savefig(folder / STUDY_FIGURE, dpi=120)
    write_text(folder / REPORT, page.illustrated("study.html", study=study, findings=findings))
    write_text(folder / SUMMARY, terminal.text("study.txt", study=study, findings=findings))
