"""Every policy on every kind of problem, with 12,000 participants."""

from scipy import stats

import ibl_abm as ibl
from ibl_abm import preset, tpt
from ibl_abm.policies.presets import PRESETS

POLICIES = {name: preset(name) for name in PRESETS} | {
    "Softmax": ibl.Softmax(preset("ibl")),
    "Lapse": ibl.Lapse(preset("ibl-inertia")),
    "IBL with utility": preset("ibl").replace(loss_aversion=2, sensitivity=0.8),
    "IBL with traits": ibl.IBL(ibl.Uniform(1, 10), ibl.Uniform(0.5, 2)),
}
LEARNING = ibl.ProbabilityLearning()

# name: (problems, feedback)
PROBLEMS = {
    "TPT": (tpt.problems("estimation"), "partial"),
    "TPT, full": (tpt.problems("estimation"), "full"),
    "Iowa": (ibl.load_scenario("iowa-gambling").problems, "partial"),
    "Schedule": ([ibl.Schedule(LEARNING, {"p_left": {51: 0.2}})], "partial"),
    "Markov": ([ibl.Markov(LEARNING, {"p_left": (0.8, 0.2)})], "partial"),
    "Dilemma": ([ibl.PrisonersDilemma()], "partial"),
    "Market": ([ibl.MarketEntry()], "full"),
    "Sampling": (tpt.sampling_problems("estimation"), "partial"),
    "Continuous": ([ibl.Gambles({"risky": stats.norm(3, 2), "safe": stats.norm(3, 1)})], "partial"),
}


def cell(policy, problems, feedback):
    people = 12_000 // len(problems)
    return len(ibl.Simulation(problems, policy, people, feedback=feedback, rng=1).run())
