import math

import numpy as np
import pyactup
import pytest
from helpers import GAMBLE, PAPER, small
from test_extending import Stubborn, Well

import ibl_abm as ibl
from ibl_abm import IBL, DecisionMaker, Delayed, InputError, Linear, Problem, Vectorised, equality
from ibl_abm.policies.presets import PRESETS


def closeness(a, b):
    return 1 - abs(a - b) / 10


def cosine(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))


def sized(similarity=closeness, **settings):
    policy = IBL(0.5, 0.25, untried=0, mismatch=2, similarity={"size": similarity}, **settings)
    mind = DecisionMaker(policy, rng=1)
    for size, outcome in [(2, 10), (8, -5), (5, 1)]:
        mind.choose(["a"], situation={"size": size})
        mind.observe(outcome)
    return mind


@pytest.mark.parametrize("similarity", [closeness, Linear(10), Vectorised(closeness)])
def test_the_exact_value(similarity):
    mind = sized(similarity)
    mind.choose(["a"], situation={"size": 3})
    why = mind.explain(noise=False)
    assert why.blended_values["a"] == pytest.approx(3.0390665840, abs=1e-9)
    assert why.instances["size"].tolist() == [2, 8, 5]
    assert why.instances["mismatch_size"].tolist() == pytest.approx([-0.2, -1, -0.4])


def test_the_prior_matches_every_situation_and_other_attributes_exactly():
    mind = DecisionMaker(IBL(1, 0.5, prior=10), rng=1)
    mind.observe(4, choice="a", situation={"light": "red"})
    mind.memory.add("a", -1)
    for light, outcomes in (("green", [10, -1]), ("red", [10, 4, -1])):
        mind.choose(["a"], {"light": light})
        assert mind.explain().instances["outcome"].tolist() == outcomes
        mind.observe(None)


def pyactup_memory(decay, temperature, mismatch, similarity, weights):
    memory = pyactup.Memory(noise=0, decay=decay, temperature=temperature, mismatch=mismatch)
    for name, function in similarity.items():
        plain = True if function is equality else lambda a, b, f=function: min(float(f(a, b)), 1)
        memory.similarity([name], plain, weights.get(name, 1))
    return memory


def assert_same(why, memory, probes, untried):
    for option, probe in probes.items():
        memory.activation_history = []
        value = memory.blend("outcome", {"option": option, **probe})
        assert why.blended_values[option] == pytest.approx(
            untried if value is None else value, abs=1e-8
        )
        if value is not None:
            ours = why.instances["activation"][why.instances["option"] == option]
            theirs = [item["activation"] for item in memory.activation_history]
            assert sorted(ours) == pytest.approx(sorted(theirs), abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_a_decision_maker_matches_pyactup(seed):
    rng = np.random.default_rng(seed)
    similarity = {
        "size": [Linear(10), closeness][seed % 2],
        "colour": equality,
        "shape": [cosine, Vectorised(cosine)][seed // 2 % 2],
    }
    if seed % 3 == 0:
        similarity["option"] = equality
    weights = {"size": rng.uniform(0.1, 1), "shape": rng.uniform(0.1, 1)}
    decay, temperature, mismatch = rng.uniform(0.1, 3, 3)
    policy = IBL(decay, 0.3, None, temperature, untried=5, mismatch=mismatch, similarity=similarity)
    mind = DecisionMaker(policy.replace(weights=weights), rng=seed)
    memory = pyactup_memory(decay, temperature, mismatch, similarity, weights)
    waiting = []
    for now in range(1, 60):
        options = [str(option) for option in rng.permutation(["a", "b", "c"])[: rng.integers(1, 4)]]
        sizes = {option: int(rng.integers(4)) * 3 for option in options}
        shared = {
            "colour": str(rng.choice(["red", "blue"])),
            "shape": tuple(rng.integers(1, 3, 2).tolist()),
            "room": int(rng.random() < 0.2),
        }
        probes = {option: {"size": sizes[option], **shared} for option in options}
        if rng.random() < 0.1:
            mind.memory.add(options[0], 7, probes[options[0]])
            memory.learn({"option": options[0], "outcome": 7, **probes[options[0]]})
        memory.advance()
        choice = mind.choose(options, {"size": sizes, **shared})
        assert_same(mind.explain(noise=False), memory, probes, untried=5)
        instance, outcome = {"option": choice, **probes[choice]}, int(rng.integers(3))
        if rng.random() < 0.4:
            expected = mind.explain().blended_values[choice]
            waiting.append((mind.expect(), instance, outcome, now))
            assert waiting[-1][0].expected == pytest.approx(expected, rel=1e-13)
            expected = waiting[-1][0].expected
            memory.learn(instance | {"outcome": expected})
        else:
            mind.observe(outcome)
            memory.learn(instance | {"outcome": outcome})
        if waiting and rng.random() < 0.35:
            pending, instance, outcome, then = waiting.pop(rng.integers(len(waiting)))
            pending.resolve(outcome)
            assert memory.forget(instance | {"outcome": pending.expected}, then)
            memory._time = then  # PyACTUp learns only at its present time
            memory.learn(instance | {"outcome": outcome})
            memory._time = now


class Shop(Problem):
    """Prices differ by option, the weather is everyone's, and "c" is closed on odd trials."""

    options = ("a", "b", "c")
    hidden = ("luck",)

    def situation(self, participant):
        draw = participant.rng.integers
        prices = {option: int(draw(11)) for option in self.options}
        return {"price": prices, "weather": ["sun", "rain"][draw(2)], "luck": int(draw(2))}

    def offer(self, participant):
        return self.options[: 3 - participant.trial % 2]

    def pay(self, option, participant):
        return participant.situation["luck"] - participant.situation["price"][option] // 4


@pytest.mark.parametrize(("feedback", "delay"), [("partial", 0), ("full", 0), ("partial", 3)])
def test_a_simulation_matches_pyactup(feedback, delay):
    policy = IBL(0.7, 0.4, temperature=0.6, untried=2, mismatch=3, similarity={"price": Linear(10)})
    problems = [Shop(), Delayed(Shop(), delay)]
    sim = small(policy, problems=problems, participants=3, feedback=feedback)
    person, expected = sim.agents[4], {}
    memory = pyactup_memory(0.7, 0.6, 3, policy.similarity, {})
    for now in range(1, 21):
        sim.step()
        memory.advance()
        row = sim.history.where(participant=5, trial=now).to_frame().iloc[0]
        probes = {
            option: {"price": int(row[f"price_{option}"]), "weather": row["weather"]}
            for option in "abc"[: 3 - now % 2]
        }
        assert row["outcome"] == row["luck"] - probes[row["choice"]]["price"] // 4
        assert_same(person.explain(noise=False), memory, probes, untried=2)
        for option in probes if feedback == "full" else [row["choice"]]:
            paid = row["luck"] - probes[option]["price"] // 4
            stored = person.explain().blended_values[option] if delay else paid
            expected[now] = {"option": option, **probes[option], "outcome": stored}, paid
            memory.learn(expected[now][0])
        if delay and now > delay:
            instance, paid = expected[now - delay]
            assert memory.forget(instance, now - delay)
            memory._time = now - delay
            memory.learn(instance | {"outcome": paid})
            memory._time = now


def test_situations_are_the_same_in_both_forms_and_hidden_ones_stay_hidden():
    class Small(Problem):
        options, hidden = ("risky", "safe"), ("secret",)

        def situation(self, participant):
            row = participant.unique_id
            return {"size": {"risky": row, "safe": 0}, "shape": np.array([1, row]), "secret": "x"}

        def pay(self, option, participant):
            return participant.situation["size"][option] - participant.trial

    class Batched(Small):
        def situations(self, batch):
            rows = np.arange(1, 13)
            shape = np.array([rows * 0 + 1, rows])
            return {"size": {"risky": rows, "safe": 0}, "shape": shape, "secret": "x"}

        def payoffs(self, batch):
            return batch.situation["size"] - batch.trial

    class Looks(IBL):
        def choose(self, participant):
            assert list(participant.situation) == ["size", "shape"]
            return super().choose(participant)

    policy = Looks(prior=30, mismatch=1, similarity={"shape": cosine})
    small_form, batch_form = (small(policy, problems=[cls()]).run() for cls in (Small, Batched))
    assert small_form.to_frame().astype(str).equals(batch_form.to_frame().astype(str))
    assert small_form.columns[5:] == ["size_risky", "size_safe", "shape", "secret"]


@pytest.mark.parametrize("name", PRESETS)
def test_no_policy_chooses_a_closed_option(name):
    problem = type("Known", (Shop,), {"mean_outcome": 0})()
    rates = small(ibl.preset(name), problems=[problem]).run().rate("c", "trial")
    assert rates[::2].max() == 0 < rates[1::2].max()


def test_a_delayed_outcome_arrives_after_its_delay():
    sim = small(PAPER, problems=[Delayed(ibl.Gambles({"a": 4}), delay=2)], participants=1)
    remembered = []
    for _ in range(4):
        sim.step()
        memory = sim.agents[0].memory.to_frame()
        remembered += memory["times"][memory["outcome"] == 4].tolist() or [()]
    assert remembered == [(), (), (1,), (1, 2)]
    assert not sim.history.to_frame()["feedback"].any()


def test_no_delay_is_plain_feedback():
    assert small(problems=[Delayed(GAMBLE, 0)]).run().to_frame().equals(small().run().to_frame())


@pytest.mark.parametrize(
    "name", ["i-saw", "normalized-rl", "win-stay-lose-shift", "ibl-expectation"]
)
def test_a_policy_that_delayed_outcomes_would_never_reach_says_so(name):
    with pytest.raises(InputError, match="that of trial 1 is delayed"):
        small(ibl.preset(name), problems=[Delayed(GAMBLE)]).run()


def test_memory_carries_over_between_blocks_with_its_clock():
    first, second = ibl.Gambles({"a": 1}), ibl.Gambles({"a": 2})
    sim = small(problems=[ibl.Blocks([first, second, first], length=2)], trials=7)
    assert sim.run().where(participant=1).to_frame()["block"].tolist() == [1, 1, 2, 2, 3, 3, 3]
    assert sim.agents[0].memory.to_frame()["times"].tolist() == [(0,), (1, 2, 5, 6, 7), (3, 4)]


def test_each_block_starts_its_own_state():
    well = Well()
    sim = small(
        Stubborn(), problems=[ibl.Blocks([well, Well(5), well], 2)], participants=1, trials=6
    )
    assert sim.run().to_frame()["outcome"].tolist() == [20, 19, 20, 15, 20, 19]


def test_an_instance_can_be_put_into_the_past():
    mind = sized()
    mind.memory.add("a", 10, {"size": 2}, time=0)
    mind.choose(["a"], {"size": 2})
    activation = mind.explain(noise=False).instances["activation"][0]
    assert activation == pytest.approx(math.log(4**-0.5 + 3**-0.5))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda mind: mind.choose(["a"], {"size": 30}), "similarity of 'size' is -1.*for 30 and 2"),
        (lambda mind: mind.choose(["a"], {"sise": 3}), "trial 4: the situation lacks 'size'"),
        (lambda mind: mind.choose(["a"]), "the situation lacks 'size'"),
        (lambda mind: mind.choose(["a"], {"size": 3, "age": 1}), "Give the same attributes"),
        (lambda mind: mind.choose(["a", "b"], {"size": {"a": 3}}), "lacks 'size' for option 'b'"),
        (lambda mind: mind.choose(["a"], {"size": math.nan}), "'size' is nan"),
        (lambda mind: mind.choose(["a"], 3), "Give a dict of values"),
        (lambda mind: mind.observe(1), "no choice awaits an outcome"),
        (lambda mind: mind.memory.add("a", 1, {"age": 1}), "lacks 'size'"),
        (lambda mind: mind.memory.add("a", 1, time=9), "the time is 9"),
    ],
)
def test_a_mistake_is_named_and_memory_stays(mistake, message):
    mind = sized()
    with pytest.raises(InputError, match=message):
        mistake(mind)
    assert mind.memory.to_frame().equals(sized().memory.to_frame())
    mind.choose(["a"], {"size": 3})
    assert mind.explain(noise=False).blended_values["a"] == pytest.approx(3.0390665840)


def test_a_delayed_outcome_cannot_be_given_twice():
    mind = sized()
    mind.choose(["a"], {"size": 3})
    pending = mind.expect()
    pending.resolve(6)
    with pytest.raises(InputError, match="trial 4 was given already, as 6"):
        pending.resolve(7)
    assert mind.memory.to_frame()["outcome"].tolist() == mind.outcomes == [10, -5, 1, 6]


def test_a_misspelt_attribute_on_the_first_trial_can_be_mended():
    mind = DecisionMaker(IBL(mismatch=1, similarity={"size": closeness}))
    with pytest.raises(InputError, match="unknown attribute 'size'"):
        mind.choose(["a"], {"sise": 1})
    assert mind.choose(["a"], {"size": 1}) == "a"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: IBL(mismatch=1), "needs both"),
        (lambda: IBL(similarity={"size": closeness}), "needs both"),
        (lambda: IBL(mismatch=1, similarity={"size": 10}), "Give a function"),
        (lambda: sized(weights={"sise": 1}), "Did you mean 'size'"),
        (lambda: sized(prior=5), "Set only one"),
        (lambda: sized(lambda a, b: None), "is None for 8 and 2"),
        (lambda: small(problems=[Delayed(GAMBLE)], feedback="full").run(), "cannot be delayed"),
        (lambda: small(problems=[Shop(), ibl.Gambles(dict.fromkeys("abc", 1))]).run(), "the same"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("values", [(2**60 + 1, 2**60), (2**60 + 1, 0.5), (-(2**70) - 1, 1)])
def test_a_large_whole_number_is_recorded_as_it_was_given(values):
    class Numbered(ibl.RiskySafe):
        def situation(self, participant):
            return {"code": values[participant.trial % 2]}

        def payoffs(self, batch):
            batch.publish("ticket", 2**60 + 1)
            return [1, 1]

    sim = ibl.Simulation([Numbered(1, 1, 1, 1)], IBL(), 1, 2, record="ticket", rng=1)
    frame = sim.run().to_frame()
    assert frame["code"].tolist() == [values[1], values[0]]
    assert frame["ticket"].tolist() == [2**60 + 1] * 2
    assert values[0] in sim.agents[0].memory.to_frame()["code"].tolist()
