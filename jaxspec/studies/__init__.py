"""The papers' experiments. Each is a module whose `run` takes a `Lab` and returns `Findings`."""

import dataclasses
import importlib
from pathlib import Path
from typing import Any

import matplotlib as mpl

from jaxspec.datasets.scene import digests
from jaxspec.errors import require
from jaxspec.io.files import fingerprint, write_json, write_text
from jaxspec.io.folder import produce
from jaxspec.io.run import REPORT, STUDY, STUDY_FIGURE, STUDY_TABLE, new_record
from jaxspec.io.spreadsheet import write_csv
from jaxspec.report import figures, summary
from jaxspec.report.page import embed, render
from jaxspec.settings.study import STUDIES, StudySettings
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab
from jaxspec.workflows.evaluation import check_test_scenes


def run_study(
    name: str, settings: StudySettings, out: Path | None = None, overwrite: bool = False
) -> Path:
    """Make the study's folder, or go on with it, or find it finished."""
    study = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    catalogue = getattr(study, "FILTERS", ())
    require(catalogue or not settings.filters, f"--filters: the {name} study chooses none")
    settings = dataclasses.replace(settings, filters=settings.filters or catalogue)
    lab = Lab(settings)
    data = {
        "fitted": digests(lab.split.own),
        "test": digests(lab.split.test),
        "reading": lab.split.reading,
        "photos": fingerprint(
            [p.digest() for s in lab.split.own + lab.split.test for p in s.photos]
        ),
        "filters": lab.problem(count=1).digest if catalogue else None,
    }

    def make(folder: Path) -> None:
        check_test_scenes(lab.test, settings.protocol)
        with lab.journal(folder), mpl.rc_context(figures.STYLE):
            _write(folder, name, lab, study.run(lab))

    record = new_record(f"study {name}", settings, data)
    return produce(f"study-{name}", record, make, out, overwrite)


def _write(folder: Path, name: str, lab: Lab, findings: Findings) -> None:
    study: dict[str, Any] = {
        "title": STUDIES[name],
        "claims": [claim._asdict() for claim in findings.claims],
        "tables": [dataclasses.asdict(table) for table in findings.tables],
        "notes": [*findings.notes, lab.summary, summary.protocol(lab.settings.protocol)],
        "rows": findings.rows,
    }
    write_json(folder / STUDY, study)
    columns = list(dict.fromkeys(key for row in findings.rows for key in row))
    cells = ([row.get(key, "") for key in columns] for row in findings.rows)
    write_csv(folder / STUDY_TABLE, [columns, *cells])
    findings.figure.savefig(folder / STUDY_FIGURE, dpi=120)
    write_text(folder / REPORT, render("study.html", study=study, figure=embed(findings.figure)))
