import matplotlib.pyplot as plt
import networkx as nx

from ibl_abm import Gambles, Simulation, preset

DEGREES = (0, 2, 8, 32)


class SocialLearning(Simulation):
    """Does a denser network cure the hot-stove effect?

    The options have the same mean, so 50% risky choices would be unbiased. People who learn alone
    avoid the gamble after a bad outcome, and nothing corrects them. Here they also remember what
    their neighbours got. There are four communities, with 0, 2, 8 or 32 neighbours each.
    """

    problems = [Gambles({"risky": [0, 20], "safe": 10})]
    policy = preset("ibl-inertia")
    participants = 4000
    observe = "neighbours"

    def network(self):
        graph = nx.empty_graph(self.participants)
        for first, degree in enumerate(DEGREES):
            ring = range(first, self.participants, len(DEGREES))
            for step in range(1, degree // 2 + 1):
                graph.add_edges_from((x, ring[i - step % len(ring)]) for i, x in enumerate(ring))
        return graph

    def plot(self):
        figure, axes = plt.subplots(figsize=(7, 4))
        trials = self.history
        for first, degree in enumerate(DEGREES, start=1):
            community = trials.where(participant=range(first, self.participants + 1, len(DEGREES)))
            axes.plot(community.r_rate("trial"), label=degree)
        axes.set(xlabel="Trial", ylabel="R-rate", ylim=(0, 1))
        axes.legend(title="Neighbours", frameon=False, loc="upper right")
        return figure
