"""What a study depends on."""

import dataclasses
from typing import Literal

from jaxspec.io.options import CubeSettings, TableSettings
from jaxspec.settings.common import CubeFlags, TableFlags, check_seed, parse_wavelengths
from jaxspec.settings.train import ProtocolName

STUDIES = {
    "coefficients": "Xu et al., Table 1 and Figures 2-4: direct against coefficient input",
    "pairs": "Xu et al., Table 2: the same on registered pairs, which are simulated",
    "channels": "Xu et al., Figure 7: error against the number of channels",
    "cost": "Xu et al., section 5.1: the cost of the coefficient step",
    "estimates": "Wu et al., Figure 5a: estimated against measured error",
    "search": "Wu et al., Figure 5b: genetic against random search",
    "narrow-bands": "Wu et al., Table 1: 9 of 31 narrow bands on 3x3",
    "cameras": "Wu et al., Tables 2 and 3: 3 channels of 28 cameras on 2x2",
    "patches": "Wu et al., section 6: volume-maximised against random training patches",
}
FILTERS = {
    "estimates": "roscolux",
    "search": "roscolux",
    "narrow-bands": "narrow",
    "cameras": "camspec",
}
"""Wu et al.'s catalogue, for each study that chooses from one."""


@dataclasses.dataclass(frozen=True)
class StudySettings:
    """The flags of `study`."""

    scenes: str = "cave"
    """cave, synthetic, or a folder: of cubes, or in NTIRE's layout."""
    test: tuple[str, ...] = ()
    """Names of the scenes to test on, in place of the usual ones."""
    size: Literal["quick", "paper"] = "quick"
    """quick takes minutes on a CPU. paper has the published sizes, and its networks need a GPU."""
    filters: tuple[str, ...] = ()
    """Catalogues or files in place of the paper's: roscolux for estimates and search, narrow for
    narrow-bands, camspec for cameras. generic suits any wavelengths, but holds no cameras."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm; 400:700:10 unless given."""
    protocol: ProtocolName = "default"
    """How the test scenes are scored."""
    seed: int = 0
    """The first of the seeds."""
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths)
        check_seed(self.seed)
