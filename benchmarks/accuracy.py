"""The default method against the published one, on Roscolux gels and the CAVE test scenes.

python -m benchmarks.accuracy
"""

from pathlib import Path

import tyro

from jaxspec.io.run import read_run
from jaxspec.report.summary import score_table
from jaxspec.report.terminal import print_table
from jaxspec.settings import DesignSettings
from jaxspec.workflows.design import run_design


def main(seed: int = 0, out: Path = Path("runs/accuracy")) -> None:
    """Makes four run folders in `out`, replacing those of an earlier call."""
    scores = {}
    for method in ("default", "paper"):
        for tile, count in (("2x2", 4), ("4x4", 8)):
            settings = DesignSettings(
                ("roscolux",), "cave", tile=tile, count=count, paper=method == "paper", seed=seed
            )
            folder = run_design(settings, out / f"{method}-{tile}", overwrite=True)
            metrics = read_run(folder).metrics
            estimate = {"estimated_rmse": metrics["estimated_rmse"]}
            scores[f"{method}, {count} filters on {tile}"] = metrics["test"] | estimate
        scores[f"{method}, Nikon 5100 on Bayer"] = metrics["baselines"]["bayer"]
    print_table(score_table("Method and camera", scores))


if __name__ == "__main__":
    tyro.cli(main)
