from ibl_abm import Simulation, preset, tpt


class TPTEstimation(Simulation):
    """The Technion Prediction Tournament's 60 estimation problems: calibrate on these."""

    problems = tpt.problems("estimation")
    human = tpt.human("estimation")
    policy = preset("ibl-inertia")
