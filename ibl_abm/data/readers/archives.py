"""The raw archives of the Technion Prediction Tournament (Erev et al. 2010)."""

import io
import zipfile
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
lazy import pooch

from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.facts import PRIOR
from ibl_abm.data.readers.files import naming
from ibl_abm.data.readers.sources import opening
from ibl_abm.data.trials import Trials
from ibl_abm.problems.risky_safe import PAPER_PRIOR

# The organisers' site is gone. The Internet Archive is said to hold its files.
ADDRESS = "https://web.archive.org/web/20131004id_/http://tx.technion.ac.il/~erev/Comp/"
ARCHIVES = {
    "estimation": (
        "RawDecExpEst.zip",
        "8ba0b6ac68a13af412aff489558c9bbfb1cbe1f962a06cc0efb375234c6b935c",
    ),
    "competition": (
        "RawExpCompMay08.zip",
        "c114f481d6744859bd09aeec29c74b6cfa6f14a91ee261bc04d02398cd24778d",
    ),
}

_LAST_EIGHT = ["trial", "order", "high", "p_high", "low", "safe", "choice", "outcome"]


def fetch_tpt(name: str) -> Path:
    """Download a raw data archive of the Technion Prediction Tournament.

    The archive is downloaded from the Internet Archive once, checked against a known hash, and kept
    in a cache folder for later calls.

    Args:
        name: The name of the set, "estimation" or "competition".

    Returns:
        The path of the zip file, which `read_tpt` can read.

    Raises:
        InputError: If there is no set with this name, if the download fails, or if the downloaded
            file is not the expected one.
    """
    if name not in ARCHIVES:
        raise unknown("TPT set", name, ARCHIVES)
    file, digest = ARCHIVES[name]
    try:
        return Path(pooch.retrieve(ADDRESS + file, digest, file, pooch.os_cache("ibl-abm")))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not fetch {ADDRESS}{file}: {error} Get a copy of the file in another way, and "
            "give its path to read_tpt."
        ) from None


def read_tpt(path: str | PathLike[str]) -> Trials:
    """Read people's choices from a raw data archive of the Technion Prediction Tournament.

    A row whose choice and outcome are both 0 is read as a missed trial, unless the safe option pays
    0. The published rates count such rows as safe choices.

    Args:
        path: The zip file of the estimation set or the competition set, or a folder with the
            archive's .txt files.

    Returns:
        The `Trials`, with the options "risky" and "safe" and with each problem's payoffs.

    Raises:
        InputError: If the path does not exist, or does not hold the tournament's files.
    """
    with naming(path):
        texts = _texts(Path(path))
        if not texts:
            raise InputError(
                "it holds no .txt files. Give a TPT archive, or a folder of its files."
            )
        frame = pd.concat([_file(name, texts[name]) for name in sorted(texts)], ignore_index=True)
    frame = frame.sort_values(["participant", "order", "trial"], ignore_index=True)
    zeros = (frame["choice"] == 0) & (frame["outcome"] == 0) & (frame["safe"] != 0)
    choice = frame["choice"].map({1: "risky", 0: "safe"}).mask(zeros)
    frame = frame.assign(choice=choice, outcome=frame["outcome"].mask(zeros))
    trials = Trials(frame.assign(**{PRIOR: PAPER_PRIOR}), ("risky", "safe"))
    note = (
        f"{zeros.sum()} rows of zeros are read as missed. The published rates count them as safe."
    )
    trials.info["notes"] = [note] if zeros.any() else []
    return trials


def is_tpt(path: Path) -> bool:
    """Return whether a file is an archive of text files that hold nothing but numbers."""
    if path.suffix.lower() != ".zip":
        return False
    with naming(path):
        texts = _texts(path).values()
    return bool(texts) and not any(text[:200].strip(b" \t\r\n0123456789.-") for text in texts)


def _texts(path: Path) -> dict[str, bytes]:
    if path.is_file() and not zipfile.is_zipfile(path):
        return {}
    if path.is_dir():
        return {file.stem: file.read_bytes() for file in path.glob("*.txt")}
    with opening(path), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(".txt")]
        return {Path(name).stem: archive.read(name) for name in names}


def _file(name: str, text: bytes) -> pd.DataFrame:
    """An estimation file starts with subject and problem; one person's, with the problem."""
    try:
        table = pd.read_csv(io.BytesIO(text), sep=r"\s+", header=None, dtype=float)
        table.columns = pd.Index(["first", "second", *_LAST_EIGHT])
    except ValueError:
        raise InputError(f"{name} is not ten columns of numbers. Give a TPT archive.") from None
    one_person = bool(table.iloc[-1, 3:].isna().all())  # such a file ends in a line of three
    table = table[:-1] if one_person else table
    first, second = (table.pop(column).astype(np.int64) for column in ("first", "second"))
    # Subject numbers restart in each file.
    people = (
        {"participant": name, "problem": first}
        if one_person
        else {"participant": f"{name}/" + first.astype(str), "problem": second}
    )
    return table.assign(**people).astype({"trial": int, "order": int})
