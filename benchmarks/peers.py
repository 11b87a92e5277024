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


def speedy_agent(options=("risky", "safe")):
    agent = speedyibl.Agent(default_utility=None, decay=6.71, noise=1.4)
    agent.temperature = 1.4 * math.sqrt(2)
    for option in options:
        agent.prepopulate(option, 30)
    return agent


def speedy(participants=60, trials=100):
    return play(speedy_agent, participants, trials)


def speedy_on(draws, participants, trials):
    """`draws` has for each option a function that gives its outcome from a random generator."""
    rng, options = random.Random(1), list(draws)
    for _ in range(participants):
        agent = speedy_agent(options)
        for _ in range(trials):
            agent.respond(draws[agent.choose(options)](rng))
    return participants * trials


def py_ibl(participants=30, trials=100):
    def make_agent():
        agent = pyibl.Agent(decay=6.71, noise=1.4)
        agent.populate(["risky", "safe"], 30)
        return agent

    return play(make_agent, participants, trials)


def py_ibl_matching(draw, participants=4, trials=100):
    """Partial matching on three attributes, whose values `draw` makes from a uniform number."""
    rng, names = random.Random(1), ["x", "y", "z"]
    for _ in range(participants):
        agent = pyibl.Agent(["option", *names], decay=0.5, noise=0.25, mismatch_penalty=5)
        agent.similarity(names, closeness)
        agent.populate([[option, 5, 5, 5] for option in "ab"], 2)
        for _ in range(trials):
            x, y, z = (draw(rng.random()) for _ in names)
            choice = agent.choose([[option, x, y, z] for option in "ab"])
            agent.respond(float((choice[0] == "a") == (x + y > 10)))
    return participants * trials


def closeness(a, b):
    return 1 - abs(a - b) / 10


def py_ibl_replay(draws=32, trials=100):
    """Each draw of the noise is an agent that lives through the one history."""
    rng, problem = random.Random(1), PROBLEMS[1]
    risky = [problem.high if rng.random() < problem.p_high else problem.low for _ in range(trials)]
    history = [rng.choice([("risky", paid), ("safe", problem.safe)]) for paid in risky]
    for _ in range(draws):
        agent = pyibl.Agent(decay=6.71, noise=1.4)
        agent.populate(["risky", "safe"], 30)
        for choice, outcome in history:
            agent.choose(["risky", "safe"])
            agent.respond(outcome, choice)
    return draws * trials
