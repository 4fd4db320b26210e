"""How to build a design, and how to shoot with it."""

import math

import numpy as np

from jaxspec.io.run import Run
from jaxspec.report import summary

_RECONSTRUCT = "jaxspec reconstruct {} --model RUN --white {} --out cube.hdr"


def instructions(run: Run) -> list[str]:
    """List the steps from the order sheet to a cube."""
    if summary.is_rig(run):
        return _rig(run)
    if run.camera.tile is not None:
        return [
            "This mosaic must be fabricated: each pixel needs its own filter, a few micrometres "
            "wide, patterned on a monochrome sensor. Sheet gels and glass filters cannot be cut so "
            "small, so their curves are a specification for a maker of filter arrays.",
            "For a camera that you can build by hand, design a wheel with --tile none, or filters "
            "for your own colour camera with --behind.",
        ]
    return [
        "Put the filters in a wheel before a monochrome camera, on a tripod.",
        "Take a frame through each, all at one exposure: the longest at which no filter saturates "
        "on a white card. Take the same frames of that card, filling the view.",
        "Stack each set in the order of the sheet, as an array (height, width, filters), and run: "
        + _RECONSTRUCT.format("scene.npy", "white.npy"),
    ]


def _rig(run: Run) -> list[str]:
    names, lamps = summary.chosen(run), bool(run.record["settings"]["lights"])
    steps = [
        "Fix the camera on a tripod, with manual focus, aperture and ISO, and save raw files. "
        "Nothing may move between the shots."
    ]
    if lamps:
        steps.append("Darken the room, and place the lamps close together, so that shadows agree.")
        shots = [f"Shot {n}: light the scene with {name} alone." for n, name in enumerate(names, 1)]
        exposure = "Expose each shot so that a white card reads just under full scale."
    else:
        times = np.broadcast_to(run.camera.exposure, len(names))
        shots = [
            f"Shot {n}: {_before_the_lens(name)}, at {time:.2f} times the plain exposure "
            f"({math.log2(time):+.1f} stops)."
            for n, (name, time) in enumerate(zip(names, times, strict=True), 1)
        ]
        exposure = (
            "Find the plain exposure: with no filter, a white card reads just under full scale. "
            "Change only the shutter time from it."
        )
    files = (" ".join(f"{kind}{n}.dng" for n in range(1, len(names) + 1)) for kind in "sw")
    return [
        *steps,
        exposure,
        *shots,
        "Take the same shots of the white card, filling the view. They take out any error in the "
        "exposures.",
        "With the files in this order, run: " + _RECONSTRUCT.format(*files),
    ]


def _before_the_lens(name: str) -> str:
    return "no filter" if name == summary.NO_FILTER else f"hold {name} flat before the lens"
