import matplotlib.pyplot as plt
import numpy as np

from ibl_abm import IBL, Inertia, Markov, ProbabilityLearning, Simulation, Uniform, parameter

WORLD = ProbabilityLearning(p_left=0.9)


class EvolvingInertia(Simulation):
    """How much inertia survives selection, in a stable world and in a changing one?

    Every 30 trials the poorest earners of the last 15 are replaced by newcomers, who inherit the
    inertia of the best earners with a small mutation. Inertia falls in both worlds, because it
    slows learning. It falls further where the better option often switches.
    """

    replaced = parameter(0.2, low=0, high=0.5)  # the share of each world that is replaced
    mutation = parameter(0.05, low=0, high=0.5)  # the standard deviation of a change in p

    problems = {"stable": WORLD, "changing": Markov(WORLD, {"p_left": (0.9, 0.1)}, switch=0.1)}
    policy = Inertia(IBL(decay=5, noise=1.5), p=Uniform(0, 1))
    participants = 300
    trials = 600
    record = ["p"]

    def after_trial(self, trial):
        if trial % 30 or trial == self.trials:
            return
        for _, world in self.agents.groupby("problem"):
            ranked = sorted(world.shuffle(), key=lambda agent: sum(agent.outcomes[-15:]))
            count = round(self.replaced * len(ranked))
            for poor, rich in zip(ranked[:count], ranked[::-1], strict=False):
                poor.renew(policy=self.mutated(rich))

    def mutated(self, parent):
        if (p := parent.parameters.get("p")) is None:  # another policy was swapped in
            return parent.policy
        return parent.policy.replace(p=np.clip(self.rng.normal(p, self.mutation), 0, 1))

    def plot(self):
        means = (
            self.history.to_frame()
            .groupby(["trial", "problem"])["p"]
            .mean()
            .unstack()[list(self.problems)]
        )
        figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
        means.plot(ax=axes, xlabel="Trial", ylabel="Mean inertia p", ylim=(0, 1))
        axes.legend(title="World", frameon=False)
        return figure
