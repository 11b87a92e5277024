"""Intervals rest on the independent unit. benchmarks/intervals.py counts their coverage."""

import numpy as np
import pandas as pd
import pytest
from helpers import small
from scipy import stats
from test_fitting import FAST, REPEAT, p_from, repeaters

import ibl_abm as ibl
from ibl_abm import Trials, Uniform, compare, fit
from ibl_abm.data.intervals import ratio_interval, resampled_interval, resamples

PEOPLE = Uniform(0.3, 0.8)


def t_interval(values):
    return list(stats.ttest_1samp(values, 0).confidence_interval(0.95))


def dilemma(pairs, rng=1):
    policy = REPEAT.replace(p=PEOPLE)
    return small(policy, problems=[ibl.PrisonersDilemma()], participants=2 * pairs, rng=rng).run()


@pytest.mark.parametrize("people", [5, 9, 30])
def test_a_pooled_interval_is_about_the_t_interval_of_peoples_own_values(people):
    trials = repeaters(PEOPLE, people)
    row = fit(REPEAT, trials, None, **FAST).table.iloc[0]
    low, high = t_interval(p_from(trials.a_rate("participant")))
    assert [row["p_low"], row["p_high"]] == pytest.approx([low, high], abs=0.1 * (high - low))


def test_the_intervals_of_a_comparison_are_t_intervals_over_people():
    found = compare({}, repeaters(PEOPLE, 6), **FAST)
    table, own = found.table.set_index("policy"), found.by_unit["repeat the last choice"]
    assert table.loc[own.name, ["low", "high"]].tolist() == pytest.approx(t_interval(own))
    behind = table.loc["chance", ["behind_low", "behind_high"]]
    assert behind.tolist() == pytest.approx(t_interval(np.log(2) - own))


def test_in_a_game_the_unit_is_the_group():
    trials = Trials.concat([dilemma(3), dilemma(2, rng=2)])
    rates = trials.a_rate("group")
    assert len(rates) == 5
    assert trials.a_rate(interval=0.95)[1:].tolist() == pytest.approx([*t_interval(rates), 10])
    row, (low, high) = fit(REPEAT, trials, None, **FAST).table.iloc[0], t_interval(p_from(rates))
    assert [row["p_low"], row["p_high"]] == pytest.approx([low, high], abs=0.12 * (high - low))
    found = compare({}, trials, **FAST)
    pairs = found.by_unit["repeat the last choice"].to_numpy().reshape(5, 2).mean(axis=1)
    table = found.table.set_index("policy")
    assert table.loc["repeat the last choice", ["low", "high"]].tolist() == pytest.approx(
        t_interval(pairs)
    )


def test_people_who_meet_in_any_problem_are_one_unit():
    first = dilemma(6).to_frame()
    second = first.assign(problem=2, participant=first["participant"].replace({2: 3, 3: 2}))
    trials, both = Trials(first), Trials(pd.concat([first, second]))
    assert len(set(trials.grid.units()[0])) == 6 and len(set(both.grid.units()[0])) == 5


@pytest.mark.parametrize(
    ("trials", "reason"),
    [
        (repeaters(0.5, 2), "at least 3 people, and there are 2"),
        (dilemma(2), "3 groups of players"),
    ],
)
def test_fewer_than_three_units_give_no_interval_and_say_why(trials, reason):
    with pytest.warns(UserWarning, match=reason):
        assert trials.a_rate(interval=0.95)[["low", "high"]].isna().all()
    for found, name in (
        (fit(REPEAT, trials, None, **FAST), "p_low"),
        (compare({}, trials, **FAST), "low"),
    ):
        assert found.table[name].isna().all() and reason in repr(found)


def test_a_condition_with_two_people_has_no_interval_but_the_other_has():
    trials = Trials.concat({"a": repeaters(PEOPLE, 6), "b": repeaters(PEOPLE, 2, rng=2)})
    found = fit(REPEAT, trials, None, differs={"p": "condition"}, **FAST)
    assert found.table[["p[a]_low", "p[b]_low"]].isna().iloc[0].tolist() == [False, True]
    assert found.differences["low"].isna().all()
    assert "p[b] - p[a]: An interval needs at least 3 people" in repr(found)


@pytest.mark.parametrize("sizes", [(3,), (5,), (5, 5), (15, 3)])
def test_resampled_intervals_cover_the_truth(sizes):
    rng, covered = np.random.default_rng(1), []
    strata = np.repeat(range(len(sizes)), sizes)
    signs = np.where(strata == 0, 1, -1) / np.take(sizes, strata)
    weights = resamples(strata, rng)
    for terms in rng.normal(size=(1500, len(strata))) * signs:
        samples = [strata[strata == stratum] for stratum in range(len(sizes))]
        low, high = resampled_interval(terms.sum(), weights @ terms, samples)
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.98


def test_ratio_intervals_cover_the_truth_where_people_played_unequally_long():
    rng, sets = np.random.default_rng(1), np.repeat(range(3000), 5)
    counts = rng.integers(10, 200, len(sets))
    totals = rng.binomial(counts, rng.uniform(0.3, 0.7, len(sets)))
    _, low, high = ratio_interval(totals, counts, sets)
    assert 0.92 < np.mean((low < 0.5) & (high > 0.5)) < 0.97
