"""Records of runs, and what a failed or repeated command leaves in a folder."""

import hashlib
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import ROOT

from ibl_abm import load_scenario
from ibl_abm.core.files import staged

FIT = "fit t.csv --policy ibl --free noise --draws 8 --no-intervals --jobs 1 --out out"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def data(cli):
    load_scenario("habit")(participants=2, trials=12, rng=1).run().save("t.csv")
    Path("mine.py").write_text((ROOT / "scenarios/habit.py").read_text())


@pytest.mark.parametrize(
    ("line", "record", "source"),
    [
        (FIT, "run.json", "t.csv"),
        ("run mine.py:Habit --set decay=2 --trials 9 --out out/x.csv", "x.csv.run.json", "mine.py"),
        ("sweep mine.py --grid policy=ibl,random --out out/x.csv", "x.csv.run.json", "mine.py"),
        ("compare t.csv --policy random --folds 2 --out out/x.csv", "x.csv.run.json", "t.csv"),
    ],
)
@pytest.mark.slow
def test_the_record_is_enough_to_run_it_again(cli, data, line, record, source):
    assert cli(line).exit_code == 0
    first, about = contents("out"), json.loads(Path("out", record).read_text())
    assert about["input_sha256"][source] == hashlib.sha256(Path(source).read_bytes()).hexdigest()
    Path("out").rename("first")
    assert cli(shlex.split(about["command"])[1:]).exit_code == 0
    assert contents("out") == first


def test_a_stored_record_of_format_1_still_repeats_its_run(cli):
    stored = json.loads((ROOT / "tests/stored/run-1.json").read_text())
    assert cli(shlex.split(stored["command"])[1:]).exit_code == 0
    made = json.loads(Path("trials.csv.run.json").read_text())
    assert made["parameters"].pop("prior") == 7.6 and stored["parameters"].pop("prior") == 30
    assert {**made, "versions": None} == {**stored, "versions": None}
    assert made["versions"].keys() == stored["versions"].keys()


@pytest.mark.slow
def test_a_used_folder_keeps_what_it_held(cli, data):
    cli(f"{FIT} --seed 1")
    Path("out/notes.txt").write_text("mine")
    first = contents("out")
    cli(f"{FIT} --seed 1")
    assert contents("out") == first, "the same results need no second copy"
    cli(f"{FIT} --seed 2 --by none")
    second = contents("out")
    assert "parameters.png" in first and "parameters.png" not in second
    assert contents("out/earlier/1") | {"notes.txt": second["notes.txt"]} == first
    cli(f"{FIT} --seed 3")
    assert contents("out/earlier/2")["fits.csv"] == second["fits.csv"]


def test_a_stop_between_any_two_moves_loses_nothing(tmp_path, monkeypatch):
    names, replace = ["a", "b", "record"], Path.replace
    for stop in range(3):
        folder, moves = tmp_path / str(stop), iter(range(9))
        folder.mkdir()
        for name in names:
            (folder / name).write_text("old")

        def move(path, target, moves=moves, stop=stop):
            return sys.exit() if next(moves) == stop else replace(path, target)

        monkeypatch.setattr(Path, "replace", move)
        with pytest.raises(SystemExit), staged(folder, names, keep=True) as new:
            for name in names:
                (new / name).write_text("new")
        assert contents(folder / "earlier/1") == dict.fromkeys(names, b"old")
        assert not (folder / "record").exists()


KILLED = """
import os, resource, sys, pandas
def half(table, path, **options):
    path.write_text("half")
    os.kill(os.getpid(), int(sys.argv[1]))
if sys.argv[1] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
else:
    pandas.DataFrame.to_csv = half
from ibl_abm.cli import main
main(sys.argv[2:])
"""


@pytest.mark.skipif(os.name != "posix", reason="it needs signals and limits")
@pytest.mark.parametrize(
    ("fault", "code"), [("9", -9), (str(signal.SIGTERM.value), 130), ("full", 1)]
)
@pytest.mark.slow
def test_a_kill_or_a_full_disk_in_mid_write_leaves_the_folder_as_it_was(cli, data, fault, code):
    cli(f"{FIT} --seed 1")
    before = contents("out")
    line = [sys.executable, "-c", KILLED, fault, *FIT.split()]
    run = subprocess.run(line, capture_output=True, text=True)
    assert run.returncode == code and "Traceback" not in run.stderr
    after = contents("out")
    if fault == "9":  # nothing can clean up after that
        after = {name: x for name, x in after.items() if not name.startswith(".unfinished-")}
    assert after == before


def test_commands_that_finish_together_each_keep_their_result(tmp_path, monkeypatch):
    names, replace, together = ["a", "b", "record"], Path.replace, threading.Barrier(4)
    monkeypatch.setattr(Path, "replace", lambda *paths: time.sleep(0.01) or replace(*paths))

    def write(text):
        with staged(tmp_path, names, keep=True) as new:
            for name in names:
                (new / name).write_text(text)
            together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "wxyz"))
    folders = [tmp_path, *(tmp_path / "earlier").iterdir()]
    kept = ["".join((folder / name).read_text() for name in names) for folder in folders]
    assert sorted(kept) == ["www", "xxx", "yyy", "zzz"]
