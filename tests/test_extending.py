"""Users' own policies and problems, in both forms."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import GAMBLE, PAPER, ROOT, small

from ibl_abm import (
    IBL,
    Inertia,
    InputError,
    Policy,
    Problem,
    RandomChoice,
    Simulation,
    parameter,
)

CloseCallInertia = runpy.run_path(str(ROOT / "docs/examples/close_call.py"))["CloseCallInertia"]


class Jackpot(Problem):
    prize: float = parameter(20, low=0, high=25)
    options = ("risky", "safe")

    def pay(self, option, participant):
        return 1.0 if option == "safe" else self.prize * (participant.rng.random() < 0.05)


class BatchJackpot(Jackpot):
    def payoffs(self, batch):
        return {"safe": 1, "risky": batch.chance(0.05, self.prize, 0)}


class Stubborn(Policy):
    def choose(self, participant):
        return "risky" if participant.last_choice is None else participant.last_choice


class SmallCloseCall(Policy):
    base: IBL
    scale: float = parameter(1.0, low=0.01, high=10)

    def choose(self, participant):
        values = self.base.blended_values(participant).values()
        stay = math.exp((min(values) - max(values)) / self.scale)
        if participant.last_choice and participant.rng.random() < stay:
            return participant.last_choice
        return self.base.choose(participant)


class Delta(Policy):
    """Keeps a running average of each option, and publishes it."""

    rate: float = parameter(0.3, low=0, high=1)

    def initial_state(self, batch):
        return {"values": np.zeros((2, batch.size))}

    def next_state(self, state, batch):
        state["values"] += self.rate * np.nan_to_num(batch.seen - state["values"])
        return state

    def probabilities(self, batch):
        batch.publish("values", batch.state(self)["values"])
        return batch.softmax(batch.state(self)["values"])


class SmallDelta(Policy):
    rate: float = parameter(0.3, low=0, high=1)

    def choose(self, participant):
        values = dict.fromkeys(participant.options, 0)
        for _, choice, outcome in participant.history:
            values[choice] += self.rate * (outcome - values[choice])
        total = sum(map(math.exp, values.values()))
        return {option: math.exp(value) / total for option, value in values.items()}


class Well(Problem):
    """Each draw lowers the level, which is what it pays."""

    use: float = parameter(1, low=0, high=5)
    options = ("risky", "safe")

    def initial_state(self, batch):
        return {"level": 20}

    def next_state(self, state, batch):
        return {"level": state["level"] - self.use * (batch.choice == 0)}

    def payoffs(self, batch):
        batch.publish("level", batch.state(self)["level"])
        return [batch.state(self)["level"], 0]


def frame(*arguments, **settings):
    return small(*arguments, **settings).run().to_frame()


def test_the_smallest_forms_run():
    table = frame(Stubborn(), problems=[Jackpot()], participants=500)
    assert set(table["choice"]) == {"risky"}
    assert (table["outcome"] == 20).mean() == pytest.approx(0.05, abs=0.007)
    wins = (table["outcome"] == 20).to_numpy().reshape(500, 20)
    for axis, count in enumerate((500, 20)):  # independent across people and trials
        assert wins.sum(axis).var() == pytest.approx(count * 0.05 * 0.95, rel=0.6)


def test_a_rule_that_gives_probabilities_is_the_same_in_both_forms():
    rates = (0.1, 0.5, 0.9)
    assert frame([Delta(rate) for rate in rates]).equals(frame([SmallDelta(r) for r in rates]))


def test_a_rule_that_draws_gives_the_same_rates_in_both_forms():
    def rates(policy, problem):
        policies = [policy(IBL(5, 1.5), 2), policy(IBL(1, 0.5), 0.5)]
        trials = small(policies, problems=[problem], participants=2000).run()
        return trials.r_rate(), trials.a_rate()

    batch = rates(CloseCallInertia, BatchJackpot())
    assert rates(SmallCloseCall, Jackpot()) == pytest.approx(batch, abs=0.012)


def test_a_participants_draws_do_not_depend_on_the_others():
    policy = SmallCloseCall(IBL(5, 1.5))
    alone, mixed = (frame(p, problems=[Jackpot()]) for p in (policy, [policy, RandomChoice()]))
    odd = alone["participant"] % 2 == 1
    assert mixed[odd].equals(alone[odd])


def test_each_problem_sees_its_own_parameters():
    table = frame(Stubborn(), problems=[Jackpot(5), Jackpot(7)], participants=50)
    assert table.groupby("problem")["outcome"].max().tolist() == [5, 7]


def test_the_forms_wrap_and_inherit_from_each_other():
    class SafeAtFirst(IBL):
        def choose(self, participant):
            return "safe" if participant.trial < 3 else super().choose(participant)

    class Doubled(type(GAMBLE)):
        def pay(self, option, participant):
            return 2 * super().pay(option, participant)

    trials = small(Inertia(SafeAtFirst(5, 0), p=0), problems=[Doubled(4, 0.8, 0, 3)]).run()
    assert trials.r_rate("trial")[:3].tolist() == [0, 0, 1]
    assert set(trials.to_frame()["outcome"]) == {0, 6, 8}


def test_a_policy_swapped_in_builds_its_state_from_the_history():
    sim = small(record="values")
    for _ in range(10):
        sim.step()
    sim.policy = Delta(0.5)
    sim.step()
    for person in sim.agents:
        expected = {"risky": 0, "safe": 0}
        for _, choice, outcome in person.history[:10]:
            expected[choice] += 0.5 * (outcome - expected[choice])
        assert person.explain().quantities["values"] == pytest.approx(expected)
    assert sim.history.to_frame().groupby("trial")["values_safe"].count().tolist() == [0] * 10 + [
        12
    ]


def test_a_problems_state_goes_on_when_its_parameters_change():
    class Drought(Simulation):
        def before_trial(self, trial):
            if trial == 4:
                self.problems = [Well(use=0)]
                self.problems = [Well(use=5)]

    table = frame(Stubborn(), Drought, problems=[Well()], participants=1, trials=6, record="level")
    assert table["outcome"].tolist() == table["level"].tolist() == [20, 19, 18, 17, 12, 7]


def policy_that(method, body):
    return type("Mine", (Policy,), {method: lambda self, given: body(given)})()


def problem_that(pay):
    namespace = {"options": ("risky", "safe"), "pay": lambda self, *given: pay(*given)}
    return {"problems": [type("Mine", (Problem,), namespace)()]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": policy_that("choose", lambda p: "risk")}, "returned 'risk'.*Return one of"),
        ({"policy": policy_that("choose", lambda p: None)}, "returned None"),
        ({"policy": policy_that("choose", lambda p: [0.5, 0.5])}, "or a dict"),
        ({"policy": policy_that("choose", lambda p: {"safe": 0.7})}, "sum to 0.7. Return numbers"),
        ({"policy": policy_that("choose", lambda p: setattr(p, "x", 1))}, "cannot be set"),
        ({"policy": policy_that("probabilities", lambda b: [1.5, -0.5])}, "from 0 to 1"),
        ({"policy": policy_that("probabilities", lambda b: np.ones((12, 2)))}, "options first"),
        ({"policy": policy_that("probabilities", lambda b: b.best([np.nan, 1]))}, "got nan"),
        ({"policy": policy_that("probabilities", lambda b: b.choice)}, "batch.last_choice"),
        ({"policy": policy_that("probabilities", lambda b: b.last_choice == "safe")}, "indices"),
        ({"policy": policy_that("probabilities", lambda b: b.rng)}, "batch.uniform"),
        ({"policy": policy_that("chose", lambda p: "safe")}, "Write a method `choose`"),
        (problem_that(lambda option, p: math.nan), "paid nan.*Return a finite number"),
        (problem_that(lambda option, p: "3"), "returned '3' for option 'risky'"),
        (
            problem_that(lambda option, p: 1 if option == "risky" else None),
            "None for option 'safe'",
        ),
    ],
)
def test_a_mistake_names_the_class_the_trial_and_the_remedy(settings, message):
    with pytest.raises(InputError, match=f"^Mine, trial 1: .*{message}"):
        small(**settings).run()


def test_another_error_keeps_its_type_and_gets_the_place():
    class Branching(Policy):
        level: float = parameter(0, low=0, high=1)

        def probabilities(self, batch):
            return [1, 0] if self.level > 0.5 else [0, 1]

    with pytest.raises(ValueError, match=r"In Branching, trial 1. Here level .* np.where"):
        small([Branching(0), Branching(1)]).run()


@pytest.mark.parametrize("method", ["payoffs", "next_state", "probabilities"])
def test_a_step_that_raises_can_be_mended_and_tried_again(method):
    problem, policy = type("Mine", (Well,), {}), type("Mine", (Delta,), {})
    cls = problem if method == "payoffs" else policy
    whole = getattr(cls, method)

    def broken(self, *given):
        result = whole(self, *given)
        return 1 / 0 if given[-1].trial == 7 else result

    setattr(cls, method, broken)
    sim = small(policy(), problems=[problem()], record="values")
    with pytest.raises(ZeroDivisionError, match="In Mine, trial 7"):
        sim.run()
    assert (sim.trial, sim.steps, len(sim.history)) == (6, 6, 72)
    setattr(cls, method, whole)
    assert sim.run().to_frame().equals(frame(Delta(), problems=[Well()], record="values"))


def test_ctrl_c_while_memory_is_written_loses_nothing(monkeypatch):
    sim = small()
    store = sim.engine.history.memory.store

    def interrupted(*arguments):
        store(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sim.engine.history.memory, "store", interrupted)
        sim.step()
    assert sim.run().to_frame().equals(frame(PAPER))


def test_a_file_with_only_a_problem_and_a_policy_runs(cli):
    Path("mine.py").write_text(
        "from ibl_abm import *\n"
        "class Flat(Problem):\n"
        "    amount: float = parameter(1)\n"
        "    options = ('a', 'b')\n"
        "    def pay(self, option, participant): return self.amount\n"
        "class Biased(Policy):\n"
        "    bias: float = parameter(0.5, low=0, high=1)\n"
        "    def choose(self, participant): return {'a': self.bias, 'b': 1 - self.bias}\n"
    )
    assert cli("run mine.py --set bias=1 --set amount=7 --out t.csv").exit_code == 0
    assert {tuple(line.split(",")[3:5]) for line in Path("t.csv").read_text().splitlines()[1:]} == {
        ("a", "7.0")
    }


def test_fields_keep_their_order_and_switches_are_checked():
    class Mixed(Stubborn):
        a = parameter(0.5)
        b: int = parameter(2)
        shift: bool = True

    assert Mixed(0, 1).parameters == {"a": 0, "b": 1, "shift": True}
    with pytest.raises(InputError, match=r"shift is 'no'. Give one of False, True"):
        Mixed(shift="no")
    with pytest.raises(InputError, match="Rename it next_state"):
        type("Mine", (Policy,), {"next_states": print})
