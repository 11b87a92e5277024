"""Whatever is typed or read, the answer is a result or an error that says what to mend."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ibl_abm import InputError, load_scenario, read_tpt, read_trials, read_wide

shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
numbers = st.sampled_from(["0", "-1", "2", "0.5", "1e400", "nan", "1e12", "1_0", "9" * 400, "1,5"])
words = numbers | st.sampled_from(["", "none", "true", "ibl", "full", "=1+1", "a.py", ":", "é"])
NAMES = """decay p prior high trials participants feedback policy problems record human mismatch
    similarity base scenario.trials policy.noise participant_class model_reporters"""
names = st.sampled_from(NAMES.split())
pairs = st.tuples(names, st.lists(words, min_size=1, max_size=2), st.sampled_from(",:")).map(
    lambda x: f"{x[0]}={x[2].join(x[1])}"
)
options = st.tuples(st.sampled_from(["--set", "--grid"]), pairs) | st.tuples(
    st.sampled_from(["--policy", "--seed", "--record", "--by", "--replications", "--out"]), words
)


@shared_folder
@given(st.sampled_from(["run", "sweep"]), st.lists(options, min_size=1, max_size=2))
def test_options(cli, command, given):
    size = ["--participants", "2", "--trials", "3", *["--jobs", "1"] * (command == "sweep")]
    result = cli([command, "habit", *size, *(word for option in given for word in option)])
    assert "--debug" not in result.output, result.output


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    trials = load_scenario("rare-events")(participants=1, trials=3, rng=1).run()
    for name in ("t.csv", "t.parquet"):
        trials.save(folder / name)
    trials.to_frame().to_excel(folder / "t.xlsx", index=False)
    pd.DataFrame({"person": ["a", "b"], "c1": [1, 2], "c2": [2, 1]}).to_csv(
        folder / "wide.csv", index=False
    )
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "".join(f"1 1 {t} 1 4 .8 0 3 1 4\n" for t in (1, 2, 3)))
    return {path.name: path.read_bytes() for path in folder.iterdir()} | {
        "t.zip": packed.getvalue()
    }


READERS = {
    "t.csv": read_trials,
    "t.parquet": read_trials,
    "t.xlsx": read_trials,
    "wide.csv": lambda path: read_wide(path, path),
    "t.zip": read_tpt,
}
cells = st.binary(max_size=3) | words.map(str.encode) | st.sampled_from([b",", b"\n", b'"'])


@pytest.mark.parametrize("name", READERS)
@shared_folder
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans(), cells), max_size=3))
@pytest.mark.slow
def test_damaged_files(files, tmp_path, name, edits):
    content = bytearray(files[name])
    for where, inserted, new in edits:
        place = int(where * len(content))
        content[place : place + (0 if inserted else len(new))] = new
    (path := Path(tmp_path, name)).write_bytes(content)
    with suppress(*[InputError] * bool(edits)):
        assert "Participants" in READERS[name](path).describe()
