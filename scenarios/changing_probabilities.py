from ibl_abm import Markov, ProbabilityLearning, Schedule, Simulation, preset


class ChangingProbabilities(Simulation):
    """How fast do people follow when the better option becomes the worse, unannounced?

    In one problem that happens at trial 51. In the other it happens at random, about every 25
    trials, and at different times for each participant.
    """

    problems = {
        "reversal": Schedule(ProbabilityLearning(), {"p_left": {1: 0.8, 51: 0.2}}),
        "restless": Markov(ProbabilityLearning(), {"p_left": (0.8, 0.2)}, switch=0.04),
    }
    policy = preset("ibl-inertia")
    participants = 500
    record = ["p_left"]

    def plot(self):
        # The mean choice hides the restless problem's changes, so show who takes the better option.
        trials = self.history.assign(better=lambda t: (t.choice == "left") == (t.p_left > 0.5))
        rates = trials.to_frame().pivot_table("better", "trial", "problem")[list(self.problems)]
        axes = rates.plot(xlabel="Trial", ylabel="Share on the better option", ylim=(0, 1))
        return axes.figure
