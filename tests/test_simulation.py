import contextlib
import gc
import math
import weakref

import mesa
import numpy as np
import pytest
from helpers import GAMBLE, PAPER, Scripted, Table, small
from hypothesis import given
from hypothesis import strategies as st

from ibl_abm import (
    IBL,
    Feedback,
    Inertia,
    InputError,
    Participant,
    RiskySafe,
    Simulation,
    load_scenario,
)


def choices(trials):
    return trials.to_frame().pivot(index="participant", columns="trial", values="choice")


def test_the_parts_are_mesas():
    sim = small()
    assert isinstance(sim, mesa.Model)
    assert isinstance(sim.agents[0], mesa.Agent)
    assert isinstance(sim.datacollector, mesa.DataCollector)


@given(st.integers(0, 2**64), st.integers(0, 20))
def test_stepping_and_looking_change_nothing(seed, steps):
    stepped = small(rng=seed)
    for _ in range(steps):
        stepped.step()
        stepped.agents[3].explain(noise=False)
    assert stepped.run().to_frame().equals(small(rng=seed).run().to_frame())


def test_seeds_differ_and_an_unseeded_run_can_be_repeated():
    first = small(rng=None)
    assert choices(first.run()).equals(choices(small(rng=first.seed).run()))
    assert not choices(first.run()).equals(choices(small(rng=first.seed + 1).run()))


def test_participants_are_independent():
    table = choices(small(participants=4000, trials=10).run()) == "risky"
    assert (
        abs(np.corrcoef(table[::2].to_numpy().ravel(), table[1::2].to_numpy().ravel())[0, 1]) < 0.03
    )


def test_recorded_trials_never_change():
    sim = small(record=["blended_values"])
    for _ in range(5):
        sim.step()
    early = sim.history
    before = early.to_frame()
    scribbled = early.to_frame()
    scribbled.loc[:, "outcome"] = -1.0
    sim.policy, sim.trials = IBL(), 300
    later = sim.run()
    assert early.to_frame().equals(before)
    assert later.where(trial=range(6)).to_frame().equals(before)


def test_a_step_past_the_last_trial_does_nothing():
    sim = small(trials=2)
    for _ in range(4):
        sim.step()
    assert (sim.trial, sim.steps, sim.running, len(sim.history)) == (2, 2, False, 24)


def test_swapping_one_policy_leaves_the_others_as_they_were():
    sim = small()
    for _ in range(5):
        sim.step()
    sim.agents[4].policy = Inertia(IBL(), p=1)
    swapped, plain = choices(sim.run()), choices(small().run())
    assert swapped.drop(5).equals(plain.drop(5))
    assert swapped.loc[5, 5:].nunique() == 1


def test_a_swap_keeps_the_memory():
    sim = small()
    for _ in range(9):
        sim.step()
    sim.policy = IBL(decay=1, noise=1)
    sim.policy = PAPER.replace()
    assert choices(sim.run()).equals(choices(small().run()))


def test_a_mixed_population_acts_as_its_members_would_alone():
    policies = [IBL(5, 1.5), IBL(0.5, 0.25), PAPER]
    mixed = choices(small(policies).run())
    for index, policy in enumerate(policies):
        assert mixed[index::3].equals(choices(small(policy).run())[index::3])


def test_the_habit_scenario_alternates_less_from_trial_51():
    by_trial = load_scenario("habit")(participants=2000, rng=1).run().a_rate("trial")
    assert by_trial[50] > 0.2
    assert by_trial[51] == pytest.approx(0.1 * by_trial[50], abs=0.015)


def test_inertia_decides_with_probability_p_and_only_repeats():
    frame = small(participants=2000, record=["inertia"]).run().to_frame()
    later = frame[frame["trial"] > 1]
    assert not frame["inertia"][frame["trial"] == 1].any()
    assert later["inertia"].mean() == pytest.approx(0.62, abs=0.01)
    assert (frame["choice"] == frame["choice"].shift())[frame["inertia"] == 1].all()


def test_trials_that_inertia_decides_are_remembered():
    sim = small(Inertia(IBL(), p=1))
    sim.run()
    assert sim.agents[0].memory.to_frame()["count"].sum() == 2 + 20


def test_ties_are_broken_uniformly():
    problem = Table(("a", "b", "c"), ((0, 0, 0),))
    trials = Simulation([problem], IBL(), 9000, 1, rng=1).run()
    assert [trials.rate(option) for option in "abc"] == pytest.approx([1 / 3] * 3, abs=0.02)


def test_full_feedback_adds_forgone_outcomes():
    frame = small(Scripted(("risky", "safe")), trials=2, feedback="full").run().to_frame()
    assert frame["forgone_safe"].dropna().tolist() == [3] * 12
    assert frame["forgone_risky"].notna().equals(frame["choice"] == "safe")


def test_participants_keep_their_identity_and_attributes():
    sim = small(problems={"easy": GAMBLE, "hard": GAMBLE})
    sim.agents[13].name = "x"
    sim.run()
    assert (sim.agents[13].name, sim.agents[13].problem, sim.agents[13].unique_id) == (
        "x",
        "hard",
        14,
    )
    took_risk = sim.agents.select(lambda person: person.last_choice == "risky")
    assert len(took_risk) == round(24 * sim.history.r_rate("trial")[20])
    sim.agents.set("policy", IBL())
    assert set(sim.agents.get("policy")) == {IBL()}


@pytest.mark.parametrize("call", ["step", "advance"])
def test_mesa_calls_that_cannot_work_say_what_to_do(call):
    sim = small()
    with pytest.raises(InputError, match="Participant 1 cannot"):
        getattr(sim.agents[0], call)()


def test_a_participant_cannot_be_added():
    with pytest.raises(InputError, match="makes its own participants"):
        Participant(small())


def test_a_simulation_with_agents_is_freed():
    sim = small()
    assert len(sim.agents) == 12
    alive = weakref.ref(sim)
    del sim
    gc.collect()
    assert alive() is None


def test_the_collector_agrees_with_the_trials():
    sim = small()
    trials = sim.run()
    model = sim.datacollector.get_model_vars_dataframe()
    assert model["r_rate"].tolist() == trials.r_rate("trial").tolist()
    assert model["a_rate"].dropna().tolist() == trials.a_rate("trial").tolist()
    agents = sim.datacollector.get_agent_vars_dataframe()
    assert agents.index.names == ["Step", "AgentID"]
    assert agents.xs(3, level="AgentID")["choice"].tolist() == sim.agents[2].choices


def test_explain_shows_what_the_choice_was_made_by():
    sim = small(IBL(5, 1.5))
    with pytest.raises(InputError, match="Take a step first"):
        sim.agents[0].explain()
    sim.run()
    for person in sim.agents:
        why = person.explain()
        shares = why.instances["outcome"] * why.instances["retrieval_probability"]
        values = shares.groupby(why.instances["option"]).sum()
        assert values.to_dict() == pytest.approx(why.blended_values)
        assert (why.choice, why.trial, why.inertia) == (values.idxmax(), 20, False)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RiskySafe(4, 1.2, 0, 3), "RiskySafe: p_high is 1.2. Give a number from 0 to 1"),
        (lambda: RiskySafe(math.nan, 0.5, 0, 3), "high is nan. Give a finite number"),
        (lambda: IBL(decay=-1), "IBL: decay is -1. Give a number from 0 to 10"),
        (lambda: IBL(decay="5"), "decay is '5'"),
        (lambda: IBL(dekay=5), "Did you mean 'decay'"),
        (lambda: Inertia(0.5), "Inertia: base is 0.5. Give a policy"),
        (lambda: small(IBL), r"Add brackets: IBL\(\)"),
        (lambda: small(participants=0), "participants is 0"),
        (lambda: small(participants=10**12), "from 1 to 10,000,000"),
        (lambda: small(participants=10**7, trials=1000), "too many for one simulation"),
        (lambda: small(trials=2.5), "trials is 2.5. Give a whole number"),
        (lambda: small(rng=-1), "The seed is -1"),
        (lambda: small(problems=[]), "has no problems"),
        (lambda: small(feedback="ful"), "Did you mean 'full'"),
        (lambda: small(problems=[GAMBLE, Table(("a", "b"), ())]), "Problem 2 .* has the options"),
        (lambda: setattr(small(), "participants", 3), "cannot change"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_time_is_the_trial_after_a_failed_or_an_idle_step():
    class Stumbling(Simulation):
        faults = 2

        def before_trial(self, trial):
            if trial == 3 and self.faults:
                self.faults -= 1
                raise ZeroDivisionError

    sim, fired = small(scenario=Stumbling, trials=6), []

    def note():
        fired.append(sim.trial)

    events = [4.5, 5, 10]
    for time in events:
        sim.schedule_event(note, at=time)
    for _ in range(12):
        with contextlib.suppress(ZeroDivisionError):
            sim.step()
        assert sim.time == sim.steps == sim.trial
    sim.trials = 14
    if events:
        sim.run_until(12)
        assert sim.time == sim.trial == 12
    sim.run()
    assert fired == list(map(int, events)) and sim.time == 14


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: small().reset_rng(2), r"Make a new one, as in Simulation\(..., rng=2\)"),
        (lambda: small().reset_randomizer(), "cannot be given another seed"),
        (lambda: small(feedback=["full", "partial"]), "a dict by the trial"),
        (lambda: Feedback(GAMBLE, ("full", "partial")), "a dict by the trial"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
