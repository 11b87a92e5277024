"""Small policies, problems and runs that several test files use."""

from pathlib import Path

import numpy as np

from ibl_abm import IBL, Inertia, Policy, Problem, RiskySafe, Simulation

ROOT = Path(__file__).parents[1]
GAMBLE = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
PAPER = Inertia(IBL(decay=6.71, noise=1.40), p=0.62)


class Scripted(Policy):
    """Chooses these options in turn."""

    script: tuple

    def probabilities(self, batch):
        return [float(option == self.script[batch.trial - 1]) for option in batch.options]


class Table(Problem):
    """Pays these amounts, by trial and option."""

    options: tuple
    amounts: tuple

    def payoffs(self, batch):
        return self.amounts[batch.trial - 1]


def after(history, policy, options=("risky", "safe"), **settings):
    """One participant with prior 30, who decides after living through (choice, payoffs) pairs."""
    choices = tuple(choice for choice, _ in history)
    amounts = [np.broadcast_to(paid, len(options)) for _, paid in [*history, (None, 0)]]
    table = Table(options, tuple(map(tuple, amounts)))
    sim = Simulation([table], Scripted(choices), 1, len(history) + 1, rng=1, prior=30, **settings)
    for _ in history:
        sim.step()
    sim.policy = policy
    sim.step()
    return sim.agents[0]


def small(policy=PAPER, scenario=Simulation, **settings):
    defaults = {"problems": [GAMBLE], "participants": 12, "trials": 20, "rng": 1}
    return scenario(policy=policy, **defaults | settings)
