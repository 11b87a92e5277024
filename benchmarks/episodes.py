"""Mazes and minds, each beside SpeedyIBL on the same task.

Run this file to compare the two packages' learning curves in the maze.
"""

import math
import random
import time
from functools import partial

import numpy as np
import speedyibl

from ibl_abm import IBL, DecisionMaker, EqualCredit, Gridworld, Minds, Simulation

LAYOUT = [
    "...........",
    ".##...#..a.",
    "......#....",
    "..#...#.##.",
    "..#........",
    "..#..S..#..",
    "........#..",
    ".###.#..#..",
    ".....#.....",
    ".b...#..##.",
    "...........",
]
GOALS, LIMIT, EPISODES = {"a": 0.3, "b": 1.0}, 31, 100
WAYS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
POLICY, SIDE = IBL(prior=0.4), 20


def maze_trials(people):
    problem = Gridworld(LAYOUT, GOALS, LIMIT, step_cost=0.01, wall_cost=0.05)
    return Simulation(problem, EqualCredit(POLICY), people, episodes=EPISODES, rng=1).run()


def speedy_agent():
    agent = speedyibl.Agent(default_utility=0.4, decay=0.5, noise=0.25)
    agent.temperature = 0.25 * math.sqrt(2)
    return agent


def speedy_episodes():
    """Yield the return and the steps of each episode of one participant."""
    agent = speedy_agent()
    for _ in range(EPISODES):
        cell, steps, mark = (5, 5), [], "."
        while len(steps) < LIMIT and mark not in GOALS:
            option = agent.choose([(cell, way) for way in WAYS])
            row, column = cell[0] + WAYS[option[1]][0], cell[1] + WAYS[option[1]][1]
            mark = LAYOUT[row][column] if 0 <= row < 11 and 0 <= column < 11 else "#"
            cell, paid = (cell, -0.05) if mark == "#" else ((row, column), GOALS.get(mark, -0.01))
            agent.respond(paid)
            steps.append((*option, paid, agent.t))
        if mark in GOALS:
            agent.equal_delay_feedback(paid, steps)
        yield sum(step[2] for step in steps), len(steps)


def speedy_maze():
    return sum(steps for _ in range(3) for _, steps in speedy_episodes())


def foragers(count=2000, steps=100):
    """Only the minds' own time counts, so this returns the decisions and the seconds."""
    minds, rng = Minds(POLICY, count, rng=1), np.random.default_rng(1)
    x, y, seconds = rng.integers(SIDE, size=count), rng.integers(SIDE, size=count), 0
    for _ in range(steps):
        cells, start = x * SIDE + y, time.perf_counter()
        ways = minds.choose(list(WAYS), {"cell": cells})
        seconds += time.perf_counter() - start
        x = (x + (ways == "right") - (ways == "left")) % SIDE
        y = (y + (ways == "up") - (ways == "down")) % SIDE
        food, start = rng.random(count) < x / SIDE, time.perf_counter()
        minds.observe(food)
        seconds += time.perf_counter() - start
    return count * steps, seconds


def speedy_foragers(count=60, steps=100):
    rng, seconds = random.Random(1), 0
    people = [[speedy_agent(), rng.randrange(SIDE), rng.randrange(SIDE)] for _ in range(count)]
    for _ in range(steps):
        for person in people:
            agent, x, y = person
            options, start = [(x * SIDE + y, way) for way in WAYS], time.perf_counter()
            way = agent.choose(options)[1]
            seconds += time.perf_counter() - start
            person[1:] = x, y = (x + WAYS[way][1]) % SIDE, (y - WAYS[way][0]) % SIDE
            food, start = float(rng.random() < x / SIDE), time.perf_counter()
            agent.respond(food)
            seconds += time.perf_counter() - start
    return count * steps, seconds


def in_states(states, visits):
    mind, rng = DecisionMaker(POLICY, rng=1), random.Random(1)
    for state in rng.sample(list(range(states)) * visits, states * visits):
        mind.choose(["a", "b", "c", "d"], {"state": state})
        mind.observe(rng.randrange(2))
    return states * visits


def speedy_in_states(states, visits):
    agent, rng = speedy_agent(), random.Random(1)
    for state in rng.sample(list(range(states)) * visits, states * visits):
        agent.choose([(state, option) for option in "abcd"])
        agent.respond(rng.randrange(2))
    return states * visits


def with_new_options(make, respond):
    mind = make()
    for first in range(0, 20_000, 4):
        mind.choose([first, first + 1, first + 2, first + 3])
        getattr(mind, respond)(first % 3)
    return 5000


def speedy_with_new_options():
    return with_new_options(speedy_agent, "respond")


def minds_in_states(states, visits=10, count=200):
    minds, rng = Minds(POLICY, count, rng=1), np.random.default_rng(1)
    for turn in range(states * visits):
        minds.choose(["a", "b", "c", "d"], {"state": (np.arange(count) * 7 + turn) % states})
        minds.observe(rng.random(count) < 0.5)
    return states * visits * count


def cost_by_states():
    found = []
    for name, job in (
        ("DecisionMaker", partial(in_states, visits=10)),
        ("200 minds", minds_in_states),
    ):
        costs = []
        for states in (100, 100, 10_000):  # the first loads the compiled code
            start = time.perf_counter()
            costs.append(1e6 / job(states) * (time.perf_counter() - start))
        found.append(f"{name} {costs[1]:.2f} and {costs[2]:.2f} microseconds")
    return "; ".join(found)


CASES = {
    "A maze, 100 episodes, 1,000": (lambda: len(maze_trials(1000)), speedy_maze),
    "A maze, 100 episodes, 100": (lambda: len(maze_trials(100)), speedy_maze),
    "`Minds`, 2,000 foragers": (foragers, speedy_foragers),
    "`DecisionMaker`, 1,000 states": (
        partial(in_states, 1000, 10),
        partial(speedy_in_states, 1000, 10),
    ),
    "`DecisionMaker`, options that never repeat": (
        partial(with_new_options, partial(DecisionMaker, POLICY, rng=1), "observe"),
        speedy_with_new_options,
    ),
}

if __name__ == "__main__":
    theirs = np.array([[paid for paid, _ in speedy_episodes()] for _ in range(500)])
    ours = maze_trials(5000).mean_return("episode").to_numpy()
    print("| Episodes | Return | SpeedyIBL's | Its standard error |\n|---|--:|--:|--:|")
    for first in range(0, EPISODES, 10):
        own, other = ours[first : first + 10].mean(), theirs[:, first : first + 10].mean(axis=1)
        error = other.std(ddof=1) / math.sqrt(len(other))
        print(f"| {first + 1} to {first + 10} | {own:.3f} | {other.mean():.3f} | {error:.3f} |")
