"""Figure 7 of Xu et al. (2023): ZYYNet on the coefficients of more and more Gaussian channels."""

from jaxspec.datasets.cameras import load_camera
from jaxspec.errors import require
from jaxspec.settings import Architecture, InputSettings
from jaxspec.studies import plots
from jaxspec.studies.findings import Findings, Row, beats, by_scene, means_table, paired, where
from jaxspec.studies.lab import Lab
from jaxspec.studies.networks import Trainer
from jaxspec.studies.sizes import training_note

_STAGE = InputSettings("coefficients")
_KNEE = 6


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    least, most = min(lab.size.channels), max(lab.size.channels)
    require(
        len(lab.grid) >= most,
        f"--wavelengths: {most} channels need at least as many bands, not {len(lab.grid)}",
    )
    unet, schedule = lab.size.channel_network, lab.size.channel_schedule
    recipes = {
        "ZYYNet": (unet, _STAGE, schedule),
        "Compact network": (Architecture("compact"), InputSettings(), lab.size.converged),
    }

    def measure(step: str, count: int) -> list[Row]:
        camera = load_camera(f"gaussian:{count}", lab.grid, lab.split.target)
        train = Trainer(lab, camera, lab.split)
        systems = {
            name: train.network(f"{name}, {step}", *recipe, lab.settings.seed)
            for name, recipe in recipes.items()
        }
        systems["Linear regression"] = train.regression()
        return [
            row
            for name, system in systems.items()
            for row in lab.measure(system, {"method": name, "channels": count})
        ]

    rows = []
    for count in lab.size.channels:
        step = f"{count} channels"
        rows += lab.once(step, measure, step, count)
    claims = []
    for method in (*recipes, "Linear regression"):
        few, knee, many = (where(rows, method=method, channels=n) for n in (least, _KNEE, most))
        first, middle, last = (by_scene(group, "rmse") for group in (few, knee, many))
        slowing = (
            100 * ((first - middle) / (_KNEE - least) - (middle - last) / (most - _KNEE)) / first
        )
        claims += [
            beats(f"{method}: {most} channels beat {least}", many, few),
            paired(
                f"{method}: past {_KNEE}, a channel takes less off the RMSE",
                slowing,
                unit=f"% of the RMSE at {least}",
            ),
        ]
    light = "in the scenes' own light" if lab.split.target == "radiance" else "under D65"
    notes = [
        f"Each network has one seed. The images have 8 bits, and are {light}.",
        training_note([unet], schedule),
        "The compact network is ours, not the paper's. It corrects the linear estimate.",
    ]
    figure = plots.trends(rows, "channels", "method")
    return Findings(rows, [means_table(rows, "method", "channels")], claims, figure, notes)
