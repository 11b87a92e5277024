from ibl_abm import IBL, Inertia, RiskySafe, Simulation, parameter


class EarlyOrLateWarning(Simulation):
    """Does a warning work better before people have had good experience of the risk?

    After Barron et al. (2008): the risky option pays a little more, but has a rare, large loss.
    The amounts are this project's choice, and so is modelling a warning as one instance of that
    loss, put into memory. The low decay lets many good outcomes outweigh it.
    """

    loss = parameter(-2000, high=0)
    late: int = parameter(51, low=1)  # the trial that the late warning comes before

    policy = Inertia(IBL(decay=0.5, noise=0.25), p=0.62)
    participants = 500

    def problems(self):
        gamble = RiskySafe(high=13, p_high=0.999, low=self.loss, safe=10)
        return {"early warning": gamble, "late warning": gamble}

    def before_trial(self, trial):
        if trial == 1:
            self.remember("risky", self.loss, problem="early warning")
        if trial == self.late:
            self.remember("risky", self.loss, problem="late warning")
