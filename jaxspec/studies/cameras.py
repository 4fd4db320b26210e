"""Tables 2 and 3 of Wu et al. (2019): three channels, from any of 28 cameras, on a 2x2 tile."""

import numpy as np

from jaxspec.design import Designs
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import BAYER
from jaxspec.reconstruct import System
from jaxspec.settings import InputSettings
from jaxspec.studies import designs
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab
from jaxspec.studies.networks import Trainer
from jaxspec.studies.sizes import training_note

_SHAPE = {"tile": "2x2", "count": 3}
_DEMOSAICED = InputSettings("whitened", demosaic="bilinear")


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    whole = _whole_cameras(lab.shared.candidates.filters.names)

    def single_camera(seed: int) -> Designs:
        problem = lab.problem(seed, **_SHAPE, snr=designs.SNR, paper=True)
        return Designs(whole[problem.errors(whole[:, BAYER.ravel()]).argmin()], BAYER.ravel())

    def on_bayer(seed: int) -> Designs:
        return lab.best(seed, paper=True, pattern="bayer", snr=designs.SNR)

    def by_network(step: str, seed: int, camera: Camera) -> System:
        dense, schedule = lab.size.networks[1], lab.size.converged
        train = Trainer(lab, camera, lab.split)
        return train.network(step, dense, _DEMOSAICED, schedule, seed)

    baselines = {"The best single camera": single_camera, "The best channels on Bayer": on_bayer}
    methods = {"sparse": designs.fitted(lab, "sparse"), "HSCNN-D": by_network}
    notes = [
        "Fu's and Arad's designs cannot be rebuilt from the paper. The best single camera and the "
        "best three channels, both on Bayer's pattern and by Eq. 9, stand in for them. The network "
        "sees the demosaiced image, whitened.",
        training_note(lab.size.networks[1:], lab.size.converged),
    ]
    return designs.compare(lab, _SHAPE, baselines, methods, notes)


def _whole_cameras(names: tuple[str, ...]) -> np.ndarray:
    """Index the red, green and blue channel of each camera."""
    place = {name: n for n, name in enumerate(names)}
    triples = ([name[:-1] + colour for colour in "RGB"] for name in names if name.endswith(" R"))
    cameras = [
        [place[name] for name in triple] for triple in triples if place.keys() >= set(triple)
    ]
    require(
        cameras,
        "--filters: this study needs cameras: camspec, rawtoaces, or a file whose channels are "
        'named as in "Nikon D3 R", "... G" and "... B"',
    )
    return np.array(cameras)
