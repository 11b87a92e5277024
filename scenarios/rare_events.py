from ibl_abm import RiskySafe, Simulation, preset


class RareEvents(Simulation):
    """Do people who learn from experience give rare events too little weight?

    The rare gain makes its gamble the better option, and the rare loss makes its gamble the worse.
    Both outcomes are shown, so nothing is hidden. Yet most recent trials hold no rare event.
    """

    problems = {
        "rare gain: 32 with .1, or 3": RiskySafe(high=32, p_high=0.1, low=0, safe=3),
        "rare loss: -32 with .1, or -3": RiskySafe(high=0, p_high=0.9, low=-32, safe=-3),
    }
    policy = preset("ibl-inertia")
    feedback = "full"
    participants = 500
