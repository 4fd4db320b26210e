"""Table 1 and Figures 2-4 of Xu et al. (2023), on NTIRE 2020's two tracks."""

from jaxspec.datasets.cameras import load_camera
from jaxspec.errors import require
from jaxspec.studies import input_stages
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab

_TRACKS = {"clean": "ntire-clean", "real-world": "ntire-real"}


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    tracks = {t: load_camera(name, lab.grid, lab.split.target) for t, name in _TRACKS.items()}
    simulated = []
    for track, camera in tracks.items():
        taken = [bool(scene.photo(camera.name)) for scene in lab.split.own + lab.split.test]
        require(
            all(taken) or not any(taken), f"--scenes: only some have a photo of the {track} track"
        )
        if not any(taken):
            simulated.append(track)
    note = f"The {' and '.join(simulated)} images are simulated as NTIRE 2020 describes them."
    note = note if simulated else "The images are the challenge's own."
    return input_stages.compare(lab, tracks, lab.split, lab.size.public, note)
