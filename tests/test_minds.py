"""Many minds for a user's own model, and the memory that finds instances by situation."""

import math
import random

import numpy as np
import pytest
import reference
from helpers import PAPER, small
from hypothesis import given, settings
from hypothesis import strategies as st

from ibl_abm import (
    IBL,
    DecisionMaker,
    EqualCredit,
    Inertia,
    InputError,
    Linear,
    Minds,
    NormalizedRL,
    RandomChoice,
    TDCredit,
    Uniform,
)

POLICY = IBL(1, 0.5, prior=30)


def exact(seen, options, now):
    return {x: reference.blended_value(seen, x, now, 1, math.sqrt(0.5)) for x in options}


def test_minds_choose_as_simulated_participants_do():
    policy = PAPER.replace(prior=9, p=Uniform(0, 1))
    frame = small(policy, trials=40).run().to_frame()
    minds = Minds(policy, frame.participant.nunique(), rng=1)
    for _, now in frame.groupby("trial"):
        assert minds.choose(["risky", "safe"]).tolist() == now.choice.tolist()
        minds.observe(now.outcome)
    assert minds[-1].choices == frame.choice.tolist()[-40:]


def test_each_mind_blends_the_instances_of_its_own_situation():
    minds, rng, seen = Minds(POLICY, 5, rng=1), np.random.default_rng(1), {}
    minds[2].memory.add("b", -4)
    for now in range(1, 60):
        cells, is_open = rng.integers(3, size=5), np.vstack([rng.random((2, 5)) < 0.7, [True] * 5])
        values = minds.values(["c", "a", "new"], {"cell": cells}, noise=False)
        choices = minds.choose(["a", "b", "c"], {"cell": cells}, open=is_open)
        paid = np.where(rng.random(5) < 0.2, np.nan, rng.integers(3, size=5))
        for i, mind in enumerate(minds):
            own = seen.setdefault((i, cells[i]), [(0, "b", -4)] * (i == 2))
            assert {k: x[i] for k, x in values.items()} == pytest.approx(exact(own, values, now))
            offered = np.compress(is_open[:, i], ["a", "b", "c"])
            assert mind.explain(False).blended_values == pytest.approx(exact(own, offered, now))
            own += [] if np.isnan(paid[i]) else [(now, choices[i], paid[i])]
        minds.observe(paid)
    assert minds[0].options == ("b", "a", "c")


def test_reading_values_changes_no_choice():
    runs = []
    for looks in (False, True):
        mind = DecisionMaker(Inertia(POLICY, 0.3), rng=1)
        for now in range(60):
            choice = mind.choose([now // 2, now // 2 + 1, "stay"], {"odd": now % 2})
            if looks:
                mind.values([now + 7, "stay"], {"odd": 5})
            mind.observe(len(str(choice)) * now % 3)
        runs.append(mind.choices)
    assert runs[0] == runs[1]


steps = st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from(["now", "late", "told"]))


@settings(max_examples=40)
@given(st.lists(steps, max_size=40), st.randoms())
def test_outcomes_that_are_replaced_in_any_order_match_the_reference(trials, rng):
    mind, seen, waiting = DecisionMaker(POLICY, rng=1), [], []
    for now, (first, outcome, kind) in enumerate(trials, start=1):
        if kind == "told":
            mind.memory.add("a", outcome, {"cell": 1}, time=now // 2)
            seen.append([now // 2, "a", outcome])
        choice = mind.choose(["a", "b"], {"cell": 1})
        assert mind.explain(noise=False).blended_values == pytest.approx(exact(seen, "ab", now))
        seen.append([now, choice, first])
        if kind == "late":
            waiting.append((mind.expect(outcome=first), seen[-1], outcome))
        else:
            mind.observe(first)
        if waiting and rng.random() < 0.4:
            pending, step, step[2] = waiting.pop(rng.randrange(len(waiting)))
            pending.resolve(step[2])


@pytest.mark.parametrize("matching", [{}, {"mismatch": 1, "similarity": {"size": Linear(1)}}])
@pytest.mark.slow
def test_options_may_come_and_go_without_end(matching):
    mind, rng, seen = (
        DecisionMaker(Inertia(POLICY.replace(**matching), 0.5), rng=1),
        random.Random(1),
        [],
    )
    for now in range(1, 700):
        options = [*rng.sample(range(9), rng.randint(1, 3)), (now, "a"), (now, "b")]
        choice, why = mind.choose(options, {"size": 1}), mind.explain(noise=False)
        if now % 20 == 0:
            assert why.blended_values == pytest.approx(exact(seen, options, now))
        assert why.quantities["p_inertia"] == 0.5 * (now > 1 and seen[-1][1] in options)
        mind.observe(now % 3)
        seen.append((now, choice, now % 3))
    assert len(mind.options) > 1400 and mind.choices == [choice for _, choice, _ in seen]
    assert mind.memory.to_frame().query("outcome < 30")["count"].sum() == 699
    with pytest.raises(InputError, match="can keep track of 1,000"):
        mind.policy = NormalizedRL(start=0)


def test_a_policy_with_a_state_can_take_over_after_options_came_and_went():
    minds = [DecisionMaker(policy, rng=1) for policy in (IBL(), NormalizedRL(start=0))]
    for now in range(40):
        for mind in minds:
            mind.choose([now, now % 4, "x"][now < 4 :])
            mind.observe(now, choice=now % 4, forgone={"x": 1})
    minds[0].policy = minds[1].policy
    first, second = ((mind.choose([1, 2, "x", 39]), mind.explain().probabilities) for mind in minds)
    assert first[1] == pytest.approx(second[1]) and minds[0].choices == minds[1].choices


def test_minds_take_late_outcomes_credit_and_newcomers():
    minds = Minds(EqualCredit(IBL(prior=9)), 3, rng=1)
    minds.choose([(0, 1)], {"stage": 1})
    pending = minds.expect(outcome=[1, 2, 3])
    pending.resolve([5, np.nan, np.nan])
    minds[2].renew()
    assert minds.choose([(0, 1)], {"stage": 2}).tolist() == [(0, 1)] * 3
    minds.observe(7, done=[False, True, True])
    found = [mind.memory.to_frame().query("outcome < 9") for mind in minds]
    assert [x.outcome.tolist() for x in found] == [[5, 7], [7, 7], [7]]
    assert found[2].times.tolist() == [(1,)]
    with pytest.raises(InputError, match="given already"):
        pending.resolve(4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x.choose("ab", open=np.ones((3, 2), bool)), "Give distinct names"),
        (lambda x: x.choose(["a", "b"], open=np.ones((3, 2), bool)), r"the shape \(2, 3\)"),
        (lambda x: x.choose(["a", "b"], open={"a": False, "b": [1, 0, 1]}), "mind 1 has no open"),
        (lambda x: x.choose(["a"], {"cell": [1, 2]}), "does not have 3 values"),
        (lambda x: x.observe(1), "no choice awaits"),
        (lambda x: x.observe([1, 2], "a"), "one for each of the 3 minds"),
        (lambda x: x.observe(np.inf, "a"), "finite number"),
        (lambda x: x.observe(1, ["a", "b"]), "choice has 2 entries"),
        (lambda x: x.observe(1, "a", done="no"), "as True or False"),
        (lambda x: x.values(["a"]), "has no blended values"),
    ],
)
def test_a_mistake_leaves_the_minds_usable(mistake, message):
    minds = Minds([IBL(), RandomChoice()], 3, rng=1)
    with pytest.raises(InputError, match=message):
        mistake(minds)
    minds.choose(["a", "b"])
    minds.observe([1, 2, 3], forgone={"a": 0, "b": 0})
    assert [mind.outcomes for mind in minds] == [[1], [2], [3]]


def test_values_borrow_from_similar_options_as_a_choice_does():
    mind = DecisionMaker(IBL(1, 0, 1, 1, mismatch=1, similarity={"option": Linear(10)}))
    for choice, outcome in (1, 10), (2, 0), (9, 5):
        mind.observe(outcome, choice=choice)
    values = mind.values([7, 2]) | mind.values([9, 1])
    mind.choose([1, 2, 9, 7])
    assert mind.explain().blended_values == pytest.approx(values) and values[2] > 1


def test_options_that_were_only_told_take_no_place_and_confuse_nothing():
    mind, chosen = DecisionMaker(IBL(prior=1), rng=1), []
    for option in range(3000):
        mind.memory.add(option, option)
    for options in [["a", "b"]] * 3 + [["c", "d"], ["e", "f"], [5, 2999]]:
        chosen.append(mind.choose(options, {"size": frozendict(dict.fromkeys(options, 1))}))
        mind.values(options, {"size": 2})
        mind.observe(1)
    assert mind.choices == chosen and chosen[-1] == 2999
    assert len(mind._history.options) < 5


def test_a_swap_among_changing_options_keeps_the_explanation_and_the_credit():
    mind = DecisionMaker(IBL(prior=1), rng=1)
    for first in range(0, 24, 2):
        mind.choose([first, first + 1])
        mind.observe(1)
    mind.choose([50, 51])
    mind.policy = TDCredit(IBL(prior=2), rate=0.5, discount=1)
    mind.observe(1, choice=50)
    with pytest.raises(InputError, match=r"Call choose\(\) before"):
        mind.observe(0, choice=60)
    mind.choose(range(60, 69))
    assert mind.memory.to_frame().query("option == 50").outcome.tolist() == [2, 2.5]
    mind.observe(0, done=True)
    mind.policy = NormalizedRL(start=0)
    assert list(mind.explain().probabilities.values()) == pytest.approx([1 / 9] * 9)


def test_reading_values_on_the_first_trial_keeps_the_attributes():
    mind = DecisionMaker(IBL(prior=1), rng=1)
    mind.choose(["a"], {"s": 1})
    with pytest.raises(InputError, match="lacks 's'"):
        mind.values(["a"])
    mind.observe(5)
    assert mind.values(["a"], {"s": 2}) == {"a": 1}
