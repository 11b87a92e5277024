import matplotlib.pyplot as plt

from ibl_abm import IBL, Simulation, tpt


class TPTSampling(Simulation):
    """Which option do people take for real, after sampling both for free?

    These are the tournament's estimation problems in its sampling condition. Only final choices
    are scored.
    """

    problems = tpt.sampling_problems("estimation")
    human = tpt.sampling_human("estimation")
    policy = IBL(decay=2.8, noise=0.325)  # from `ibl-abm calibrate tpt-sampling`
    participants = 100

    def plot(self):
        model = self.history.where(final=True).r_rate("problem")
        figure, axes = plt.subplots(figsize=(4.6, 4.6), layout="constrained")
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.scatter(self.human.by_problem["r_rate"].loc[model.index], model, s=22)
        axes.set(xlabel="People", ylabel="Model", title="Final R-rate, by problem")
        axes.set(xlim=(0, 1), ylim=(0, 1))
        return figure
