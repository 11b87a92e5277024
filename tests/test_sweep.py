import pandas as pd
import pytest
from helpers import GAMBLE, PAPER

from ibl_abm import IBL, InputError, Simulation, parameter, sweep

FAST = {"progress": False, "jobs": 1, "rng": 1}


class Short(Simulation):
    bonus = parameter(0)
    plain = 3
    policy = PAPER
    trials = 10

    def problems(self):
        return [GAMBLE.replace(high=4 + self.bonus)]


def test_each_row_is_the_run_that_its_values_and_seed_give():
    grid = {"decay": [1, 5], "safe": [2, 3], "bonus": [0, 1], "participants": [7]}
    table = sweep(Short, grid, replications=2, p=0.1, **FAST)
    assert list(table)[:7] == [*grid, "replication", "seed", "prior"]
    assert len(table) == table["seed"].nunique() == 16
    for row in table.itertuples():
        problem = GAMBLE.replace(high=4 + row.bonus, safe=row.safe)
        policy = PAPER.replace(decay=row.decay, p=0.1)
        frame = Simulation([problem], policy, 7, 10, rng=row.seed).run().to_frame()
        assert row.r_rate == (frame["choice"] == "risky").mean()
        assert row.mean_outcome == pytest.approx(frame["outcome"].mean())


def test_cells_are_independent():
    table = sweep(Short, {"bonus": [0, 1e-9]}, replications=150, **FAST)
    rates = table.pivot(index="replication", columns="bonus", values="r_rate")
    assert abs(rates.corr().iloc[0, 1]) < 0.25


def test_each_run_has_the_prior_of_its_own_problem():
    assert sweep(Short, {"bonus": [0, 96]}, **FAST)["prior"].tolist() == pytest.approx([7.6, 334])


def test_policies_are_labelled():
    table = sweep(Short, {"policy": {"mine": IBL(), "theirs": "ibl"}, "noise": [0]}, **FAST)
    assert table["policy"].tolist() == ["mine", "theirs"]
    assert sweep(Short, {"policy": [IBL()]}, **FAST)["policy"][0] == "IBL(decay=0.5, noise=0.25)"


@pytest.mark.parametrize(
    ("measure", "columns", "rows"),
    [
        (lambda trials: trials.a_rate(), ["value"], 1),
        (lambda trials: {"a": 1, "b": 2}, ["a", "b"], 1),
        (lambda trials: trials.a_rate("trial"), ["trial", "a_rate"], 9),
        (lambda trials: trials.a_rate(interval=0.95), ["rate", "low", "high", "participants"], 1),
        (lambda trials: trials.to_frame()[["outcome"]], ["outcome"], 200),
    ],
)
def test_any_measure_gives_a_tidy_table(measure, columns, rows):
    table = sweep(Short, measure=measure, **FAST)
    assert (list(table)[3:], len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("grid", "arguments", "message"),
    [
        ({"decay": 5}, {}, "Give a list"),
        ({"decay": [1, -1]}, {"measure": lambda trials: 1 / 0}, "decay is -1"),
        ({"dekay": [1]}, {}, "Did you mean 'decay'"),
        ({"plain": [1]}, {}, r"plain = parameter\(3\)"),
        ({"decay": [1]}, {"decay": 2}, "both in the grid and fixed"),
        ({"decay": range(10**6), "noise": range(9)}, {}, "9,000,000 runs"),
        ({}, {"measure": lambda trials: None}, "The measure returned None"),
        ({}, {"measure": lambda trials: {"seed": 1}}, "Rename it"),
    ],
)
def test_bad_input_is_named(grid, arguments, message):
    with pytest.raises(InputError, match=message):
        sweep(Short, grid, **FAST | arguments)


def test_the_command_gives_what_the_function_does(cli):
    line = "sweep habit --grid policy=ibl,ibl-inertia --grid safe=1,3.5 --by problem --seed 1"
    assert cli(f"{line} --out s.csv").exit_code == 0
    expected = sweep("habit", {"policy": ["ibl", "ibl-inertia"], "safe": [1, 3.5]}, **FAST)
    pd.testing.assert_frame_equal(pd.read_csv("s.csv").drop(columns="problem"), expected)
