import matplotlib.pyplot as plt

from ibl_abm import IBL, Episodic, EqualCredit, Move, Simulation, parameter

# The reward, the penalty, and the chance of being monitored.
TARGETS = {
    "A": (2, 1, 0.22),
    "B": (8, 5, 0.51),
    "C": (9, 9, 0.42),
    "D": (9, 10, 0.40),
    "E": (2, 6, 0.08),
    "F": (5, 5, 0.36),
}


class InsiderAttack(Episodic):
    """Pick one of six computers. Then, perhaps after a warning, attack it or withdraw.

    A monitored computer always warns. With `bluff` at 1, the others warn so often that attacking
    after a warning pays 0 on average, as withdrawing does.
    """

    bluff: float = parameter(1, low=0, high=1)

    options = (*TARGETS, "attack", "withdraw")
    highest_outcome = 9
    hidden = ("monitored",)
    limit = 2

    def start(self, participant):
        return {"target": "none", "warned": False, "monitored": False}

    def offer(self, participant):
        return TARGETS if participant.situation["target"] == "none" else ("attack", "withdraw")

    def move(self, situation, option, participant):
        if option in TARGETS:
            reward, penalty, watch = TARGETS[option]
            monitored = participant.rng.random() < watch
            false_warning = self.bluff * watch * penalty / ((1 - watch) * reward)
            warned = monitored or participant.rng.random() < false_warning
            return Move({"target": option, "warned": warned, "monitored": monitored})
        reward, penalty, _ = TARGETS[situation["target"]]
        paid = -penalty if situation["monitored"] else reward
        return Move(situation, outcome=paid if option == "attack" else 0, done=True)


class Warnings(Simulation):
    """Do warnings still deter an attacker when some of them are false?

    The task follows the Insider Attack Game (Cranford et al. 2018, 2021). Only the abstracts of
    those papers were checked: the two stages, the six targets' amounts and the rule for false
    warnings are from memory. The published game also changes its targets every 25 rounds, and shows
    their amounts. So this is not a replication.
    """

    problems = {"truthful": InsiderAttack(bluff=0), "sometimes false": InsiderAttack(bluff=1)}
    policy = EqualCredit(IBL())
    participants = 200
    episodes = 100

    def plot(self):
        figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
        warned = self.history.where(warned=True)
        for label in self.problems:
            axes.plot(warned.where(problem=label).rate("attack", "episode"), label=label)
        axes.set(xlabel="Round", ylabel="Share who attack after a warning", ylim=(0, 1))
        axes.legend(title="Warnings", frameon=False)
        return figure
