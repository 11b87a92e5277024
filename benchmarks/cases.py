"""What is timed. Each case builds and runs a simulation, and returns the number of decisions."""

import runpy
from functools import cache, partial
from pathlib import Path

import episodes
import peers
import populations
from scipy import stats

from ibl_abm import (
    IBL,
    DecisionMaker,
    Gambles,
    Inertia,
    Linear,
    MarketEntry,
    Policy,
    Problem,
    Simulation,
    Uniform,
    preset,
    replay,
    tpt,
)

EXAMPLES = Path(__file__).parents[1] / "docs/examples"
CloseCallInertia = runpy.run_path(str(EXAMPLES / "close_call.py"))["CloseCallInertia"]
TPT = tpt.problems("estimation")
INERTIA = preset("ibl-inertia")


class Jackpot(Problem):
    options = ("risky", "safe")

    def pay(self, option, participant):
        return 1.0 if option == "safe" else 20.0 * (participant.rng.random() < 0.05)


class Stubborn(Policy):
    def choose(self, participant):
        return "risky" if participant.last_choice is None else participant.last_choice


class Sorting(Problem):
    draw: object
    options = ("a", "b")

    def situations(self, batch):
        return {name: self.draw(batch.uniform()) for name in "xyz"}

    def payoffs(self, batch):
        situation = batch.situation
        is_a = situation["x"] + situation["y"] > 10
        return [is_a, ~is_a]


def matching(similarity, draw):
    policy = IBL(prior=2, mismatch=5, similarity=dict.fromkeys("xyz", similarity))
    return on([Sorting(draw)], policy, 1000), partial(peers.py_ibl_matching, draw)


def whole(uniform):
    return uniform * 11 // 1


def real(uniform):
    return uniform * 10


class Mind(DecisionMaker):
    respond = DecisionMaker.observe


def simulate(problems, policy, participants, trials=100, **settings):
    return len(Simulation(problems, policy, participants, trials, rng=1, **settings).run())


def on(problems, policy, participants=200, **settings):
    return partial(simulate, problems, policy, participants, **settings)


@cache
def people():
    return Simulation(TPT, INERTIA, 20, rng=1).run()


def replayed():
    return len(replay(IBL(6.71, 1.4), people(), draws=256, rng=1)) * 256


def continuous():
    ours = Gambles({"a": stats.norm(0, 1), "b": stats.norm(0.1, 2)})
    theirs = {"a": lambda rng: rng.gauss(0, 1), "b": lambda rng: rng.gauss(0.1, 2)}
    return on([ours], INERTIA, 1000, trials=200), partial(peers.speedy_on, theirs, 3, 200)


def discrete(options, outcomes):
    amounts = {f"o{k}": [k + 0.37 * j for j in range(outcomes)] for k in range(options)}
    theirs = {name: lambda rng, own=own: rng.choice(own) for name, own in amounts.items()}
    return on([Gambles(amounts)], INERTIA, 12_000), partial(peers.speedy_on, theirs, 10, 100)


AS_GAMBLES = [
    Gambles(
        {"risky": {x.low: 1 - x.p_high, x.high: x.p_high if x.high != x.low else 1}, "safe": x.safe}
    )
    for x in TPT
]
MIXED = [IBL(6.71, 1.4), INERTIA, preset("ibl-surprise"), preset("win-stay-lose-shift")]
TRAITS = Inertia(IBL(Uniform(1, 8), Uniform(0.5, 2)), Uniform(0, 0.9))

# name: (ours, the peer)
CASES = {
    "IBL, 12,000 TPT participants": (on(TPT, IBL(6.71, 1.4)), peers.speedy),
    "IBL-Inertia, 12,000": (on(TPT, INERTIA), peers.speedy),
    "IBL-Inertia, 120,000": (on(TPT, INERTIA, 2000), peers.speedy),
    "IBL-Inertia, 1,200": (on(TPT, INERTIA, 20), peers.speedy),
    "IBL-Inertia, 20 on one problem": (on(TPT[1:2], INERTIA, 20), peers.speedy),
    "IBL-Inertia, 12,000, the problems as `Gambles`": (on(AS_GAMBLES, INERTIA), peers.speedy),
    "IBL-Inertia, 12,000 for 1,000 trials": (
        on(TPT, INERTIA, trials=1000),
        partial(peers.speedy, 2, 1000),
    ),
    "Continuous outcomes, 1,000 for 200 trials": continuous(),
    "Ten options with two outcomes, 12,000": discrete(10, 2),
    "Two options with twenty outcomes, 12,000": discrete(2, 20),
    "Ten options with twenty outcomes, 12,000": discrete(10, 20),
    "`ibl-general`, 12,000": (on(TPT, preset("ibl-general")), peers.speedy),
    "Four policies mixed, 12,000": (on(TPT, MIXED), peers.speedy),
    "Three traits, 12,000": (on(TPT, TRAITS), peers.speedy),
    "A game of four, 12,000": (on([MarketEntry(k=3)], INERTIA, 12_000), peers.speedy),
    "The ten-line variant, 12,000": (on(TPT, CloseCallInertia(IBL(6.71, 1.4))), peers.speedy),
    "One-participant policy, 1,200": (on(TPT, Stubborn(), 20), peers.speedy),
    "One-participant problem, 1,200": (on([Jackpot()], INERTIA, 1200), peers.speedy),
    "One-participant forms of both, 1,200": (on([Jackpot()], Stubborn(), 1200), peers.speedy),
    "One-participant forms of both, 20": (on([Jackpot()], Stubborn(), 20), peers.speedy),
    "Partial matching, 1,000: `Linear`, 11 values": matching(Linear(10), whole),
    "Partial matching: `Linear`, real values": matching(Linear(10), real),
    "Partial matching: a plain function, 11 values": matching(peers.closeness, whole),
    "Partial matching: a plain function, real values": matching(peers.closeness, real),
    "`replay`, 120,000 choices with 256 draws each": (replayed, peers.py_ibl_replay),
    "`DecisionMaker`": (partial(peers.play, lambda: Mind(IBL(6.71, 1.4)), 30, 100), peers.py_ibl),
    **populations.CASES,
    **episodes.CASES,
}

COMMANDS = [
    "--help",
    "run habit --seed 1",
    "reproduce --seed 1 --optimizer cma",
    "reproduce --seed 1 --optimizer genetic",
]
