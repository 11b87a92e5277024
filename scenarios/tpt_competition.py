from ibl_abm import Simulation, preset, tpt


class TPTCompetition(Simulation):
    """The tournament's 60 competition problems: score a finished model on these."""

    problems = tpt.problems("competition")
    human = tpt.human("competition")
    policy = preset("ibl-inertia")
