"""The files that the timed commands and functions read. They are painted, so none is tuned to."""

from pathlib import Path

import imagecodecs
import numpy as np

import jaxspec as js
from jaxspec.datasets import standards
from jaxspec.datasets.synthetic import dead_leaves

_CENTRES = 450, 520, 590, 660


def write_inputs(folder: Path) -> None:
    """Write cubes, tables and photos."""
    palette = standards.reflectances(js.VISIBLE)
    scene = dead_leaves(1000, palette, 384)
    (scenes := folder / "scenes").mkdir()
    for n in range(40):
        np.save(scenes / f"{n}.npy", np.roll(scene, 9 * n, axis=0))
    for name, values in ("small", scene[:64, :64]), ("large", np.tile(scene, (4, 5, 1))):
        js.write_cube(folder / f"{name}.hdr", js.Cube(values, js.VISIBLE, "reflectance"))
    for name, rows in ("channels", js.band_passes(_CENTRES, 70).values), ("library", palette):
        header = ",".join(["nm", *(f"{n}x" for n in range(len(rows)))])
        table = np.column_stack([js.VISIBLE, np.transpose(rows)])
        np.savetxt(folder / f"{name}.csv", table, "%.4f", ",", header=header, comments="")
    colours = (scene @ standards.srgb_responses(js.VISIBLE).T).clip(0, 0.95)
    chart = standards.colour_checker().resample(js.VISIBLE).values.reshape(4, 6, -1)
    nikon = np.asarray(js.load_camera("nikon5100").responses).T
    for name, image in ("chart", chart.repeat(40, 0).repeat(40, 1)), ("pair", scene):
        imagecodecs.imwrite(folder / f"{name}.png", np.asarray(60_000 * image @ nikon, "u2"))
    imagecodecs.imwrite(folder / "photo.jpg", np.tile(np.uint8(255 * colours**0.45), (4, 4, 1)))


def write_frames(folder: Path, model: Path) -> None:
    """Write what a run's camera records: frames of several sizes, references and a chart."""
    camera, random = js.load(model).camera, np.random.default_rng(0)
    clean = np.asarray(camera.operator(np.load(folder.parent / "scenes/0.npy")))[..., 0]
    noisy = np.tile(clean, (8, 11))[:3000, :4000] + random.normal(0, 0.005, (3000, 4000))
    frame = np.float32(noisy.clip(0, 0.99))
    chart = standards.colour_checker().resample(js.VISIBLE).values.reshape(4, 6, -1)
    video = frame[:1088, :2048]
    for name, values in {
        "large": frame,
        "huge": np.tile(frame, (2, 1)),
        "video": video,
        "white": np.tile(0.9 * camera.operator(np.ones((2, 2, 31)))[..., 0], (544, 1024)),
        "dark": np.zeros_like(video),
        "chart": camera.operator(chart.repeat(40, 0).repeat(40, 1))[..., 0],
    }.items():
        imagecodecs.imwrite(folder / f"{name}.tif", np.asarray(65535 * values, "u2"))
    np.save(folder / "together.npy", frame[:640, :1280])
    (folder / "frames").mkdir()
    for row, col in np.ndindex(10, 20):
        np.save(folder / f"frames/{row}_{col}.npy", frame[64 * row :, 64 * col :][:64, :64])
