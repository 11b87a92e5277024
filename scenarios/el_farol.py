import matplotlib.pyplot as plt

from ibl_abm import IBL, Game, Inertia, Simulation, parameter


class Bar(Game):
    """Going pays 10 if the bar is not crowded, and -10 if it is. Staying at home pays 0."""

    players: int = 100
    capacity: float = parameter(0.6, low=0, high=1)  # the share of the town that the bar holds

    options = ("go", "stay")

    def pay(self, option, participant):
        if option == "stay":
            return 0
        return 10 if participant.others.count("go") + 1 <= self.capacity * self.players else -10


class ElFarol(Simulation):
    """Can 100 people fill a bar that holds 60, without talking to each other?

    Each decides alone whether to go, and hears afterwards how the evening was (Arthur 1994).
    Attendance settles near the capacity, although nobody aims at that number.
    """

    policy = Inertia(IBL(), p=0.8)
    participants = 100
    feedback = "full"

    def problems(self):
        return [Bar(players=self.participants)]

    def plot(self):
        figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
        axes.plot(self.history.rate("go", "trial"), label="Attendance")
        axes.axhline(self.problems[0].capacity, color="0.2", linestyle="--", label="Capacity")
        axes.set(xlabel="Trial", ylabel="Share of people at the bar", ylim=(0, 1))
        axes.legend(frameon=False)
        return figure
