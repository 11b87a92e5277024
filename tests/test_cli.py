import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT

from ibl_abm import IBL, load_scenario
from ibl_abm.core.files import write_csv
from ibl_abm.simulation.loading import scenario_names

TINY = """
from ibl_abm import *

class Tiny(Simulation):
    problems = [RiskySafe(4, 0.8, 0, 3)]
    policy = preset("ibl-inertia")
    participants, trials = 1000, 5
    human = Simulation(problems, policy, 1000, 5, rng=1).run().rates()
"""


def test_help_does_not_load_the_engine():
    code = "import sys, ibl_abm.cli; assert not {'numpy', 'mesa'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_list_shows_every_scenario_and_the_parameters(cli):
    output = cli("list").output
    assert all(name in output for name in scenario_names())
    assert "decay=6.71[0:10]" in output


@pytest.mark.parametrize("name", scenario_names())
@pytest.mark.slow
def test_every_shipped_scenario_runs_and_plots(cli, name):
    result = cli(f"run {name} --seed 1 --plot plot.png")
    assert result.exit_code == 0, result.output
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_run_writes_what_python_gives(cli):
    result = cli("run habit --policy ibl --set decay=2 --participants 7 --seed 4 --out new/t.csv")
    trials = load_scenario("habit")(policy=IBL(2, 1.5), participants=7, rng=4).run()
    assert pd.read_csv("new/t.csv").equals(trials.to_frame().assign(ibl_prior=7.6))
    assert f"A-rate: {trials.a_rate():.4f}" in result.output


def test_a_copy_of_the_commented_scenario_runs(cli):
    Path("mine.py").write_text((ROOT / "scenarios/habit.py").read_text())
    assert cli("run mine.py:Habit --seed 1").output == cli("run habit --seed 1").output


@pytest.mark.slow
def test_calibrate_compares_policies(cli):
    Path("tiny.py").write_text(TINY)
    line = "calibrate tiny.py --policy ibl --policy ibl-inertia --free decay=4:9 --seed 1 --jobs 1"
    assert cli(f"{line} --out fits.csv").exit_code == 0
    fits = pd.read_csv("fits.csv")
    assert fits.groupby("policy")["msd"].sum().idxmin() == "ibl-inertia"
    assert fits["decay"].between(4, 9).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run habit --set decay=-1", "decay is -1. Give a number from 0 to 10"),
        ("run habit --set p_high=1.2", "p_high is 1.2"),
        ("run habit --set high=nan", "high is nan"),
        ("run habit --set decay=0,5", "decay is '0,5'"),
        ("run habit --set decay=2*2", "decay is '2*2'"),
        ("run habit --set decay", "Write it as in decay=5"),
        ("run habit --set dekay=1", "Did you mean 'decay'"),
        ("run habit --set rng=1", "--seed"),
        ("run forgone-payoffs --set feedback=none", "set their own feedback"),
        ("run habits", "Did you mean 'habit'"),
        ("run habit --policy ilb", "unknown policy 'ilb'"),
        ("run habit --participants 1000000000000", "from 1 to 10,000,000"),
        ("run habit --out trials.xlsx", "End it in .csv"),
        ("run absent.py", "There is no file absent.py"),
        ("run broken.py", "At broken.py, line 1: oops"),
        ("run empty.py", "defines no subclass of Simulation"),
        ("run tiny.py:Tinny", "Did you mean 'Tiny'"),
        ("run habit --out empty.py/trials.csv", "Cannot write in empty.py"),
        ("reproduce --out empty.py", "Cannot write in empty.py"),
        ("reproduce --out empty.py/deeper", "Cannot write in empty.py/deeper"),
        ("calibrate habit", "no people's rates"),
        ("calibrate --free p=1", "Give two bounds"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, line, message):
    files = {"broken.py": "oops", "empty.py": "", "tiny.py": TINY}
    for name, text in files.items():
        Path(name).write_text(text)
    result = cli(line)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert {path.name for path in Path().iterdir()} == set(files)


@pytest.mark.parametrize(("fault", "code"), [(KeyboardInterrupt, 130), (OSError(28, "Full"), 1)])
def test_a_failed_write_leaves_earlier_output_whole(cli, monkeypatch, fault, code):
    def fail(table, path, **options):
        path.write_text("half")
        raise fault

    Path("trials.csv").write_text("earlier")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    assert cli("run habit --out trials.csv").exit_code == code
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_text_is_never_written_as_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "'-a", "plain", None], "outcome": [-1, 2, 3, 4]})
    write_csv(frame, tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=name,outcome", "'=1+1,-1", "''-a,2", "plain,3", ",4"]


def test_a_missing_extra_names_the_install_command(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("ibl_abm.app")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "anywidget", None)
    result = cli("app")
    assert result.exit_code == 1 and 'pip install ".[app]"' in result.output
