"""The filter paper's Tables 2 and 3: three channels, from any of 28 cameras, on a 2x2 tile."""

import numpy as np

from jaxspec.design import Designs
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import BAYER
from jaxspec.settings import InputSettings
from jaxspec.studies import designs
from jaxspec.studies.findings import Findings, Row
from jaxspec.studies.lab import Lab
from jaxspec.studies.networks import trainer

_DEMOSAICED = InputSettings("whitened", demosaic="bilinear")


def run(lab: Lab) -> Findings:
    shape = {"tile": "2x2", "count": 3}
    problem = lab.problem(**shape, snr=designs.SNR, paper=True)
    whole = _whole_cameras(problem.candidates.filters.names)

    def single_camera() -> Designs:
        return Designs(whole[problem.errors(whole[:, BAYER.ravel()]).argmin()], BAYER.ravel())

    def on_bayer() -> Designs:
        return designs.best(lab.problem(pattern="bayer", snr=designs.SNR, paper=True))

    def by_network(step: str, camera: Camera, labels: Row) -> list[Row]:
        dense, schedule = lab.size.networks[1], lab.size.converged
        with trainer(lab, camera, lab.split) as train:
            system = train.network(step, dense, _DEMOSAICED, schedule, lab.settings.seed)
        return lab.measure(system, labels)

    rivals = {"The best single camera": single_camera, "The best channels on Bayer": on_bayer}
    methods = {"sparse": designs.fitted(lab, problem, "sparse"), "HSCNN-D": by_network}
    notes = [
        "Fu's and Arad's designs cannot be rebuilt from the paper. The best single camera and the "
        "best three channels, both on Bayer's pattern and by Eq. 9, stand in for them. The network "
        "sees the demosaiced image, whitened, and has one seed.",
        lab.size.describe(lab.size.networks[1:], lab.size.converged),
    ]
    return designs.compare(lab, shape, rivals, methods, notes)


def _whole_cameras(names: tuple[str, ...]) -> np.ndarray:
    """The red, green and blue channel of each."""
    place = {name: n for n, name in enumerate(names)}
    triples = ([name[:-1] + colour for colour in "RGB"] for name in names if name.endswith(" R"))
    found = [[place[name] for name in triple] for triple in triples if place.keys() >= set(triple)]
    require(
        found,
        "--filters: this study needs cameras: camspec, rawtoaces, or a file whose channels are "
        'named as in "Nikon D3 R", "... G" and "... B"',
    )
    return np.array(found)
