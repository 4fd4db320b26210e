"""Reading what a training run leaves."""

import json


def read_log(folder):
    """Every whole line, also while the run is writing."""
    path = folder / "log.jsonl"
    *lines, _ = path.read_text().split("\n") if path.exists() else [""]
    return [json.loads(line) for line in lines]
