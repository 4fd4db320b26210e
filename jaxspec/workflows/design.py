"""A design run: search a catalogue, fit a reconstructor, and verify both on unseen scenes."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.catalogues import Catalogue, load_catalogue
from jaxspec.datasets.scene import digests
from jaxspec.design import Designs, Objective, make_objective, periodic_prior, support_prior
from jaxspec.errors import require
from jaxspec.imaging import Camera, Noise, build_camera, channel_responses, noise_for_snr
from jaxspec.imaging.mosaic import BAYER
from jaxspec.io.files import fingerprint
from jaxspec.io.folder import produce
from jaxspec.io.run import Run, new_record, write_run
from jaxspec.reconstruct import System
from jaxspec.report.page import render_report
from jaxspec.settings import DesignSettings, parse_wavelengths
from jaxspec.spectra import Curves, Grid, band_edges, covers
from jaxspec.workflows.evaluation import examples, verify
from jaxspec.workflows.knowledge import Knowledge
from jaxspec.workflows.search import run_search

_RANDOM_DESIGNS = 3


def run_design(settings: DesignSettings, out: Path | None = None, overwrite: bool = False) -> Path:
    """Make the run folder for these settings, unless it is finished already, and return it."""
    grid_was_given, settings = settings.wavelengths is not None, settings.resolved()
    grid = parse_wavelengths(str(settings.wavelengths))
    catalogue = load_catalogue(settings.filters, grid, settings.unit)
    require(
        settings.count <= len(catalogue.filters.names),
        f"--count {settings.count}: the catalogue has only {len(catalogue.filters.names)} filters",
    )
    knowledge = Knowledge(settings, grid, grid_was_given)
    data = {
        "filters": fingerprint(
            [catalogue.filters.names, np.float32(catalogue.filters.values).tolist()]
        ),
        "fitted": knowledge.fitted_on,
        "test": digests(knowledge.split.test),
        "reading": knowledge.split.reading,
    }
    record = new_record("design", settings, data)
    sources = [Path(name).resolve().stem[:40] for name in settings.filters[:3]]
    name = "-".join([*sources, settings.tile, *["paper"] * settings.paper])
    make = functools.partial(_design, settings, catalogue, knowledge, record)
    return produce(name, record, make, out, overwrite)


def _design(
    settings: DesignSettings,
    catalogue: Catalogue,
    knowledge: Knowledge,
    record: dict[str, Any],
    folder: Path,
) -> None:
    filters, grid = catalogue.filters, catalogue.filters.wavelengths
    responses = np.asarray(channel_responses(filters.values))
    objective = _objective(settings, knowledge, responses)
    found = run_search(jax.random.key(settings.seed), objective, responses, settings)

    def build(design: Designs) -> Camera:
        chosen, tile = _arrange(design, settings.tile_shape)
        return _camera(filters.take(chosen), tile, settings, knowledge)

    camera = build(found.best)
    method, validation = str(settings.reconstruct), dict[str, float]()
    if method == "best":
        method, validation = knowledge.best_method(camera)

    random = {f"random_{n + 1}": n for n in range(min(_RANDOM_DESIGNS, settings.population))}
    rivals = {name: build(found.random[n]) for name, n in random.items()}
    if covers(standards.MEASURED, grid):
        bayer = _camera(standards.nikon_5100().resample(grid), BAYER, settings, knowledge)
        rivals = {"bayer": bayer, **rivals}
    system = System(camera, knowledge.reconstructor(method, camera))
    baselines = {name: System(c, knowledge.reconstructor(method, c)) for name, c in rivals.items()}

    metrics = verify(system, baselines, knowledge.split.test, settings.seed)
    for name, n in random.items():
        metrics["baselines"][name]["estimated_rmse"] = float(found.random_mse[n]) ** 0.5
    leaks = catalogue.leaks[_arrange(found.best, None)[0]]
    metrics |= {
        "estimated_rmse": found.mse**0.5,
        "search": {"candidates": found.candidates, "seconds": found.seconds, **found.history},
        "reconstructor": method,
        "validation": validation,
        "cut_filter": {"name": _cut_filter(grid), "leaks": leaks.tolist()},
        "summary": knowledge.summary,
    }
    run = Run(record, camera, metrics)
    shown = {"this design": system} | ({"Bayer": baselines["bayer"]} if "bayer" in rivals else {})
    report = render_report(run, examples(shown, knowledge.split.test, settings.seed))
    write_run(folder, run, system.reconstructor, report)


def _objective(settings: DesignSettings, knowledge: Knowledge, responses: np.ndarray) -> Objective:
    prior = (
        support_prior(knowledge.dictionary, settings.tile_shape)
        if settings.objective == "sparse"
        else periodic_prior(knowledge.priors.gaussian, settings.tile_shape)
    )
    return make_objective(
        prior,
        responses,
        knowledge.signal,
        Noise(settings.noise or 0.0),
        snr=np.inf if settings.snr is None else settings.snr,
        max_exposure=settings.max_exposure,
    )


def _arrange(
    design: Designs, shape: tuple[int, int] | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The design's filters in catalogue order, and its tile of indices into them."""
    chosen, tile = np.unique(np.asarray(design.tiles), return_inverse=True)
    return chosen, None if shape is None else tile.reshape(shape)


def _camera(
    filters: Curves, tile: np.ndarray | None, settings: DesignSettings, knowledge: Knowledge
) -> Camera:
    camera = build_camera(
        filters, tile, max_exposure=settings.max_exposure, target=knowledge.split.target
    )
    read = settings.noise or 0.0
    if settings.snr is not None:
        cells = np.asarray(camera.responses if tile is None else camera.responses[tile.ravel()])
        read = float(noise_for_snr(knowledge.signal.mean_square(cells).mean(), settings.snr))
    parts = tuple((*channel, _cut_filter(filters.wavelengths)) for channel in camera.parts)
    return dataclasses.replace(camera, noise=Noise(read), parts=parts)


def _cut_filter(grid: Grid) -> str:
    """The part that keeps out the light which the model does not know about."""
    low, high = band_edges(grid)[[0, -1]]
    kind = "UV/IR cut" if 370 <= low <= 430 and 640 <= high <= 790 else "band-pass"
    return f"{kind} filter that passes only {low:g}-{high:g} nm"
