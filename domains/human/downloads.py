"""The public data files: where they come from, and where they are kept."""

import hashlib
import os
from pathlib import Path

from attrs import frozen
from platformdirs import user_data_path

from domains.errors import InputError


class MissingData(InputError):
    """A public file is not here, and could not be downloaded."""


@frozen
class DataFile:
    """A file at a fixed commit of a public GitHub repository."""

    repository: str
    commit: str
    path: str
    sha256: str
    credit: str
    local_name: str = ""  # by default, the name that it has in the repository
    other_commits: tuple[str, ...] = ()  # tried in turn, against the same checksum, if `commit` fails

    @property
    def urls(self) -> list[str]:
        commits = (self.commit, *self.other_commits)
        return [
            f"https://raw.githubusercontent.com/{self.repository}/{commit}/{self.path}" for commit in commits
        ]

    @property
    def local(self) -> Path:
        """Its place in the folder that `IICLL_DATA` names, or else in the user's data folder."""
        folder = Path(os.environ.get("IICLL_DATA") or user_data_path("iicll")).expanduser()
        return folder / (self.local_name or Path(self.path).name)

    def is_present(self) -> bool:
        return self.local.is_file() and hashlib.sha256(self.local.read_bytes()).hexdigest() == self.sha256

    def fetch(self) -> Path:
        """Return the checked file, downloading it if it is absent or damaged."""
        if self.is_present():
            return self.local
        import pooch

        for url in self.urls:
            try:
                pooch.retrieve(url, f"sha256:{self.sha256}", self.local.name, self.local.parent)
                return self.local
            except (OSError, ValueError) as error:
                cause = type(error).__name__
        state = "damaged" if self.local.exists() else "missing"
        raise MissingData(
            f"{self.local.name} is {state} and could not be downloaded ({cause}). "
            f"Save {self.urls[0]} as {self.local}, or set IICLL_DATA to a folder that holds it. "
            'To run without public data, set need = "uniform" and references = [] under [scoring].'
        )


WCS_ARCHIVE = DataFile(
    "rohit-gupta/color-categorization-games",
    "fff9d0faac87341fadceb747ea0daf1e93149bfb",
    "WCS-Data-20110316.zip",
    "6708e7edf8ee7fa65977b545bc8cb28b0918e8ab235d21527f140e4d95aae19a",
    "World Color Survey data archives (Cook, Kay and Regier)",
)
WCS_LANGUAGES = DataFile(
    "jvosten/wcs",
    "f4769b9f2faa2ebd907fc91a65982f49f28146e2",
    "data-raw/wcs_iso_codes.csv",
    "90da94aaf5d396b1e5524e1a5a155faec2cdc89207f9b8301592f72696e9181f",
    "Names of the WCS languages (jvosten/wcs, CC BY 4.0)",
)
COLOR_NEED = DataFile(
    "CLMBRs/ultk",
    "b852ce8777c01965b5f2afc58cbafb86a56fe8c6",
    "src/examples/colors/data/zkrt18_prior.npy",
    "9bfd628d5d0d9af9b62b91c0461150cdc9b5a65319c7eef90421fd314ea9cab7",
    "Need prior of Zaslavsky, Kemp, Regier and Tishby (2018)",
    other_commits=(
        "7b992537b438dacfd5539aeb27394cadf3baca9b",
    ),  # the first is on a branch that may be deleted
)
MARJIEH_ENGLISH = DataFile(
    "computational-audition/LLM-psychophysics",
    "b53699d1df8628f7d4960a5796a2f4140e1cc65c",
    "analysis/color-naming-analysis/data/export_gb_color_no_color_blind.csv",
    "215d4a5c5941e1c5c0708e90bba7ff3fedf4b934806c28c07c5ed2db36d5c5ec",
    "English colour naming of Marjieh et al. (2024), a substitute for Lindsey and Brown (2014)",
)
MARJIEH_RUSSIAN = DataFile(
    MARJIEH_ENGLISH.repository,
    MARJIEH_ENGLISH.commit,
    "analysis/color-naming-analysis/data/export_ru_color_no_color_blind.csv",
    "dea64834c7fd210c6c4a21ace9b768ea181f19cd800d5f742e90cbdf6fcef475",
    "Russian colour naming of Marjieh et al. (2024)",
)
CARR_CHAINS = DataFile(
    "jwcarr/shepard",
    "6a3dc0970bd0b90744e566eda98fa7d16158471f",
    "data/experiments/exp2_chains.json",
    "cf21e46449be5b174d0d45b0d0980e309af557d4802bd910d921951b42807eda",
    "Human chains of Carr, Smith, Culbertson and Kirby (2020, CC BY 4.0)",
)
CHEN_LANGUAGES = DataFile(
    "cshnican/spatial_demonstratives",
    "b5eb2d45bc197c64547cd44cb7cde959420ac192",
    "sheets/real_lexicons_fit_mu_0.2_pgs_0_0.789_-1.315num_dists_3.csv",
    "afd030782e28e02f6679423a4a8e7da4a77dc393909573a0640d479350044763",
    "Spatial demonstratives of 220 languages, from Chen, Futrell and Mahowald (2023)",
    local_name="demonstratives_real_lexicons.csv",
)
FILES = (
    WCS_ARCHIVE,
    WCS_LANGUAGES,
    COLOR_NEED,
    MARJIEH_ENGLISH,
    MARJIEH_RUSSIAN,
    CARR_CHAINS,
    CHEN_LANGUAGES,
)
