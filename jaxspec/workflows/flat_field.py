"""Opening a run for the light at hand, with the reference frames that were taken in it."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxspec.arrays import Numbers, as_floats
from jaxspec.calibration.adaptation import adapt
from jaxspec.calibration.flat_field import average, with_panel
from jaxspec.calibration.references import check_one_dark_serves, stated_for
from jaxspec.console import say_once
from jaxspec.datasets.lights import extended, load_light, target_reflectance
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import blame, require, updated
from jaxspec.imaging.frame import Frame
from jaxspec.io import run
from jaxspec.io.references import read_references
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import System, Wiener
from jaxspec.reconstruct.references import FlatField, References
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.spectra import Curves
from jaxspec.workflows.evaluate import as_system
from jaxspec.workflows.frame_prior import frame_prior, with_frame_prior
from jaxspec.workflows.storage import load


def flat_field(
    model: Any,
    white: Any = None,
    dark: Any = None,
    *,
    panel: Numbers = None,
    flat: Any = None,
    white_dark: Any = None,
    exposure: Numbers = (),
    white_exposure: Numbers = (),
    white_reflectance: float | str | Path | Curves = 1.0,
    illuminant: str | Path | Curves | None = None,
    holds: Literal["raw", "ratio"] | None = None,
    keep_order: bool = False,
    no_fit: bool = False,
    no_align: bool = False,
    resolution: Literal["pixel", "tile"] = "pixel",
    like: Any = None,
    **options: Any,
) -> System:
    """Set a camera up for the light at hand. Its `.recover(frame)` then gives reflectance.

    The white frame takes out vignetting, pixel gains, the exposure and the light, for which the
    reconstructor is built again. Dead and hot pixels are left out of the estimate.

    Args:
        model: A run folder, or what `calibrate_camera` or `design_camera` returned. Any other
            system serves too, under the light that it was made for.
        white: Raw frames of a white target, to be averaged, and of a rig one for each shot: an
            array, a stack of them, a file, a folder, or a list of those.
        dark: The same with no light, at the scenes' exposure.
        panel: X0, Y0, X1 and Y1 of a white target that does not fill the view. It lies in `white`,
            or else in each scene.
        flat: Frames of an even field, for the vignetting and the pixels' gains alone.
        white_dark: Frames with no light at the white's exposure, if that is another.
        exposure: The scenes' exposure time in any unit, or one for each shot or channel. Unless
            given, the times and gains that files state are used.
        white_exposure: That of `white`, if it is another.
        white_reflectance: The target's: a number from 0 to 1, text such as "95%", a table, or a
            curve.
        illuminant: The light, as `load_light` takes it. Unless given, it is estimated from the
            white target, or else is the model's own.
        holds: "ratio" if the frames to come are (raw - dark) / (white - dark) already, or "raw".
        keep_order: Take a rig's shots as they come, even if another order fits far better.
        no_fit: Take the camera's curves as exact: fit no gains, and refuse no frame for its misfit.
        no_align: Leave the shots of a wheel or a rig as they are, even if they have moved.
        resolution: "tile" for one spectrum a tile, which is fast enough for video.
        like: Your own module or function in the run folder, as for `load`.
        **options: How frames are stored: `encoding`, `black_level`, `white_level` and `phase`.

    Returns:
        A `System` that holds the references.
    """
    require(holds in (None, "raw", "ratio"), f"`holds` {holds}: give raw or ratio")
    require(resolution in ("pixel", "tile"), f"`resolution` {resolution}: give pixel or tile")
    settings, tables = updated(FrameSettings(), **options), TableReader()
    system, relighting, light = _open(model, like, illuminant, tables)
    sensor, is_ratio, by_tile = system.camera, holds == "ratio", resolution == "tile"
    require(not sensor.function, "`model`: its camera is a function; give its readings to recover")
    require(
        not by_tile or max(sensor.tile_shape) > 1, "`resolution` tile: this model has no mosaic"
    )
    grid = (relighting.camera if relighting else sensor).wavelengths
    target = target_reflectance(white_reflectance, grid, sensor.wavelengths, tables)
    tables.finish()
    in_scenes = white is None and panel is not None
    exposures = stated_for(sensor, exposure, white_exposure)
    if white is None:
        require(
            in_scenes or is_ratio or np.all(target == 1),
            "`white_reflectance` does not apply without `white`",
        )
        require(white_dark is None, "`white_dark` does not apply without `white`")
        require(not np.size(white_exposure), "`white_exposure` does not apply without `white`")
    require(not (exposures and is_ratio), "`exposure` does not apply to ratios")
    require(not (in_scenes and is_ratio), "`panel` does not apply to ratios, without `white`")

    panel = None if panel is None else tuple(map(int, np.ravel(as_floats(panel, "panel"))))
    field = read_references(sensor, settings, white, dark, flat, white_dark, panel)
    if field and exposures:
        field = field._replace(exposure=None)
        if field.white is not None and (dark is None or white_dark is None):
            longer, level = exposures[0] / exposures[1], field.dark.mean(axis=(0, 1))
            if dark is None:
                check_one_dark_serves(level, longer, field.white * longer, "dark")
            else:
                check_one_dark_serves(level, 1 / longer, field.white, "white_dark")
    if field and is_ratio:  # The levels that were given are those of the raw references.
        settings = FrameSettings(phase=settings.phase)
    references = References(settings, holds, keep_order, not no_fit, not no_align)
    system = dataclasses.replace(system, references=references)
    if field is light is exposures is None and not (is_ratio or by_tile or in_scenes):
        return system
    if not system.prior:
        system = dataclasses.replace(system, prior=frame_prior(system, relighting, False))

    def adapted(field: FlatField | None) -> System:
        built = adapt(system, relighting, field, light, target, exposures, by_tile)
        if isinstance(built.reconstructor, Wiener) and not isinstance(system.reconstructor, Wiener):
            say_once("These frames are too noisy for the network, so Wiener is used.")
        return built

    def for_frame(frame: Frame) -> System:
        own = average(sensor, [frame])
        bare = FlatField(np.zeros_like(own.readings), np.zeros(own.readings.shape, bool))
        with blame("`panel`"):
            return adapted(with_panel(sensor, field or bare, own, panel))

    if not in_scenes:
        return adapted(field)
    return dataclasses.replace(
        system, references=dataclasses.replace(references, for_frame=for_frame)
    )


def _open(
    model: Any, like: Any, illuminant: Any, tables: TableReader
) -> tuple[System, Relighting | None, np.ndarray | None]:
    """Find a model's system, what builds it again, and the light for that if it is another."""
    if isinstance(model, str | Path):
        folder = run.find_model(model)
        is_name = illuminant and not (isinstance(illuminant, Curves) or Path(illuminant).is_file())
        is_stored = is_name and run.has_light(run.read_record(folder), str(illuminant))
        relighting = run.read_relighting(folder)
        system = load(
            folder, like, str(illuminant) if illuminant and (is_stored or not relighting) else None
        )
        if relighting and is_stored and system.prior and not relighting.camera.lit:
            return system, relighting, relighting.light_in(system.prior.camera)
    else:
        relighting = getattr(model, "relighting", None)
        require(relighting or not illuminant, "`illuminant`: this system has its light built in")
        system = with_frame_prior(as_system(model), relighting, getattr(model, "command", None))
    light = None
    if relighting and illuminant:
        require(not relighting.camera.lit, "`illuminant`: this camera's own light is built in")
        curve, grid = load_light(illuminant, tables), relighting.camera.wavelengths
        light = extended("illuminant", curve, grid, system.camera.wavelengths)
    return system, relighting, light
