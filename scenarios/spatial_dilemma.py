import math

import matplotlib.pyplot as plt
import numpy as np
from mesa.discrete_space import OrthogonalMooreGrid

from ibl_abm import IBL, Policy, PrisonersDilemma, Simulation

GAME = PrisonersDilemma(reward=10, temptation=13, sucker=0, punishment=1)


class Imitate(Policy):
    """Copy whoever earned the most on the last trial: a neighbour, or oneself."""

    def probabilities(self, batch):
        most, choice = batch.last_outcome, batch.last_choice
        for other in batch.neighbours:
            choice = np.where(other.last_outcome > most, other.last_choice, choice)
            most = np.fmax(most, other.last_outcome)
        return batch.best(batch.mask(choice))


class SpatialDilemma(Simulation):
    """Does cooperation survive on a grid, if people learn instead of imitating?

    Each choice is played against eight neighbours. Imitators keep cooperation alive in clusters
    (Nowak and May 1992). Learners compare only their own outcomes, and defecting always pays more.
    """

    problems = {"learners": GAME, "imitators": GAME}
    policy = {"learners": IBL(), "imitators": Imitate()}
    participants = 900  # on each grid: give a square number
    matching = "neighbours"

    def network(self):
        side = math.isqrt(self.participants)
        return OrthogonalMooreGrid((side, side), torus=True, random=self.random)

    def plot(self):
        figure, (curves, *grids) = plt.subplots(
            1, 3, figsize=(10, 3.2), width_ratios=(1.7, 1, 1), layout="constrained"
        )
        rates = self.history.rate("cooperate", ["trial", "problem"]).unstack()[list(self.problems)]
        rates.plot(ax=curves, xlabel="Trial", ylabel="Share of cooperate", ylim=(0, 1))
        curves.legend(frameon=False)
        for axes, label in zip(grids, self.problems, strict=True):
            cooperates = np.zeros(self.network.dimensions)
            for agent in self.agents.select(lambda agent, label=label: agent.problem == label):
                cooperates[agent.cell.coordinate] = agent.last_choice == "cooperate"
            axes.imshow(cooperates, cmap="Greys", vmin=0, vmax=1)
            axes.set(title=label.capitalize(), xlabel="Black cooperates", xticks=[], yticks=[])
        return figure
