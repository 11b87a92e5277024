from ibl_abm import IBL, PrisonersDilemma, Simulation, TitForTat


class AgainstTitForTat(Simulation):
    """Does IBL learn to cooperate with a partner who returns whatever it gets?

    Defecting pays on the trial itself, and the revenge comes on the next, whatever IBL chooses.
    So it learns to defect, unless the partner's payoff counts too: try --set other_weight=1.
    """

    problems = [PrisonersDilemma()]
    policy = IBL(decay=5, noise=1.5)
    participants = 400  # in pairs

    def __init__(self, **settings):
        super().__init__(**settings)
        self.policy = [self.policy, TitForTat()]  # dealt in turn: one for each seat

    def plot(self):
        names = {1: "learner", 2: "tit for tat"}
        return self.history.assign(player=lambda trials: trials.seat.map(names)).plot("player")
