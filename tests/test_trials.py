import math

import numpy as np
import pandas as pd
import pytest
from helpers import GAMBLE, small
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ibl_abm
from ibl_abm import InputError, Trials, aic, msd, mse, pearson_r, tpt


def table(*runs):
    """Trials from (participant, problem, "rss...") triples."""
    rows = [
        (person, problem, trial, {"r": "risky", "s": "safe"}[letter], 0.0)
        for person, problem, letters in runs
        for trial, letter in enumerate(letters, start=1)
    ]
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "choice", "outcome"])


def test_alternations_stay_within_a_participant_and_problem():
    trials = Trials(table((1, "a", "rrr"), (1, "b", "ssr"), (2, "a", "ss")))
    assert trials.a_rate() == 1 / 5
    assert trials.r_rate() == 4 / 8
    assert trials.a_rate("trial").to_dict() == {2: 0, 3: 1 / 2}


@given(
    st.lists(st.text("rs", min_size=2, max_size=6), min_size=1, max_size=8),
    st.lists(st.sampled_from(["participant", "problem", "trial", "mood"]), min_size=1, unique=True),
    st.integers(0, 100),
)
def test_rates_by_any_columns_match_pandas(runs, by, seed):
    frame = table(*((i // 2, "ba"[i % 2], letters) for i, letters in enumerate(runs)))
    frame["mood"] = np.random.default_rng(seed).choice(["up", "down", "flat"], len(frame))
    trials = Trials(frame.sample(frac=1, random_state=seed), options=("risky", "safe"))
    frame["risky"] = frame["choice"] == "risky"
    frame["changed"] = frame["choice"] != frame["choice"].shift()
    for ours, expected in (
        (trials.r_rate(by), frame.groupby(by)["risky"].mean()),
        (trials.a_rate(by), frame[frame["trial"] > 1].groupby(by)["changed"].mean()),
    ):
        assert list(ours.items()) == list(expected.items())


def test_the_interval_is_the_t_interval_over_participants():
    trials = small(problems=[GAMBLE, GAMBLE]).run()
    own = trials.where(problem=2).r_rate("participant")
    row = trials.r_rate("problem", interval=0.9).loc[2]
    expected = stats.ttest_1samp(own, 0).confidence_interval(0.9)
    assert list(row) == pytest.approx([own.mean(), *expected, 12])


def test_a_filter_keeps_what_each_trial_followed():
    trials = small().run()
    assert trials.where(trial=5).a_rate() == trials.a_rate("trial")[5]
    assert trials.where(lambda frame: frame["outcome"] == 3).r_rate() == 0


def test_joined_tables_keep_their_people_apart():
    parts = {"a": small().run(), "b": small(rng=2, trials=9).run()}
    joined = Trials.concat(parts)
    assert joined.to_frame()["participant"].nunique() == 24
    assert joined.a_rate("condition").to_dict() == {k: part.a_rate() for k, part in parts.items()}


def test_measures_worked_by_hand():
    assert msd([0.1, 0.5], [0.2, 0.2]) == mse([0.1, 0.5], [0.2, 0.2]) == pytest.approx(0.05)
    assert pearson_r([1, 2, 3], [1, 3, 2]) == pytest.approx(0.5)
    assert math.isnan(pearson_r([1, 1, 1], [1, 3, 2]))
    assert aic(math.exp(-5), trials=99, parameters=3) == pytest.approx(-489)


def test_measures_match_rates_by_label():
    model = pd.Series({1: 0.1, 2: 0.9})
    assert msd(model, model[::-1]) == 0
    with pytest.raises(InputError, match="Only the model's rates have label 2"):
        msd(model, pd.Series({1: 0.1, 3: 0.9}))


def test_the_plot_shows_the_rates():
    trials = small(trials=100).run()
    left, right = trials.plot(interval=0.95, human=tpt.human("estimation")).axes
    assert list(left.lines[0].get_ydata()) == trials.r_rate("trial").tolist()
    assert list(right.lines[0].get_ydata()) == trials.a_rate("trial").tolist()
    assert left.lines[1].get_label() == "People"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda frame: Trials(frame.drop(columns="outcome")), "no column 'outcome'"),
        (lambda frame: Trials(frame.assign(trial=1)), "repeats an earlier row"),
        (lambda frame: Trials(frame.assign(trial=[1, 2.5])), "not a whole number"),
        (lambda frame: Trials(frame.assign(trial=[1, 10**12])), "Number each problem's trials"),
        (lambda frame: Trials(frame).rate("risk"), "Did you mean 'risky'"),
        (lambda frame: Trials(frame).r_rate("trail"), "Did you mean 'trial'"),
        (lambda frame: Trials(frame).r_rate(interval=95), "such as 0.95"),
    ],
)
def test_bad_input_is_named(use, message):
    with pytest.raises(InputError, match=message):
        use(table((1, 1, "rs")))


def test_a_tuple_in_where_is_several_values_unless_it_is_a_label():
    problem = ibl_abm.RiskySafe(4, 0.8, 0, 3)
    labelled = {(1, 2): problem, (3, 4): problem}
    trials = ibl_abm.Simulation(labelled, ibl_abm.IBL(), participants=2, trials=5, rng=1).run()
    assert len(trials.where(trial=(1, 2))) == 8
    assert len(trials.where(problem=(1, 2))) == 10


def test_rates_that_lack_alternations_plot_and_are_named_in_a_score():
    trials = ibl_abm.load_scenario("tpt-estimation")(participants=1, rng=1).run()
    human = ibl_abm.tpt.human("estimation")
    bare = ibl_abm.Rates(human.by_problem[["r_rate"]], human.by_trial[["r_rate"]])
    left, right = trials.plot(human=bare).axes
    assert (len(left.lines), len(right.lines)) == (2, 1)
    with pytest.raises(ibl_abm.InputError, match="have no a_rate"):
        ibl_abm.score(bare, human)


def test_an_option_named_a_keeps_its_own_rate():
    keys = {"participant": 1, "problem": 1, "trial": [1, 2, 3, 4], "outcome": 0}
    found = Trials(pd.DataFrame(keys | {"choice": list("abbb")})).summary()
    assert (found["option_a_rate"], found["a_rate"]) == (0.25, 1 / 3)
