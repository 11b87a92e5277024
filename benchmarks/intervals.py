"""Count how often 95% intervals hold the truth, with people who differ.

python benchmarks/intervals.py [RUNS] [WORDS], where the words pick the rows that contain them.
"""

import sys
from functools import partial

import numpy as np

import ibl_abm as ibl
from ibl_abm import IBL, Inertia, RandomChoice, Simulation, Trials, Uniform
from ibl_abm.inference.parallel import Workers

TRIALS, LAPSE = 40, 0.002
GAMBLE = ibl.RiskySafe(4, 0.8, 0, 3)
PEOPLE = Inertia(RandomChoice(), Uniform(0.3, 0.8))
REPEAT, P = PEOPLE.replace(p=0.5), 0.55 / (1 - LAPSE)
QUIET = {"jobs": 1, "progress": False}


class Coordination(ibl.Game):
    players = 10
    options = ("left", "right")
    highest_outcome, mean_outcome = 9, 4.5

    def payoffs(self, batch):
        left = sum(other.choice == 0 for other in batch.others)
        return [left, 9 - left]


GAMES = {"coordination": Coordination(), "dilemma": ibl.PrisonersDilemma()}


def people(count, seed):
    return Simulation([GAMBLE], PEOPLE, count, TRIALS, rng=seed).run()


def played(name, groups, seed):
    policy = Inertia(IBL(5, 1.5), Uniform(0.3, 0.8))
    return Simulation([GAMES[name]], policy, groups * GAMES[name].players, rng=seed).run()


def rate(count, seed):
    row = people(count, seed).a_rate(interval=0.95)
    return [row["low"] <= (1 - 0.55) / 2 <= row["high"]]


def rate_in_game(name, groups, seed):
    row = played(name, groups, seed).rate(GAMES[name].options[0], interval=0.95)
    return [row["low"] <= TRUE_RATES[name] <= row["high"]]


def pooled(count, seed):
    row = ibl.fit(REPEAT, people(count, seed), None, rng=seed, **QUIET).table.iloc[0]
    return [row["p_low"] <= P <= row["p_high"]]


def difference(sizes, seed):
    trials = Trials.concat({"a": people(sizes[0], 2 * seed), "b": people(sizes[1], 2 * seed + 1)})
    found = ibl.fit(REPEAT, trials, None, differs={"p": "condition"}, rng=seed, **QUIET)
    return [found.differences["low"][0] <= 0 <= found.differences["high"][0]]


def comparison(count, seed):
    """The truth is the log-loss, on new people, of a fit to as many people as a fold's is."""
    table = ibl.compare({}, people(count, seed), by=None, rng=seed, **QUIET).table.set_index(
        "policy"
    )
    truth, own = TRUE_LOSSES[count], table.loc["repeat the last choice"]
    # Whichever is second is behind the first.
    gap, second = (np.log(2) - truth) * (1 if table.index[1] == "chance" else -1), table.iloc[1]
    return [
        own["low"] <= truth <= own["high"],
        second["behind_low"] <= gap <= second["behind_high"],
    ]


def true_loss(count):
    rng = np.random.default_rng(0)
    stays = rng.binomial(TRIALS - 1, (1 + rng.uniform(0.3, 0.8, (100_000, count))) / 2)
    fitted = (stays.mean(axis=1) / (TRIALS - 1)).clip(0.5, 1 - LAPSE / 2)
    return -np.mean(0.775 * np.log(fitted) + 0.225 * np.log(1 - fitted))


SIZES = (5, 10, 30)
TRUE_RATES = {name: played(name, 20_000, 10**9).rate(x.options[0]) for name, x in GAMES.items()}
TRUE_LOSSES = {count: true_loss(count * 4 // 5) for count in SIZES}
# name: for 5, 10 and 30 units, what says of one run whether each of its intervals was right
CASES = {
    "`a_rate`, people": [partial(rate, n) for n in SIZES],
    "`rate`, groups of ten who coordinate": [
        partial(rate_in_game, "coordination", n) for n in SIZES
    ],
    "`rate`, pairs in the prisoner's dilemma": [partial(rate_in_game, "dilemma", n) for n in SIZES],
    "`fit`, pooled p": [partial(pooled, n) for n in SIZES],
    "`differs`, against as many": [partial(difference, (n, n)) for n in SIZES],
    "`differs`, half as many again against 3": [
        partial(difference, (n * 3 // 2, 3)) for n in SIZES
    ],
    "`compare`, log-loss / behind": [partial(comparison, n) for n in SIZES],
}

if __name__ == "__main__":
    runs, words = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or [""]
    print(f"| Right, of {runs:,} runs | 5 units | 10 | 30 |\n|---|--:|--:|--:|")
    with Workers() as workers:
        for name in (name for name in CASES if any(word in name for word in words)):
            shares = [np.mean(list(workers.map(case, range(runs))), axis=0) for case in CASES[name]]
            cells = [" / ".join(f"{share:.1%}" for share in own) for own in shares]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
