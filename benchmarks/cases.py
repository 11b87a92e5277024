"""What is timed. Each case builds and runs a simulation, and returns the number of decisions."""

from functools import partial

import peers

from ibl_abm import IBL, Simulation, preset, tpt

TPT = tpt.problems("estimation")
INERTIA = preset("ibl-inertia")


def simulate(problems, policy, participants, trials=100, **settings):
    return len(Simulation(problems, policy, participants, trials, rng=1, **settings).run())


def on_tpt(policy, participants=200, **settings):
    return partial(simulate, TPT, policy, participants, **settings)


# name: (ours, the peer)
CASES = {
    "IBL, 12,000 TPT participants": (on_tpt(IBL(6.71, 1.4)), peers.speedy),
    "IBL-Inertia, 12,000": (on_tpt(INERTIA), peers.speedy),
    "IBL-Inertia, 120,000": (on_tpt(INERTIA, 2000), peers.speedy),
    "IBL-Inertia, 1,200": (on_tpt(INERTIA, 20), peers.speedy),
    "IBL-Inertia, 20 on one problem": (partial(simulate, TPT[1:2], INERTIA, 20), peers.speedy),
}

COMMANDS = [
    "--help",
    "run habit --seed 1",
    "calibrate --seed 1",
    "reproduce --seed 1",
    "reproduce --seed 1 --optimizer genetic",
]
