"""Networks, matching and turnover, each beside SpeedyIBL doing the same."""

import random
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import networkx as nx
import peers

from ibl_abm import IBL, Game, Policy, PrisonersDilemma, RiskySafe, Simulation, load_scenario

GAMBLE, DILEMMA = RiskySafe(4, 0.8, 0, 3), PrisonersDilemma()
POLICY = IBL(6.71, 1.4, prior=30)
PAID = {"cooperate": {"cooperate": 1, "defect": -10}, "defect": {"cooperate": 10, "defect": -1}}
PEERS_PEOPLE = 40  # its rate does not depend on their number


@cache
def graph(people):
    return nx.watts_strogatz_graph(people, 4, 0.1, seed=1)


class Turnover(Simulation):
    def after_trial(self, trial):
        for agent in self.random.sample(list(self.agents), self.participants // 20):
            agent.renew()


class Dilemma(Game):
    options = ("cooperate", "defect")

    def pay(self, option, participant):
        return PAID[option][participant.others[0].choice]


class Conform(Policy):
    def choose(self, participant):
        share = (participant.neighbours.count("risky") + 1) / (len(participant.neighbours) + 2)
        return {"risky": share, "safe": 1 - share}


def ours(problem, people=1000, scenario=Simulation, policy=POLICY, linked=False, **settings):
    # Each run converts the graph anew, as it would if the graph were new.
    graph(people).__networkx_cache__.clear()
    network = graph(people) if linked else None
    return len(scenario(problem, policy, people, 100, network=network, rng=1, **settings).run())


def el_farol(people):
    return len(load_scenario("el-farol")(participants=people, feedback="partial", rng=1).run())


def speedy_learning(observe=False, turnover=0):
    rng, people, links = random.Random(1), range(PEERS_PEOPLE), graph(PEERS_PEOPLE).adj
    agents = [peers.speedy_agent() for _ in people]
    for _ in range(100):
        choices = [agent.choose(["risky", "safe"]) for agent in agents]
        paid = [3 if choice == "safe" else 4 * (rng.random() < 0.8) for choice in choices]
        for i, agent in enumerate(agents):
            agent.respond(paid[i])
            for other in links[i] if observe else ():
                agent.populate_at(choices[other], t=agent.t, reward=paid[other])
        for i in rng.sample(people, round(turnover * len(people))):
            agents[i] = peers.speedy_agent()
    return 100 * len(people)


def speedy_dilemma(matching):
    rng, people, links = random.Random(1), range(PEERS_PEOPLE), graph(PEERS_PEOPLE).adj
    agents, options = [peers.speedy_agent(PAID) for _ in people], list(PAID)
    for _ in range(100):
        choices, order = (
            [agent.choose(options) for agent in agents],
            rng.sample(people, len(people)),
        )
        for seat, i in enumerate(order):
            met = links[i] if matching == "neighbours" else [order[seat ^ 1]]
            agents[i].respond(sum(PAID[choices[i]][choices[other]] for other in met) / len(met))
    return 100 * len(people)


def speedy_el_farol():
    agents = [peers.speedy_agent(("go", "stay")) for _ in range(100)]
    for _ in range(100):
        choices = [agent.choose(["go", "stay"]) for agent in agents]
        evening = 10 if choices.count("go") <= 60 else -10
        for agent, choice in zip(agents, choices, strict=True):
            agent.respond(evening if choice == "go" else 0)
    return 100 * 100


observing = partial(ours, GAMBLE, linked=True, observe="neighbours")
speedy_observing = partial(speedy_learning, observe=True)

CASES = {
    "Observing four neighbours, 1,000": (observing, speedy_observing),
    "Observing four neighbours, 10,000": (partial(observing, 10_000), speedy_observing),
    "Observing four neighbours, 100,000": (partial(observing, 100_000), speedy_observing),
    "A dilemma with new partners, 1,000": (
        partial(ours, DILEMMA, matching="random"),
        partial(speedy_dilemma, "random"),
    ),
    "A dilemma against four neighbours, 1,000": (
        partial(ours, DILEMMA, linked=True, matching="neighbours"),
        partial(speedy_dilemma, "neighbours"),
    ),
    "5% turnover a trial, 1,000": (
        partial(ours, GAMBLE, scenario=Turnover),
        partial(speedy_learning, turnover=0.05),
    ),
    "5% turnover and observing four neighbours, 1,000": (
        partial(observing, scenario=Turnover),
        partial(speedy_observing, turnover=0.05),
    ),
    "One-participant El Farol, 100": (partial(el_farol, 100), speedy_el_farol),
    "One-participant El Farol, 1,000": (partial(el_farol, 1000), speedy_el_farol),
    "One-participant dilemma with new partners, 1,000": (
        partial(ours, Dilemma(), matching="random"),
        partial(speedy_dilemma, "random"),
    ),
    "One-participant dilemma against four neighbours, 1,000": (
        partial(ours, Dilemma(), linked=True, matching="neighbours"),
        partial(speedy_dilemma, "neighbours"),
    ),
    "One-participant policy that counts neighbours, 1,000": (
        partial(ours, GAMBLE, policy=Conform(), linked=True),
        speedy_learning,
    ),
}

_PEAK = """
from populations import observing
observing(100_000)
peak = int(next(x for x in open("/proc/self/status") if "VmHWM" in x).split()[1]) * 1024
print(f"{peak / 1e9:.2f} GB at the peak", end="")
"""


def peak_memory():
    """In a process of its own. The peak is read as Linux gives it."""
    return subprocess.check_output(
        [sys.executable, "-c", _PEAK], text=True, cwd=Path(__file__).parent
    )
