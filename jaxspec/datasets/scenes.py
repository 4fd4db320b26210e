"""Sets of scenes by name or path, and their split into training and test scenes."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from jaxspec.console import say
from jaxspec.datasets import cave
from jaxspec.datasets.scene import Scene
from jaxspec.datasets.synthetic import TEST_SEEDS, TRAINING_SEEDS, companions, synthetic_scenes
from jaxspec.errors import require
from jaxspec.io.files import file_digest
from jaxspec.io.npy import read_cube
from jaxspec.spectra import Cube, Grid

SMALLEST_SIDE = 16
_HIGHLIGHT = 1.1


@dataclasses.dataclass(frozen=True)
class Split:
    source: str
    train: tuple[Scene, ...]
    test: tuple[Scene, ...]
    synthetic: tuple[Scene, ...]
    """Scenes to fit on beside `train`."""

    @property
    def fitted(self) -> tuple[Scene, ...]:
        return self.train + self.synthetic

    @property
    def summary(self) -> str:
        added = f" and {len(self.synthetic)} synthetic ones" if self.synthetic else ""
        return (
            f"Fitted on {len(self.train)} scenes from {self.source}{added}. Tested on "
            f"{len(self.test)} held out: {', '.join(scene.name for scene in self.test)}."
        )


def load_scenes(source: str, grid: Grid) -> tuple[Scene, ...]:
    """`cave`, `synthetic`, a .npy cube, or a folder of .npy cubes or of scenes laid out as CAVE."""
    if source == "synthetic":
        return synthetic_scenes(TRAINING_SEEDS, grid) + synthetic_scenes(TEST_SEEDS, grid)
    if source == "cave":
        scenes = cave.cave_scenes(grid)
        say(f"Found {len(scenes)} of the {cave.PUBLISHED_COUNT} CAVE scenes.")
        return scenes
    path = Path(source)
    require(path.exists(), f"--scenes {source}: no such folder; the named sets are cave, synthetic")
    files = [path] if path.is_file() else sorted(path.glob("[!.]*.npy", case_sensitive=False))
    scenes = cave.find_scenes(path, grid) + tuple(
        Scene(file.stem, file_digest(file), functools.partial(_read, file, grid)) for file in files
    )
    require(scenes, f"--scenes {source}: holds no .npy cubes and no scenes laid out as CAVE")
    require(
        len({scene.name for scene in scenes}) == len(scenes),
        f"--scenes {source}: two scenes have the same name; rename or remove one",
    )
    return scenes


def split_scenes(source: str, grid: Grid, test: Sequence[str] = (), *, mix: bool = True) -> Split:
    """Hold out the scenes named in `test`, or else the set's usual ones, or else every fifth.

    With `mix`, synthetic scenes are added to those that are fitted on.
    """
    scenes = load_scenes(source, grid)
    names = [scene.name for scene in scenes]
    for name in test:
        require(name in names, f"--test {name}: no such scene; there are {', '.join(names)}")
    usual = (*cave.TEST_SCENES, *(scene.name for scene in synthetic_scenes(TEST_SEEDS, grid)))
    held_out = test or [name for name in names if name in usual] or names[::-5]
    tested = tuple(scene for scene in scenes if scene.name in held_out)
    # By content, so that a copy of a test scene is not trained on.
    train = tuple(scene for scene in scenes if scene.digest not in {s.digest for s in tested})
    require(
        len(train) >= 2,
        f"--scenes {source}: too few scenes to split; holding out {', '.join(held_out)} leaves "
        f"{len(train)} to train on, and it takes 2; add scenes, or name fewer with --test",
    )
    return Split(source, train, tested, companions(scenes, grid) if mix else ())


def _read(file: Path, grid: Grid) -> Cube:
    cube = read_cube(file, grid)
    require(
        min(cube.values.shape[:2]) >= SMALLEST_SIDE,
        f"{file}: a scene must be at least {SMALLEST_SIDE} pixels on each side",
    )
    # Metrics clip estimates at 1, so brighter truth would be blamed on the camera.
    require(
        (cube.values > _HIGHLIGHT).mean() < 0.01,
        f"{file}: much of it is above full scale, which is 1.0; divide the scenes by their peak "
        f"(here {cube.values.max():.3g})",
    )
    return cube
