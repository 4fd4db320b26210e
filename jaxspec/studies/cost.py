"""Section 5.1 of Xu et al. (2023): what the coefficient step adds to a network's time."""

import time
from collections.abc import Callable

import jax
import numpy as np

from jaxspec import basis, inputs
from jaxspec.datasets.cameras import load_camera
from jaxspec.imaging import Operator
from jaxspec.priors import spread_patches
from jaxspec.reconstruct import Network
from jaxspec.report.table import Table
from jaxspec.studies import plots
from jaxspec.studies.findings import Claim, Findings, Row, verdict
from jaxspec.studies.lab import Lab
from jaxspec.studies.networks import NAMES

SCORES_SCENES = False

_REPEATS, _RANKS = 15, [3, 7, 11]  # Of so many, these bound the median with 96% confidence.
_NEGLIGIBLE = 0.01  # Of a network's time.


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    responses, size = load_camera("ntire-clean", lab.grid).responses, lab.size.timed_image
    [values] = spread_patches(lab.split.train[0].load().values, size, 1)
    image, key = jax.device_put(Operator(responses)(values)), jax.random.key(lab.settings.seed)
    stage = inputs.coefficients(responses, basis.svd_basis(np.concatenate(values), 3))

    def time_of(name: str, make: Callable[[], Callable]) -> Row:
        function = make()
        compiled, times = jax.jit(lambda f, x: f(x)), []
        for _ in range(_REPEATS + 1):
            started = time.perf_counter()
            compiled(function, image).block_until_ready()
            times.append(time.perf_counter() - started)
        least, median, most = np.sort(times[1:])[_RANKS]
        return {"part": name, "seconds": median, "least": least, "most": most}

    parts: dict[str, Callable] = {"Coefficient step": lambda: stage}
    for architecture in lab.size.timed_networks:
        network = Network(architecture, len(lab.grid), inputs.direct(3))
        parts[NAMES[architecture.name]] = lambda network=network: network.initialised(key)
    step, *networks = rows = [
        lab.once(f"timing: {n}", time_of, n, make) for n, make in parts.items()
    ]
    claims = [
        Claim(
            f"The step takes under {_NEGLIGIBLE:.0%} of {row['part']}'s time",
            verdict(-step["most"] / row["least"], -step["least"] / row["most"], -_NEGLIGIBLE),
            f"{step['seconds'] / row['seconds']:.3%}, by the medians of {_REPEATS} runs",
        )
        for row in networks
    ]
    times = {row["part"]: 1e3 * row["seconds"] for row in rows}
    table = Table(["Part", "Milliseconds"], [[name, f"{ms:,.2f}"] for name, ms in times.items()])
    device = jax.default_backend().upper()
    note = f"One {size[0]} x {size[1]} image on a {device}, with untrained weights."
    return Findings(rows, [table], claims, plots.bars(times, "Milliseconds an image"), [note])
