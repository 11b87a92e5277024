from ibl_abm import ProbabilityLearning, Simulation, preset


class ProbabilityMatching(Simulation):
    """Do people always take the option that pays more often, or only about as often as it pays?

    Exactly one option pays on each trial, and both outcomes are shown. The best rule is always to
    take the left one. Relying on recent trials matches its probability instead.
    """

    problems = {f"left pays {p:.0%}": ProbabilityLearning(p_left=p) for p in (0.6, 0.75, 0.9)}
    policy = preset("ibl-inertia")
    feedback = "full"
    participants = 200
