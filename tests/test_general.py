import math

import numpy as np
import pandas as pd
import pytest
from helpers import small

import ibl_abm as ibl
from ibl_abm import Feedback, Gambles, GeneralIBL, Trials, Uniform, preset, replay

OTHER = GeneralIBL(0.7, 1.6, -0.5, 0.3, 2.1, 0.8, 0.4, 0.9, -0.3, 1.1, 0.6, 1.4, 2.0)
AMOUNTS = {"a": [0, 4, 9], "b": [3], "c": [-5, 6], "d": [-1, 0.5, 2, 7]}


def gambles(options="abcd", times=1):
    return Gambles({x: [times * amount for amount in AMOUNTS[x]] for x in options})


def chances(policy, rows, now, offered, options):
    """The equations of the manual, worked out afresh from one person's earlier rows."""
    p, rows = policy, [row for row in rows if row["choice"] is not None]
    seen, poor, scale = [], [], 0
    for row in rows:
        worth = {x: np.sign(own) * abs(own) ** p.power for x, own in row["seen"].items()}
        seen += [(row["trial"], x, own) for x, own in worth.items()]
        every = [own for _, _, own in seen] or [0]
        scale = math.sqrt(np.var(every) + np.mean(every) ** 2 / len(every))
        poor.append(worth.get(row["choice"], math.inf) < np.mean(every) - 1e-9)
    chosen = [None, None] + [row["choice"] for row in rows]
    stays, switches, followers = 0.5, 0.5, dict.fromkeys(options, 0)
    for at in range(max(len(rows) - 32, 1), len(rows)):
        earlier, before, then = chosen[at : at + 3]
        strength = (len(rows) - at) ** -0.8 * (not rows[at]["forced"])
        unlike = int(poor[at - 1] != poor[-1]) + ((before == earlier) != (chosen[-1] == chosen[-2]))
        stays += strength * 0.3**unlike * (then == before)
        switches += strength * 0.3**unlike * (then != before)
        if before == chosen[-1] != then:
            followers[then] += strength * 0.3 ** (earlier != chosen[-2])
    values, scores = {}, {}
    for x in options:
        own = [((now - time) ** -p.decay, worth) for time, option, worth in seen if option == x]
        total = sum(strength for strength, _ in own)
        share = 1 / (p.prior_weight + (1 - p.prior_weight) * total)
        values[x] = share * sum(w * (worth / (scale or 1) - p.optimism) for w, worth in own)
        usual = 0
        for row in rows:
            usual += 0.1 * ((row["choice"] == x) - usual) * (not row["forced"])
        neglect = ([*chosen[:1:-1], x]).index(x) + 1
        scores[x] = p.frequency_weight * share * sum(w * np.sign(worth) for w, worth in own)
        scores[x] += p.habit * usual + p.curiosity * math.log(neglect)
        if x == chosen[-1]:
            scores[x] += p.stickiness * (not rows[-1]["forced"])
            scores[x] += p.steadiness * math.log(stays / switches) / 2
        else:
            favour = (1 + (len(options) - 1) * followers[x]) / (1 + sum(followers.values()))
            scores[x] += p.routine * math.log(favour)
    precision = p.precision * ((len(rows) + 1) / 10) ** p.consistency
    best = max(values[x] for x in offered)
    weights = {
        x: math.exp(scores[x] - precision * (best - values[x] + 1e-4) ** p.gap_power)
        for x in offered
    }
    return {x: own / sum(weights.values()) for x, own in weights.items()}


def messy_person(options, rng):
    """Rows with forced and missed choices, closed options, forgone outcomes and hidden ones."""
    for trial in range(1, 71):
        offered = [x for x in options if len(options) == 2 or x != rng.choice([*options, *"zzzz"])]
        choice = None if rng.random() < 0.05 else str(rng.choice(offered))
        shown = [[choice], [], offered][rng.choice(3, p=[0.7, 0.1, 0.2])] if choice else []
        seen = {x: float(rng.choice(AMOUNTS[x])) for x in shown}
        forced = bool(choice) and rng.random() < 0.15
        yield {"trial": trial, "choice": choice, "seen": seen, "forced": forced, "open": offered}


@pytest.mark.parametrize("options", ["ac", "abcd"])
@pytest.mark.parametrize("policy", [preset("ibl-general"), OTHER])
def test_a_replay_follows_the_equations(policy, options):
    rng, table, expected = np.random.default_rng(1), [], []
    for person in (1, 2, 3):
        rows = list(messy_person(options, rng))
        for at, row in enumerate(rows):
            choice, seen = row["choice"], row["seen"]
            own = {x: row[x] for x in ("trial", "choice")} | {"participant": person, "problem": 1}
            own |= {
                "outcome": seen.get(choice, 99 if choice else np.nan),
                "feedback": int(bool(seen)),
            }
            own |= {f"forgone_{x}": seen.get(x) if x != choice else None for x in options}
            own |= {f"open_{x}": int(x in row["open"]) for x in options}
            table.append(own | {"forced": int(row["forced"])})
            if choice and not row["forced"]:
                expected.append(chances(policy, rows[:at], at + 1, row["open"], options)[choice])
    frame = pd.DataFrame(table).astype({f"forgone_{x}": float for x in options})
    found = replay(policy, Trials(frame, list(options)))["p_choice"].dropna()
    assert found.tolist() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("feedback", ["partial", "full"])
def test_a_simulation_has_the_probabilities_of_its_replay(feedback):
    policy = OTHER.replace(decay=Uniform(0.2, 3))
    problems = [Feedback(gambles(), feedback)]
    trials = small(policy, problems=problems, trials=50, record=["probabilities", "decay"]).run()
    for person, own in trials.to_frame().groupby("participant"):
        expected = [getattr(row, f"probabilities_{row.choice}") for row in own.itertuples()]
        found = replay(OTHER.replace(decay=own["decay"].iloc[0]), trials.where(participant=person))
        assert found["p_choice"].tolist() == pytest.approx(expected, rel=1e-4)


def test_a_simulated_design_treats_forced_choices_as_a_replay_does():
    frame = small(problems=[gambles("ab")], participants=400, trials=2).run().to_frame()
    design = Trials(frame.assign(forced=(frame["trial"] == 1).astype(int)))
    sticky = GeneralIBL(precision=0, frequency_weight=0, curiosity=0, stickiness=6)
    for trials, rate in ((design, 0.5), (Trials(frame), 0)):
        played = ibl.simulate_like(trials, sticky, rng=1).to_frame()
        choices = played.pivot(index="participant", columns="trial", values="choice")
        assert (choices[1] != choices[2]).mean() == pytest.approx(rate, abs=0.08)


@pytest.mark.parametrize("times", [1e-12, 0.1, 1e12])
def test_the_unit_of_payoff_does_not_matter(times):
    frame = small(OTHER, problems=[gambles()], trials=60).run().to_frame()
    first, second = (
        replay(OTHER.replace(gap_power=0.05), Trials(frame.assign(outcome=frame["outcome"] * x)))
        for x in (1, times)
    )
    assert first["p_choice"].tolist() == pytest.approx(second["p_choice"].tolist(), rel=1e-7)


def test_it_sees_nothing_of_later_trials():
    frame = small(OTHER, problems=[gambles()], trials=30).run().to_frame()
    early = frame["trial"] <= 13
    whole = replay(
        OTHER, Trials(frame.assign(outcome=frame["outcome"].where(frame["trial"] < 13, 1e3)))
    )
    part = replay(OTHER, Trials(frame[early], list("abcd")))
    assert whole["p_choice"][early].tolist() == pytest.approx(part["p_choice"].tolist())


@pytest.mark.parametrize("amounts", [[0], [-3], [0, 1e9]])
def test_every_corner_of_its_ranges_gives_probabilities(amounts):
    rng, ranges = np.random.default_rng(2), OTHER.ranges
    corners = [
        GeneralIBL(**{x: rng.choice([own.low, own.high]) for x, own in ranges.items()})
        for _ in range(40)
    ]
    problem = Gambles(dict.fromkeys("abc", amounts))
    frame = small(corners, problems=[problem], participants=40, record="probabilities").run()
    assert frame.to_frame().filter(like="probabilities").sum(axis=1).tolist() == pytest.approx(
        [1] * 800
    )


def test_it_heeds_and_explains_an_instance_that_was_told():
    simulation = small(GeneralIBL(optimism=0), problems=[gambles("ab")])
    simulation.remember("a", -100)
    simulation.step()
    warned = simulation.agents[0].explain()
    assert warned.probabilities["a"] < 0.3
    assert -100 in warned.instances["outcome"].tolist()


def test_it_learns_each_situation_apart():
    maker = ibl.DecisionMaker(
        GeneralIBL(decay=0.5, precision=6, stickiness=0, habit=0, steadiness=0), rng=1
    )
    right = []
    for cue in np.random.default_rng(1).choice(["a", "b"], 200).tolist():
        right.append(maker.choose(["a", "b"], situation={"cue": cue}) == cue)
        maker.observe(float(right[-1]))
    assert np.mean(right[50:]) > 0.9


def test_a_replay_refuses_an_instance_that_earlier_trials_would_recall():
    class Reminded(ibl.Simulation):
        problems = [gambles("ab")]
        policy = OTHER

        def before_trial(self, trial):
            if trial == 12:
                self.remember("a", 50, time=3)

    trials = Reminded(participants=3, trials=15, rng=1).run()
    with pytest.raises(ibl.InputError, match="earlier time"):
        replay(OTHER, trials, scenario=Reminded)
