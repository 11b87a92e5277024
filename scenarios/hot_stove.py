from ibl_abm import Feedback, Gambles, Simulation, preset

EVEN = Gambles({"risky": [0, 20], "safe": 10})


class HotStove(Simulation):
    """Does learning alone make people avoid risk?

    The options have the same mean. A bad outcome puts people off the gamble, and then nothing
    corrects their view of it (Denrell and March 2001). A control group sees both outcomes.
    """

    problems = {"own outcome": EVEN, "control": Feedback(EVEN, "full")}
    policy = preset("ibl-inertia")
    participants = 500
