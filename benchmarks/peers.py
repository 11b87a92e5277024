"""The peers, running the same model through their public interfaces. Each returns its decisions."""

import math
import random

import pyibl
import speedyibl

from ibl_abm import tpt

PROBLEMS = tpt.problems("estimation")


def play(make_agent, participants, trials):
    rng = random.Random(1)
    for problem in PROBLEMS[:participants]:
        agent = make_agent()
        for _ in range(trials):
            risky = problem.high if rng.random() < problem.p_high else problem.low
            agent.respond(risky if agent.choose(["risky", "safe"]) == "risky" else problem.safe)
    return participants * trials


def speedy(participants=60, trials=100):
    def make_agent():
        agent = speedyibl.Agent(default_utility=None, decay=6.71, noise=1.4)
        agent.temperature = 1.4 * math.sqrt(2)
        for option in ("risky", "safe"):
            agent.prepopulate(option, 30)
        return agent

    return play(make_agent, participants, trials)


def py_ibl(participants=30, trials=100):
    def make_agent():
        agent = pyibl.Agent(decay=6.71, noise=1.4)
        agent.populate(["risky", "safe"], 30)
        return agent

    return play(make_agent, participants, trials)
