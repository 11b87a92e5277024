from ibl_abm import Feedback, RiskySafe, Simulation, preset

GAMBLE = RiskySafe(high=10, p_high=0.5, low=0, safe=4)


class ForgonePayoffs(Simulation):
    """Does seeing what the other option would have paid make people take more risk?

    The gamble pays more on average. Those who see only their own outcome drop it after bad luck,
    and never learn what they miss. One group starts to see forgone payoffs at trial 51.
    """

    problems = {
        "own outcome": Feedback(GAMBLE, "partial"),
        "forgone too": Feedback(GAMBLE, "full"),
        "forgone from 51": Feedback(GAMBLE, {1: "partial", 51: "full"}),
    }
    policy = preset("ibl-inertia")
    participants = 500
