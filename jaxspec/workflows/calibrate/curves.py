"""Calibrating a camera from its channels' curves."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxspec.datasets.lights import extended, load_light
from jaxspec.datasets.scenes import Scenes, Split, repeatable
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import InputError, blame, require, updated, within
from jaxspec.imaging import Encoding, Noise
from jaxspec.reconstruct.methods import as_method
from jaxspec.settings.calibrate import InputOptions
from jaxspec.spectra import Curves, Grid, as_grid, covers, describe, sampled
from jaxspec.workflows.calibrate.result import CalibrationResult, priors_for
from jaxspec.workflows.calibrate.sensor import read_sensor, shares_outside
from jaxspec.workflows.tasks import as_task


@dataclasses.dataclass(frozen=True)
class CurveFacts:
    """What metrics.json says of a camera's curves. A field is None where it does not apply.

    Attributes:
        outside: The share of each channel's curve that lies outside the modelled bands.
        modelled: The first and last of those, if they are more than the bands that are put out.
        fixed: The names of the curves that multiply every channel.
        unused: The channels that its maker rejected.
        filter_set: The set of filters that it has.
        filter_sets: Those that its file offers.
    """

    outside: list[float]
    modelled: list[float] | None = None
    fixed: list[str] | None = None
    unused: list[str] | None = None
    filter_set: str | None = None
    filter_sets: list[str] | None = None


def calibrate_camera(
    curves: str | Path | Curves,
    tile: Any = None,
    scenes: Scenes | None = None,
    *,
    wavelengths: Iterable[float] | None = None,
    illuminant: str | Path | Curves | None = "flat",
    fixed: Sequence[str | Path | Curves] = (),
    filter_set: str | None = None,
    noise: Noise | float | None = None,
    encoding: Encoding | None = None,
    blur: Any = 0.0,
    crosstalk: float = 0.0,
    method: str = "best",
    seed: int = 0,
    sensor: str | None = None,
    full_well: float | None = None,
    bits: int | None = None,
    black_level: float = 0.0,
    white_level: float | None = None,
    task: Any = None,
    lazy: bool = False,
    **options: Any,
) -> CalibrationResult:
    """Fit a reconstructor for a real camera, which `flat_field` can fit to the light at hand.

    Args:
        curves: An imec calibration file, or a table or `Curves` of the channels' responses.
        tile: For curves, rows of indices into them, or text such as "R G/G B". None if every pixel
            has every channel.
        scenes: From `load_scenes` or `load_library`, or a name or a folder, to fit the prior on.
            Without them, a packaged prior is used.
        wavelengths: The band centres to put out, in nm. Unless given, those that the camera
            sees. Loaded `scenes` must have them, and any further bands of theirs are modelled.
        illuminant: The light, for frames that come with no white frame.
        fixed: The transmittances of further filters in front of the sensor.
        filter_set: If a calibration file offers several sets of filters, the name of the camera's.
        noise: Or the standard deviation of read noise as a fraction of full scale, in place of
            the file's.
        encoding: How frames are stored, in place of the file's.
        blur: The lens: a Gaussian's standard deviation in pixels, or a symmetric PSF.
        crosstalk: The share of a reading that comes from its four neighbours.
        method: The reconstructor's name, as for `fit_reconstructor`.
        seed: The seed of the simulated noise.
        sensor: If the curves are of the filters alone, a table of the sensor's quantum efficiency.
        full_well: Electrons at full scale, which set the shot noise.
        bits: The bit depth of its frames.
        black_level: The code for no light.
        white_level: The code for full scale, if it is not the largest.
        task: A map to read from its cubes, as for `design_camera`.
        lazy: Only read the inputs, and fit the reconstructor when it is first used.
        **options: `library`, `synthetic_share`, `unit`, `tables` and `files`, as the flags of
            `jaxspec calibrate curves` describe them.
    """
    inputs, scenes = updated(InputOptions(), **options), repeatable(scenes)
    tables = TableReader(inputs.tables, inputs.unit)
    light = load_light(illuminant or "flat", tables)
    measured = read_sensor(curves, tile, tables, fixed, filter_set, sensor)
    measured = dataclasses.replace(
        measured,
        noise=_noise(measured.noise, noise, full_well),
        encoding=_encoding(encoding or measured.encoding, bits, black_level, white_level),
    )
    source = "`curves`" if isinstance(curves, Curves) else f"`curves` {curves}"
    stated = None if wavelengths is None else as_grid(wavelengths)
    with blame(source):
        wanted = stated or measured.usual_grid()
    if isinstance(scenes, Split):
        wanted = _among(scenes.wavelengths, wanted, bool(stated), measured.closed)
    with blame(source):
        measured.camera(wanted)  # A mistake in the curves is caught before any scene is read.
    for curve in measured.fixed:
        sampled("fixed", curve, wanted)  # It must have been measured there.

    # All the bands that it sees are modelled, unless the method or the scenes rule that out.
    grid = wanted
    if method == "best" or as_method(method).crops:
        grid = scenes.wavelengths if isinstance(scenes, Split) else measured.modelled_grid(wanted)
    priors_on = functools.partial(priors_for, scenes, inputs, tables, bool(stated), wanted)
    try:
        priors = priors_on(grid)
        priors.split.train[0].load()
    except InputError:
        if grid == wanted:
            raise
        priors = priors_on(grid := wanted)
    task = as_task(task, wanted, tables)
    tables.finish()

    facts = CurveFacts(
        shares_outside(measured.seen, grid).sum(axis=1).tolist(),
        None if grid == wanted else [grid[0], grid[-1]],
        [curve.names[0] for curve in measured.fixed] or None,
        [f"band {n} ({measured.seen[n].names[0]})" for n in measured.unused] or None,
        measured.filter_set or None,
        list(measured.filter_sets) or None,
    )
    camera = measured.camera(grid, target=priors.split.target, blur=blur, crosstalk=crosstalk)
    power, name = extended("illuminant", light, grid, wanted), light.names[0] if light else None
    result = CalibrationResult(
        camera, power, name, wanted, priors, facts, method, seed, measured, task
    )
    if not lazy:
        _ = result.system
    return result


def _among(loaded: Grid, wanted: Grid, stated: bool, closed: bool) -> Grid:
    """Choose the bands to put out from those of scenes that are loaded already."""
    if not (stated or closed):
        return loaded
    inside = tuple(band for band in loaded if wanted[0] <= band <= wanted[-1])
    require(
        inside == wanted or (not stated and covers(loaded, wanted)),
        f"`scenes` have {describe(loaded)}, but the camera needs {describe(wanted)}; load them on "
        "those bands, and on any more that it sees",
    )
    return inside


def _noise(usual: Noise, given: Noise | float | None, full_well: float | None) -> Noise:
    within("full_well", full_well, 1, 10**9)
    if not isinstance(given, Noise):
        given = Noise(usual.read if given is None else given, usual.shot)
    return Noise(given.read, 1 / full_well) if full_well else given


def _encoding(usual: Encoding, bits: int | None, black: float, white: float | None) -> Encoding:
    within("bits", bits, 8, 16)
    bits = bits or usual.bits
    require(
        bits or not (black or white), "`black_level` and `white_level` are codes; give `bits` too"
    )
    top = 2 ** (bits or 1) - 1
    within("white_level", white, 1, top)
    within("black_level", black, 0, (white or top) - 1)
    return dataclasses.replace(
        usual, bits=bits, black=black / top or usual.black, white=(white or 0) / top or usual.white
    )
