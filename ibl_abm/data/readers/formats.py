"""Formats that are not read, each with the way to get a table of trials from it."""

from pathlib import Path

from ibl_abm.core.errors import InputError

_EPRIME = "Open its .edat file in E-DataAid, and export that as tab-delimited text"

# what it is: how its files start, their endings, and what to do
_UNREAD = {
    "a MATLAB file": (
        ("MATLAB",),
        ".mat",
        "In MATLAB, put the trials in a table T and call writetable(T, 'trials.csv')",
    ),
    "an E-Prime log": (("*** Header Start ***",), "", _EPRIME),
    "an E-Prime data file": ((), ".edat .edat2 .edat3 .emrg .emrg2 .emrg3", _EPRIME),
    "PsychoPy's own data file": ((), ".psydat", "Give the .csv file that PsychoPy saved beside it"),
    "a Presentation log": (("Scenario -",), "", "Export a table in Presentation's Analysis window"),
    "an SPSS file": (("$FL2", "$FL3"), ".sav .zsav", "In SPSS, choose File, Export, CSV Data"),
    "a Stata file": (("<stata_dta>",), ".dta", "In Stata, call: export delimited trials.csv"),
    "a SAS file": ((), ".sas7bdat .xpt", "In SAS, export it with PROC EXPORT and DBMS=CSV"),
    "an R data file": ((), ".rds .rda .rdata", "In R, load it and call write.csv on its table"),
    "a Python pickle, which could run any code": (
        (),
        ".pkl .pickle",
        "If you trust it, load it yourself and save its table with to_csv",
    ),
    "a NumPy or HDF5 file": (
        (),
        ".npy .npz .h5 .hdf5",
        "Put its arrays in a DataFrame, and give that",
    ),
    "a database": (("SQLite format",), ".sqlite .db", "Export its table of trials as CSV"),
    "an archive": ((), ".zip .gz .tgz .tar .7z .rar .bz2 .xz", "Unpack it, and give what it holds"),
    "a document": (("%PDF",), ".pdf .doc .docx .numbers", "Save its table as CSV"),
}


def refuse_unread(path: Path, start: str = "") -> None:
    """Raise if a file's ending, or the text that it starts with, is that of such a format."""
    for kind, (starts, endings, remedy) in _UNREAD.items():
        if path.suffix.lower() in endings.split() or start.lstrip().startswith(starts):
            raise InputError(
                f"it is {kind}. That format is not read. {remedy}. Give one row for each trial."
            )
