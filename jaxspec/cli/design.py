"""`jaxspec design`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any

import tyro

from jaxspec.cli.parsing import RunOutput, parse, was_typed
from jaxspec.cli.recipes import find_recipe
from jaxspec.datasets.options import DictionarySettings
from jaxspec.errors import require
from jaxspec.io.options import CubeSettings, TableSettings
from jaxspec.settings.design import DesignSettings, MethodFlags, ProblemFlags
from jaxspec.specification import Requirements, Sensing, Tolerances

_REPLACES = {
    "filters": ("--filters", "--lights", "--unit"),
    "scenes": ("--scenes", "--library"),
    "prior": (),
    "objective": ("--objective", "--paper"),
    "task": ("--task", "--weights"),
    "behind": ("--behind", "--tile", "--pattern"),
    "method": ("--reconstruct", "--paper"),
}


@dataclasses.dataclass(frozen=True)
class DesignFlags:
    """`DesignSettings` by topic, each of which is a group in the help."""

    problem: Annotated[ProblemFlags, tyro.conf.OmitArgPrefixes]
    acquisition: Annotated[Sensing, tyro.conf.OmitArgPrefixes]
    constraint: Annotated[Requirements, tyro.conf.OmitArgPrefixes]
    method: Annotated[MethodFlags, tyro.conf.OmitArgPrefixes]
    tolerance: Tolerances
    dictionary: DictionarySettings
    files: Annotated[CubeSettings, tyro.conf.OmitArgPrefixes]
    tables: Annotated[TableSettings, tyro.conf.OmitArgPrefixes]

    @classmethod
    def of(cls, settings: DesignSettings) -> "DesignFlags":
        """Sort settings into their groups."""
        topics: Any = map(settings.part, (ProblemFlags, Sensing, Requirements, MethodFlags))
        return cls(*topics, *(getattr(settings, name) for name in _NESTED))

    def merged(self) -> DesignSettings:
        """Undo `of`."""
        topics = self.problem, self.acquisition, self.constraint, self.method
        flat = {name: value for topic in topics for name, value in vars(topic).items()}
        return DesignSettings(**flat, **{name: getattr(self, name) for name in _NESTED})


_NESTED = "tolerance", "dictionary", "files", "tables"


@dataclasses.dataclass(frozen=True)
class Design(RunOutput):
    """Choose filters and their tile, fit a reconstructor, and measure both on unseen scenes."""

    settings: Annotated[DesignFlags, tyro.conf.arg(name="")]
    config: str | None = None
    """A recipe file, which sets the other flags' defaults and may hand over your own objects."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    _, recipe = find_recipe(arguments, DesignSettings(), _REPLACES)
    flags = parse(Design, "design", arguments, Design(DesignFlags.of(recipe.settings)))
    typed = flags.settings.merged()
    implied = typed.resolved()
    require(
        not (was_typed("--count", arguments) and typed.count != implied.count)
        and not (was_typed("--tile", arguments) and typed.tile_shape != implied.tile_shape),
        f"--pattern: is {implied.count} filters on {implied.tile}; leave out --tile and --count",
    )
    require(
        not (typed.is_rig and was_typed("--tile", arguments) and typed.tile.lower() != "none"),
        "--tile does not apply to --behind or --lights: the camera has its own",
    )
    from jaxspec import cluster
    from jaxspec.report.terminal import print_run
    from jaxspec.workflows.design.command import run_design

    cluster.join()
    folder = run_design(typed, flags.out, flags.overwrite, recipe)
    if cluster.leads():
        print_run(folder)
