"""Make the manual's pictures from the Photonfocus frame and its examples' run folders.

python docs/pictures.py RUNS, where RUNS holds the folders crops, colour and shots
"""

import base64
import re
import sys
from pathlib import Path

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import tifffile

import jaxspec as js
from jaxspec.io.places import data_folder
from jaxspec.networks.shapes import unfold

HERE = Path(__file__).parent
_VIEW = np.s_[200:840, 700:1500]
_PIXELS = (150, 200), (330, 420), (500, 650)


def overview() -> None:
    """Draw part of a real frame of a forest, the cube recovered from it, and some spectra."""
    folder = data_folder() / "real/photonfocus"
    planes = tifffile.imread(folder / "frame_02245_vis.tif")  # A plane for each cell.
    frame = np.asarray(unfold(jnp.asarray(planes[None]), (4, 4)))[0, ..., 0]
    camera = js.calibrate_camera(next(folder.glob("*VIS.xml")))
    cube = js.flat_field(camera, illuminant="daylight").recover(frame).crop(*_VIEW)
    figure, (raw, colour, spectra) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    raw.imshow(frame[_VIEW] ** 0.5, cmap="gray")
    inset = raw.inset_axes((0.62, 0.02, 0.4, 0.45), xticks=[], yticks=[])
    inset.imshow(frame[_VIEW][320:340, 408:428], cmap="gray")
    raw.set(title="A real raw frame, from a 4x4 mosaic", xticks=[], yticks=[])
    js.plot.cube(cube, colour).set_title(f"Its {cube.shape[2]} bands, shown in colour")
    for n, (row, col) in enumerate(_PIXELS):
        colour.plot(col, row, "o", color=f"C{n}", markeredgecolor="white")
    js.plot.spectra(cube, _PIXELS, spectra).legend([], frameon=False)
    spectra.set(title="The spectra at those points", ylabel="Relative reflectance")
    figure.savefig(HERE / "overview.jpg", dpi=110, pil_kwargs={"quality": 88})


def first_figure(run: Path) -> None:
    """Copy the first figure of a run's report."""
    [encoded, *_] = re.findall(r"image/png;base64,([^\"]+)", (run / "report.html").read_text())
    (HERE / f"{run.name}.png").write_bytes(base64.b64decode(encoded))


if __name__ == "__main__":
    overview()
    for name in ("crops", "colour", "shots"):
        first_figure(Path(sys.argv[1], name))
