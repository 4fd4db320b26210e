"""Sets of scenes by name or path, and their split into training and test scenes."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxspec.console import say
from jaxspec.datasets import cave, folders, ntire
from jaxspec.datasets.arrays import in_memory
from jaxspec.datasets.library_files import library_of, read_library
from jaxspec.datasets.synthetic import (
    TEST_SEEDS,
    TRAINING_SEEDS,
    companions,
    library_scenes,
    synthetic_scenes,
)
from jaxspec.datasets.tables import TableReader
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require, updated, within
from jaxspec.evaluation.identity import KnownScenes, sketches
from jaxspec.io.files import files_below
from jaxspec.io.options import CubeSettings, TableSettings, Unit, refuse_options
from jaxspec.io.places import data_folder
from jaxspec.library import Library
from jaxspec.prose import listed
from jaxspec.reconstruct import Origin
from jaxspec.scene import Scene, digests, keys
from jaxspec.spectra import VISIBLE, Cube, Curves, Grid, Quantity, as_grid, as_list, describe

AS_STATED = CubeSettings()

_MOST_VALIDATED = 16
_FEWEST_TO_VALIDATE = 10  # Training scenes.
_YOUR_OWN = "your cubes"


@dataclasses.dataclass(frozen=True, repr=False)
class Split:
    """Scenes, divided by what they may be used for. Each is loaded only when it is needed.

    Attributes:
        source: What to call them.
        wavelengths: Their band centres, in nm.
        train: Those to fit on.
        validation: Those kept apart to choose an epoch by, if any are.
        test: Those that only measure a finished result.
        synthetic: Painted scenes to fit on beside `train`, as a few real ones hold few colours.
        synthetic_share: Their weight in a prior, from 0 to 1; None to choose it by validation.
    """

    source: str
    wavelengths: Grid
    train: tuple[Scene, ...]
    validation: tuple[Scene, ...] = ()
    test: tuple[Scene, ...] = ()
    synthetic: tuple[Scene, ...] = ()
    synthetic_share: float | None = None

    def __post_init__(self) -> None:
        within("synthetic_share", self.synthetic_share, 0, 1)
        require(
            self.synthetic or not self.synthetic_share,
            "`synthetic_share`: there are no synthetic scenes beside these, on these wavelengths",
        )

    def __repr__(self) -> str:
        counts = (f"{len(getattr(self, role))} {role}" for role in ("train", "validation", "test"))
        return f"Split({self.source}: {', '.join(counts)}; {describe(self.wavelengths)})"

    def with_validation(self, names: Sequence[str] = ()) -> "Split":
        """Keep apart the training scenes of these names, or else a fifth, of ten or more."""
        stride = max(5, len(self.train) // _MOST_VALIDATED)
        fifth = (
            self.train[3::stride][:_MOST_VALIDATED]
            if len(self.train) >= _FEWEST_TO_VALIDATE
            else ()
        )
        kept = _named(self.own + self.test, names, "validation") or self.validation or fifth
        require(_without(kept, self.test) == kept, "`validation`: names a test scene")
        return dataclasses.replace(self, train=_without(self.own, kept), validation=kept)

    def origin(self, fitted: Mapping[str, str] | None = None, seed: int = 0) -> Origin:
        """Record these scenes for a system that is fitted on them, or on those of `fitted`."""
        fitted = digests(self.fitted) if fitted is None else fitted
        return Origin(dict(fitted), digests(self.test), sketches(self.own + self.test), seed)

    @property
    def own(self) -> tuple[Scene, ...]:
        """The scenes that train or validate, without the synthetic ones."""
        return self.train + self.validation

    @property
    def fitted(self) -> tuple[Scene, ...]:
        """All that shapes a result."""
        return self.own + self.synthetic

    @property
    def record(self) -> dict[str, Any]:
        """What run.json keeps of the scenes, beside the digests of those that were fitted on."""
        scenes = self.own + self.test
        reading = fingerprint(keys(scenes))
        return {"test": digests(self.test), "reading": reading, "sketches": sketches(scenes)}

    @functools.cached_property
    def target(self) -> Quantity:
        """Whether the scenes hold reflectance or radiance."""
        return "radiance" if self.train[0].load().quantity == "radiance" else "reflectance"

    @property
    def summary(self) -> str:
        """What is fitted on and what is tested on, for a report."""
        added = f" and {len(self.synthetic)} synthetic ones" if self.synthetic else ""
        validated = f" Validated on {names_of(self.validation)}." if self.validation else ""
        source = "synthetic scenes" if self.source == "synthetic" else f"scenes from {self.source}"
        return (
            f"Fitted on {len(self.train)} {source}{added}.{validated} Tested on "
            f"{len(self.test)} held out: {names_of(self.test)}."
        )


type Scenes = Split | str | Path | Iterable[Any]
"""Any source of scenes: see `load_scenes`."""


def names_of(scenes: Sequence[Scene], most: int = 6) -> str:
    """Name the first few scenes."""
    return listed([scene.name for scene in scenes], most)


class NotAtHandError(InputError):
    """Scenes that only the user can get."""


def find_scenes(
    source: str, grid: Grid, files: CubeSettings = AS_STATED, assume_grid: bool = False
) -> tuple[Scene, ...]:
    """List a named set, a cube or a folder. With `assume_grid`, files need no wavelengths."""
    path, name = Path(source), source.lower()
    if not source:
        raise NotAtHandError(
            "this recipe trains on your own pairs: make them with `jaxspec calibrate pairs`, and "
            "give its folder as `scenes`"
        )
    if name in ("synthetic", "cave"):
        refuse_options(
            files, f"the {source} scenes are built in, and no `scenes` of yours are read"
        )
    if name == "synthetic":
        return synthetic_scenes(TRAINING_SEEDS, grid) + synthetic_scenes(TEST_SEEDS, grid)
    if name == "cave":
        scenes = cave.cave_scenes(grid)
        say(f"Found {len(scenes)} of the {cave.PUBLISHED_COUNT} CAVE scenes.")
        return scenes
    if source in ntire.REGISTRATION:
        path = path if path.exists() else data_folder() / source
        if not files_below(path, ntire.FILES):
            error = NotAtHandError(
                f"the {source} scenes are not here; give their folder as `scenes`"
            )
            error.add_note(f"To download them, register at\n  {ntire.REGISTRATION[source]}")
            raise error
    require(path.exists(), f"`scenes` {source}: no such folder; the named sets are cave, synthetic")
    scenes = folders.find_scenes(path, grid, files, assume_grid)
    require(
        scenes, f"`scenes` {source}: holds no cubes; see `jaxspec inspect --help` for the forms"
    )
    require(
        len({scene.name for scene in scenes}) == len(scenes),
        f"`scenes` {source}: two scenes have the same name; rename or remove one",
    )
    return scenes


def list_scenes(
    source: Scenes, grid: Grid, files: CubeSettings = AS_STATED, assume_grid: bool = False
) -> tuple[Scene, ...]:
    """List the scenes of any source on a grid. Of a `Split`, they are the test scenes."""
    if isinstance(source, str | Path):
        return find_scenes(str(source), grid, files, assume_grid)
    refuse_options(files, "these scenes are not read from files")
    return in_memory(source.test if isinstance(source, Split) else source, grid)


def split_scenes(
    source: Scenes,
    grid: Grid,
    test: Sequence[str] = (),
    *,
    validation: Sequence[str] | None = None,
    mix: bool = True,
    share: float | None = None,
    libraries: bool = False,
    library: Library | None = None,
    files: CubeSettings = AS_STATED,
    assume_grid: bool = False,
) -> Split:
    """Hold out the scenes named in `test`, or else the set's usual ones, or else every fifth.

    Unless `validation` is None, also hold out those it names, or else a fifth of the rest.
    With `mix`, synthetic scenes are added to those that are fitted on, with this `share` of a
    prior. With `libraries`, they are painted from the published libraries, which are downloaded.
    A `library` paints them instead, and also the scenes that are named "synthetic".
    """
    require(not (library and libraries), "`library` and `augment.libraries` both paint; give one")
    if library and source == "synthetic":
        require(not test and share is None, "`test` and `synthetic_share` need `scenes` too")
        refuse_options(files, "no `scenes` are read")
        train, tested = library_scenes(library)
        source = Split(f"the spectra of {library.source}", grid, train, test=tested)
    if isinstance(source, Split):
        require(not test, "`test` does not apply: these scenes are divided already")
        split = training_scenes(source, grid)
        split = split if share is None else dataclasses.replace(split, synthetic_share=share)
        return split if validation is None else split.with_validation(validation)
    require(mix or not library, "`library` does not apply: this prior takes `scenes` alone")
    scenes = list_scenes(source, grid, files, assume_grid)
    name = str(source) if isinstance(source, str | Path) else _YOUR_OWN
    rest = _without(scenes, _named(scenes, validation or (), "validation"))
    usual = tuple(scene for scene in rest if scene.held_out) or rest[::-5][::-1]
    tested = _named(scenes, test, "test") or usual
    synthetic = library_scenes(library)[0] if library else companions(scenes, grid, libraries)
    split = Split(name, grid, _without(scenes, tested), (), tested, synthetic if mix else (), share)
    split = split if validation is None else split.with_validation(validation)
    require(
        len(split.train) >= 2,
        f"`scenes` {name}: too few scenes to split; holding out "
        f"{names_of(tested + split.validation)} leaves {len(split.train)} to train on, and it "
        "takes 2; add scenes",
    )
    if copies := [scene for scene in scenes if scene not in split.own + tested]:
        say(f"Left out, as copies of scenes that are held out: {names_of(copies)}")
    return split


def load_scenes(
    source: Scenes,
    wavelengths: Iterable[float] | None = None,
    test: str | Iterable[str] = (),
    synthetic_share: float | None = None,
    **options: Any,
) -> Split:
    """Find scenes, and divide them into `.train` and `.test`.

    Args:
        source: "cave", "synthetic", a folder of cubes, or a list or dictionary of `Cube`s or of
            arrays (height, width, bands), with 1.0 as full scale.
        wavelengths: Band centres in nm. Unless given, those of the first `Cube`, or else 400 to
            700 in steps of 10. Arrays, and files that state none, are taken to be on them.
        test: The names to hold out; the set's usual ones or else every fifth, unless given. The
            scenes of a list are named scene_0, scene_1 and so on.
        synthetic_share: The weight in a prior, from 0 to 1, of scenes painted with paint chips and
            other common colours. Unless given, it is chosen by leaving out each scene in turn.
        **options: How to read files, as for `read_cube`.
    """
    source, test = repeatable(source), as_list(test)
    grid = _stated_grid(source) if wavelengths is None else as_grid(wavelengths)
    files = AS_STATED.updated(**options)
    stated = wavelengths is not None
    return split_scenes(source, grid, test, share=synthetic_share, files=files, assume_grid=stated)


def load_library(
    spectra: str | Path | Sequence[str | Path] | Curves,
    wavelengths: Iterable[float] | None = None,
    unit: Unit | None = None,
    columns: Mapping[str, Iterable[Any]] | None = None,
    **options: Any,
) -> Split:
    """Turn a library of reflectances into scenes, which serve wherever `load_scenes`'s do.

    A prior takes its spectra from the library, and its spatial statistics from the packaged prior.
    The test scenes are painted from a fifth of the samples, which all else lacks.

    Args:
        spectra: Tables of reflectances, ENVI spectral libraries, "angers", "usgs", or `Curves`.
            Repeats of a sample share a name but for a last number, or a value in a column that is
            headed "sample".
        wavelengths: Band centres in nm. Unless given, the curves' own, or else 400 to 700 by 10.
        unit: "fraction" or "percent": that of `Curves`, or of a table that leaves it open.
        columns: Beside `Curves`, each one's classes or values by their headings, for a task.
        **options: `sheet` and `curve`, to read part of a table.
    """
    stated = spectra.wavelengths if isinstance(spectra, Curves) else VISIBLE
    grid = stated if wavelengths is None else as_grid(wavelengths)
    tables = TableReader(updated(TableSettings(), **options), unit)
    if isinstance(spectra, Curves):
        fractions = tables.fractions(spectra, "spectra")
        library = library_of(fractions.resample(grid), "your curves", columns)
    else:
        require(not columns, "`columns` go with Curves; a table has its own")
        library = read_library(as_list(spectra), grid, tables)
    tables.finish()
    return split_scenes("synthetic", grid, library=library)


def training_scenes(source: Scenes, grid: Grid) -> Split:
    """Take a `Split` as it is, divide a named set or a folder, and train on all of a list."""
    if isinstance(source, Split):
        require(
            source.wavelengths == grid,
            f"`scenes` have {describe(source.wavelengths)}, but the camera has {describe(grid)}; "
            "load them with its wavelengths",
        )
        return source
    if isinstance(source, str | Path):
        return split_scenes(source, grid)
    scenes = in_memory(source, grid)
    return Split(_YOUR_OWN, grid, scenes, synthetic=companions(scenes, grid))


def repeatable[T](source: T) -> T | list[Any]:
    """List what a generator yields, as it could be gone through only once."""
    return list(source) if isinstance(source, Iterator) else source


def _stated_grid(source: Scenes) -> Grid:
    """Give the wavelengths of the first scene, or else the usual ones."""
    first = next(iter(as_list(source.values() if isinstance(source, Mapping) else source)), None)
    first = first.load() if isinstance(first, Scene) else first
    return first.wavelengths if isinstance(first, Cube | Split) else VISIBLE


def _named(scenes: Sequence[Scene], names: Sequence[str], argument: str) -> tuple[Scene, ...]:
    for name in names:
        require(
            any(scene.name == name for scene in scenes),
            f"`{argument}` {name}: no such scene; there are {names_of(scenes, 32)}",
        )
    return tuple(scene for scene in scenes if scene.name in names)


def _without(scenes: Sequence[Scene], held_out: Sequence[Scene]) -> tuple[Scene, ...]:
    """Drop the scenes that are held out, and any copy of one under another name."""
    known = KnownScenes.of(held_out)
    return tuple(scene for scene in scenes if scene not in known)
