import matplotlib.pyplot as plt
import pandas as pd

from ibl_abm import IBL, DiscountedCredit, EqualCredit, Gridworld, Simulation, TDCredit

MAZE = Gridworld(
    [
        "a.S....",
        "...#.#.",
        ".#.#...",
        "......b",
    ],
    goals={"a": 0.3, "b": 1.0},
    limit=31,
    step_cost=0.01,
    wall_cost=0.05,
)
RULES = {"equal": EqualCredit, "discounted": DiscountedCredit, "td": TDCredit}


class NearOrFar(Simulation):
    """Which credit rule finds a far, rich goal when a near, poor one tempts?

    The poor goal is two steps from the start and pays 0.3. The rich one is seven steps away and
    pays 1. Three groups play the maze, each with one rule of Nguyen, McDonald and Gonzalez (2023).
    """

    problems = dict.fromkeys(RULES, MAZE)
    policy = {label: rule(IBL(prior=0.4)) for label, rule in RULES.items()}
    participants = 200
    episodes = 100

    def plot(self):
        trials = self.history
        ends = pd.concat(trials.where(**{end: True}).to_frame() for end in ("done", "cut_off"))
        ends["rich"] = ends.outcome == MAZE.goals["b"]
        figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
        for rule in RULES:
            axes.plot(ends[ends.problem == rule].groupby("episode")["rich"].mean(), label=rule)
        axes.set(xlabel="Episode", ylabel="Share who reach the rich goal", ylim=(0, 1.02))
        axes.legend(title="Credit rule", frameon=False)
        return figure
