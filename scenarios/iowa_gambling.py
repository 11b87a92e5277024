from ibl_abm import Gambles, Simulation, preset

# The net amounts of ten cards from each deck (after Bechara et al. 1994), drawn with replacement.
DECKS = {
    "A": [100] * 5 + [-50, -100, -150, -200, -250],
    "B": [100] * 9 + [-1150],
    "C": [50] * 5 + [0] * 5,
    "D": [50] * 9 + [-200],
}


class IowaGambling(Simulation):
    """Do people learn to leave the decks that pay well now and lose in the long run?

    Decks A and B lose 25 a card on average, and C and D gain 25. B and D seldom lose, which makes
    B, a bad deck, a favourite. The cards pay up to 100, and the prior rises to suit.
    """

    problems = [Gambles(DECKS)]
    policy = preset("ibl-inertia")
    participants = 500
