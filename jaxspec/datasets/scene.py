"""A scene that is loaded only when it is needed."""

import dataclasses
from collections.abc import Callable, Iterable

from jaxspec.spectra import Cube


@dataclasses.dataclass(frozen=True)
class Scene:
    name: str
    digest: str
    """A SHA-256 of its content, or of the recipe that makes it."""
    load: Callable[[], Cube]


def digests(scenes: Iterable[Scene]) -> dict[str, str]:
    return {scene.name: scene.digest for scene in scenes}
