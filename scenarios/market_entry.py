from ibl_abm import ISAW, MarketEntry, Simulation, Uniform


class Markets(Simulation):
    """Do four players, who cannot talk, learn how many of them a market can hold?

    Entering pays 10 - k for each entrant, give or take a gamble, so there is room for about 10 / k.
    The traits are I-SAW's for this game (Erev, Ert and Roth 2010), as recalled and not checked.
    """

    problems = {f"k = {k}": MarketEntry(k=k) for k in (2, 3, 4, 7)}
    policy = ISAW(
        weight=Uniform(0, 0.8),
        recency=Uniform(0, 0.2),
        p=Uniform(0, 0.6),
        sample=Uniform(1, 3),
        p_first=0.66,
    )
    feedback = "full"
    participants = 400  # in groups of four
    trials = 50
