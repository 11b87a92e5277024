import math
import runpy

import numpy as np
import pytest
import reference
from helpers import PAPER, ROOT, small
from hypothesis import given
from hypothesis import strategies as st
from test_extending import Delta, Stubborn

from ibl_abm import IBL, DecisionMaker, Inertia, InputError, Linear


def test_a_dictated_history_gives_the_exact_values():
    mind = DecisionMaker(IBL(5, 1.5, prior=30), rng=1)
    for choice, outcome in [("risky", 4), ("safe", 3), ("risky", 0), ("risky", 4)]:
        mind.choose(["risky", "safe"])
        mind.observe(outcome, choice=choice)
    mind.choose(["safe", "risky"])
    values = mind.explain(noise=False).blended_values
    assert values == pytest.approx({"risky": 3.8396527009, "safe": 9.2305068830}, abs=1e-9)


@pytest.mark.parametrize("policy", [PAPER.replace(prior=9), Delta(), Stubborn()])
def test_it_chooses_as_a_simulated_participant_does(policy):
    mind = DecisionMaker(policy, rng=1)
    for row in small(policy, trials=60).run().where(participant=1).to_frame().itertuples():
        assert mind.choose(["risky", "safe"]) == row.choice
        mind.observe(row.outcome)


offers = st.lists(st.sampled_from(["a", "b", 3, (4, 4), "e"]), min_size=1, unique=True)


@given(st.lists(st.tuples(offers, st.none() | st.integers(0, 3), st.booleans()), max_size=25))
def test_changing_options_and_missing_feedback_match_the_reference(trials):
    mind, seen = DecisionMaker(Inertia(IBL(1, 0.5, prior=30), 0.5), rng=1), []
    for now, (options, outcome, show_others) in enumerate(trials, start=1):
        choice = mind.choose(options)
        assert choice in options
        expected = {o: reference.blended_value(seen, o, now, 1, math.sqrt(0.5)) for o in options}
        assert mind.explain(noise=False).blended_values == pytest.approx(expected)
        forgone = {option: 7 for option in options if show_others and option != choice}
        mind.observe(outcome, forgone=forgone)
        shown = {choice: outcome, **forgone}
        seen += [(now, option, paid) for option, paid in shown.items() if paid is not None]


def test_hundreds_of_options():
    mind = DecisionMaker(IBL(noise=0), rng=1)
    for option in range(300):
        mind.observe(option / 100, choice=option)
    assert mind.choose([5, 299, 200]) == 299
    assert mind.choices == list(range(300))


def test_minds_that_share_a_generator_differ():
    rng = np.random.default_rng(1)
    assert len({DecisionMaker(IBL(), rng).choose(range(50)) for _ in range(9)}) > 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda mind: mind.choose(["a", "b"]), "still awaits its outcome"),
        (lambda mind: mind.observe(math.nan), "trial 2: the outcome is nan"),
        (lambda mind: mind.observe("4"), "the outcome is '4'"),
        (lambda mind: mind.observe(1, forgone=[2]), "Give a dict of outcomes"),
        (lambda mind: mind.observe(1, choice="c"), "unknown option 'c'"),
        (lambda mind: mind.observe(1, "a", forgone={"a": 2}), "Leave it out of forgone"),
    ],
)
def test_a_mistake_changes_nothing(mistake, message):
    mind = DecisionMaker(IBL(), rng=1)
    mind.observe(1, choice="a")
    assert mind.choose(["a", "b"]) == "b"
    with pytest.raises(InputError, match=message):
        mistake(mind)
    mind.observe(2)
    assert mind.history == [(1, "a", 1), (2, "b", 2)]
    with pytest.raises(InputError, match="no choice awaits"):
        mind.observe(2)


def test_a_policy_cannot_choose_what_is_not_on_offer():
    mind = DecisionMaker(Stubborn())
    mind.observe(1, choice="a")
    with pytest.raises(InputError, match=r"Stubborn, trial 2: .* 'a', which is closed"):
        mind.choose(["b"])


def test_the_foragers_learn_to_go_east(capsys):
    runpy.run_path(str(ROOT / "docs/examples/foragers.py"), run_name="__main__")
    words = capsys.readouterr().out.split()
    assert float(words[-4]) > 3 > float(words[-7])


def test_the_explanation_is_of_the_policys_choice_though_another_is_dictated():
    mind = DecisionMaker(Inertia(IBL(), p=1), rng=1)
    mind.observe(1, choice="b")
    assert mind.choose(["a", "b"]) == "b"
    mind.observe(1, choice="a")
    assert (mind.explain().choice, mind.explain().inertia) == ("b", True)


def test_what_is_expected_of_a_sure_option_is_exactly_its_outcome():
    for seed in range(40):
        mind = DecisionMaker(IBL(untried=3, mismatch=1, similarity={"x": Linear(9)}), rng=seed)
        for x in (1, 2, 7):
            mind.observe(3, choice="a", situation={"x": x})
        mind.choose(["a"], situation={"x": 4})
        assert mind.expect().expected == 3
