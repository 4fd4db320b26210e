"""Make the manual's pictures from the run folders of its examples.

python docs/pictures.py RUNS, where RUNS holds the folders gels, crops, colour and shots
"""

import base64
import re
import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt

import jaxspec as js

HERE = Path(__file__).parent
_PIXELS = (380, 130), (220, 290), (130, 250)


def overview(run: Path) -> None:
    """Draw a simulated frame of a CAVE test scene, the cube recovered from it, and some spectra."""
    system = js.load(run)
    truth = next(each for each in js.load_scenes("cave").test if each.name == "feathers").load()
    cube = system.recover(frame := system.simulate(truth, jax.random.key(0)))
    figure, (raw, colour, spectra) = plt.subplots(
        1, 3, figsize=(10, 3.2), width_ratios=(1, 1, 1.3), layout="constrained"
    )
    raw.imshow(frame.clip(0) ** 0.5, cmap="gray")
    inset = raw.inset_axes((0.6, 0.02, 0.38, 0.38), xticks=[], yticks=[])
    inset.imshow(frame[200:216, 372:388], cmap="gray")
    raw.set(title="One raw frame, through four gels", xticks=[], yticks=[])
    js.plot.cube(cube, colour).set_title("Its 31 bands, shown in colour")
    for n, (row, col) in enumerate(_PIXELS):
        colour.plot(col, row, "o", color=f"C{n}", markeredgecolor="white")
    js.plot.spectra({"true": truth, "recovered": cube}, _PIXELS, spectra).legend([], frameon=False)
    spectra.set(title="Spectra: true, and recovered (dashed)", ylabel="Reflectance")
    figure.savefig(HERE / "overview.jpg", dpi=110, pil_kwargs={"quality": 88})


def first_figure(run: Path) -> None:
    """Copy the first figure of a run's report."""
    [encoded, *_] = re.findall(r"image/png;base64,([^\"]+)", (run / "report.html").read_text())
    (HERE / f"{run.name}.png").write_bytes(base64.b64decode(encoded))


if __name__ == "__main__":
    overview(Path(sys.argv[1], "gels"))
    for name in ("crops", "colour", "shots"):
        first_figure(Path(sys.argv[1], name))
