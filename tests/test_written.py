"""What we write means the same in the next program, and appears whole."""

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile

import jaxspec as js
from jaxspec.cli import main
from jaxspec.io import batch, files
from jaxspec.workflows import reconstruction
from tests.commands import CASES, RELEASED, refused, run

FIELD = CASES / "cubes/geo/field.hdr"
PLACE = (0.5, 0, 500_000, 0, -0.5, 4_100_000)
FORMATS = [".hdr", ".tif", ".npy", ".h5", ".mat"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("name", ["o.tif", "o.img"])
@pytest.mark.parametrize("through", FORMATS)
def test_gdal_sees_the_place_the_mask_and_the_widths(name, through):
    run("convert", FIELD, f"first{through}")
    js.write_cube(name, js.read_cube(f"first{through}"))
    with rasterio.open(name) as file:
        assert (file.crs.to_epsg(), file.transform[:6]) == (32633, PLACE)
        assert file.read(16, masked=True).mean() == pytest.approx(0.25)
        assert float(file.tags(16)["wavelength"]) == 550
        assert float(file.tags(16, "IMAGERY")["FWHM_UM"]) == 0.01
    assert b"partial" not in Path(name.replace(".img", ".hdr")).read_bytes()


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="needs GDAL's own programs")
@pytest.mark.parametrize("name", ["o.tif", "o.img"])
def test_gdalinfo_gives_the_mean_of_the_known_pixels(name):
    run("convert", FIELD, name)
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", "-stats", name]))
    assert info["bands"][15]["mean"] == pytest.approx(0.25)
    assert info["geoTransform"] == [500_000, 0.5, 0, 4_100_000, 0, -0.5]
    run("convert", FIELD, name, "--overwrite")
    assert not Path(f"{name}.aux.xml").exists()  # Its statistics were the old cube's.


def test_gdal_reads_the_header_of_very_many_bands():
    grid = np.linspace(350.123, 2500.456, 3000)
    js.write_cube("o.hdr", js.Cube(np.ones((2, 2, 3000)), grid))
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open("o.img") as file:
        assert float(file.tags(3000)["wavelength"]) == grid[-1]


def test_resampling_widens_the_bands():
    run("convert", FIELD, "o.hdr", "--wavelengths", "400:700:50")
    assert js.read_cube("o.hdr").fwhm == (50,) * 7


@pytest.mark.parametrize("name", ["cube.tif", "cube.img"])
def test_a_photos_cube_keeps_its_place_and_its_gaps(name):
    photo = np.random.default_rng(0).integers(60, 200, (3, 24, 24), np.uint8)
    photo[:, :6] = 0
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(*PLACE), "nodata": 0}
    with rasterio.open("photo.tif", "w", "GTiff", 24, 24, 3, dtype="uint8", **place) as file:
        file.write(photo)
    run("reconstruct", "photo.tif", "--model", "srgb", "--out", name)
    with rasterio.open(name) as file:
        assert (file.crs.to_epsg(), file.transform[:6]) == (32633, PLACE)
        np.testing.assert_array_equal(file.read_masks(1) > 0, photo[0] > 0)


@pytest.mark.parametrize("name", ["cube.hdr", "cube.tif", "cube.npy", "cube.h5", "cube.mat"])
def test_a_released_cube_opens_whole(name):
    cube, values = js.read_cube(RELEASED / "cubes" / name), np.arange(60).reshape(3, 4, 5) / 64
    np.testing.assert_array_equal(cube.values, values)
    np.testing.assert_array_equal(cube.mask, values[..., 0] > 0.1)
    assert (cube.wavelengths, cube.quantity) == ((400, 450, 500, 550, 600), "radiance")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A wheel whose cubes have a map and an uncertainty."""
    camera = js.build_camera(js.band_passes([450, 520, 590, 660], 80), noise=0.005)
    camera, reconstructor = js.fit_reconstructor(camera, method="wiener")
    system = js.System(camera, reconstructor, task=js.tasks.Index(650, 550))
    return js.save(system, tmp_path_factory.mktemp("model"))


def frames(count):
    return np.random.default_rng(count).uniform(0.1, 0.5, (count, 16, 16, 4))


def save_frames(count):
    Path("frames").mkdir()
    for number, frame in enumerate(frames(count)):
        np.save(f"frames/{number}.npy", frame)


KILLED = """
import os, pathlib, sys
from jaxspec.cli import main

moves, replace = [], pathlib.Path.replace

def dying(source, target):
    if pathlib.Path(target).parent.name == "cubes" and len(moves) == int(sys.argv[1]):
        os._exit(9)
    moves.extend([target] * (pathlib.Path(target).parent.name == "cubes"))
    return replace(source, target)

pathlib.Path.replace = dying
main(sys.argv[2:])
"""


@pytest.mark.parametrize(("source", "moves"), [("frames", 8), ("frames.npy", 13)])
def test_a_killed_batch_or_sequence_goes_on_where_it_stopped(model, source, moves):
    """Each cube has six files, and the command dies with some of one cube's in place."""
    save_frames(4)
    np.save("frames.npy", frames(4))
    command = ["reconstruct", source, "--model", str(model), "--format", "hdr", "--out"]
    killed = subprocess.run([sys.executable, "-c", KILLED, str(moves), *command, "cubes"])
    assert killed.returncode == 9
    before = {path: path.stat().st_mtime_ns for path in Path("cubes").glob("[!.]*")}
    assert len(before) == moves
    assert len(list(Path("cubes").glob("*[0-9].hdr"))) == moves // 6

    run(*command, "cubes")
    run(*command, "unbroken")
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())
    assert names("cubes") == names("unbroken")
    for name in names("cubes"):
        assert Path("cubes", name).read_bytes() == Path("unbroken", name).read_bytes()


def test_only_the_same_work_counts_as_done(model, monkeypatch, capsys):
    save_frames(3)
    command = ["reconstruct", "frames", "--model", str(model), "--out", "cubes"]
    with monkeypatch.context() as patch:
        patch.setattr(batch, "track", lambda jobs, *_, **__: interrupted(jobs[:2]))
        assert main(command) == 130
    assert main([*command, "--white-level", "2"]) == 2
    assert "0.npy.json: exists" in capsys.readouterr().err
    for file in Path("cubes").glob("2.*"):
        file.unlink()
    np.save("frames/1.npy", frames(1)[0])
    assert main(command) == 2
    printed = capsys.readouterr()
    assert "0.npy: done already" in printed.out
    assert "1.npy.json: exists" in printed.err
    assert Path("cubes/2.npy").exists()


def interrupted(jobs):
    yield from jobs
    raise KeyboardInterrupt


def test_overwriting_leaves_nothing_stale_and_takes_nothing_else(model):
    command = ["reconstruct", "clip.npy", "--model", model, "--out", "cubes"]
    np.save("clip.npy", frames(3))
    run(*command, "--uncertainty")
    js.write_cube("cubes/clip_0003.npy", js.read_cube(FIELD).crop(slice(4, 8), slice(4, 8)))
    mine = [name for name in names("cubes") if name.startswith("clip_0003")]
    ends = ".npy", ".npy.json", ".task.json", ".task.npy"

    np.save("clip.npy", frames(2))
    run(*command, "--overwrite")
    assert names("cubes") == [f"clip_000{n}{end}" for n in (0, 1) for end in ends] + mine
    np.save("clip.npy", frames(1)[0])
    run(*command, "--overwrite", "--uncertainty")
    for _ in range(2):  # The uncertainty is of clip.npy, and not of the cube that this replaces.
        run("convert", "cubes/clip.npy", "cubes/clip.h5", "--overwrite")
    Path("cubes/clip.h5").unlink()
    assert names("cubes") == [f"clip{end}" for end in (*ends, ".uncertainty.npy")] + mine
    run("convert", "cubes/clip_0003.npy", "cubes/clip.npy", "--overwrite")
    assert names("cubes") == [name.replace("_0003", "") for name in mine] + mine


def test_a_cube_that_appears_meanwhile_is_not_replaced(model, monkeypatch, capsys):
    np.save("frame.npy", frames(1)[0])
    write = reconstruction.write_estimate

    def overtaken(*arguments):
        write(*arguments)
        js.write_cube("cube.tif", js.read_cube(FIELD))

    monkeypatch.setattr(reconstruction, "write_estimate", overtaken)
    line = refused(capsys, "reconstruct", "frame.npy", "--model", model, "--out", "cube.tif")
    assert "cube.tif: exists" in line
    assert tifffile.imread("cube.tif").shape == (31, 8, 8)
    assert names(".") == ["cube.tif", "frame.npy"]


def test_of_many_writers_at_once_one_alone_gets_each_name(tmp_path):
    def claim_all(writer):
        won = []
        for path in (tmp_path / str(number) for number in range(40)):
            check = batch.Guard((), overwrite=False).check
            with contextlib.suppress(js.InputError):
                with files.together(path, check=check) as staging:
                    (staging / path.name).write_text(writer)
                won.append(path)
        return won

    with ThreadPoolExecutor(4) as threads:
        won = dict(zip("abcd", threads.map(claim_all, "abcd"), strict=True))
    assert sum(map(len, won.values())) == len(names(".")) == 40
    assert all(path.read_text() == writer for writer, paths in won.items() for path in paths)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_no_file_is_open_when_it_is_moved(model, monkeypatch):
    """Windows would refuse to move it."""
    np.save("frame.npy", frames(1)[0])
    replace, moved = Path.replace, []

    def closed_first(source, target):
        held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        assert str(source.resolve()) not in [*held, *Path("/proc/self/maps").read_text().split()]
        moved.append(Path(target).name)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", closed_first)
    run("reconstruct", "frame.npy", "--model", model, "--out", "cube.tif", "--uncertainty")
    assert {"cube.tif", "cube.task.npy", "cube.uncertainty.npy"} <= set(moved)


@pytest.mark.parametrize(
    ("turn", "fits"),
    [((0.4, 0.3, 0.3, -0.4), True), ((-0.5, 0, 0, 0.5), False), ((0.5, 0.1, 0, -0.5), False)],
)
def test_a_place_that_envi_cannot_hold_is_refused(turn, fits):
    field = js.read_cube(FIELD)
    transform = (*turn[:2], 500_000, *turn[2:], 4_100_000)
    cube = dataclasses.replace(field, georeference=field.georeference._replace(transform=transform))
    with contextlib.nullcontext() if fits else pytest.raises(js.InputError, match="write a .tif"):
        js.write_cube("o.hdr", cube)
    js.write_cube("o.tif", cube)
    assert js.read_cube("o.hdr" if fits else "o.tif").georeference.transform == pytest.approx(
        transform
    )


def test_a_header_takes_its_old_values_with_it():
    shutil.copy(FIELD, "x.hdr")
    shutil.copy(FIELD.with_suffix(".raw"), "x.dat")
    run("convert", FIELD, "x.hdr", "--overwrite")
    assert names(".") == ["x.hdr", "x.img"]


def test_our_envi_cube_keeps_its_wavelengths_through_gdal():
    run("convert", FIELD, "ours.hdr")
    rasterio.shutil.copy("ours.img", "theirs.img", driver="ENVI")
    assert js.read_cube("theirs.hdr").wavelengths == js.VISIBLE
