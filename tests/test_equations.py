"""The tuned kernels give what the plain statement of the equations gives."""

import numpy as np
import pytest

from ibl_abm import IBL, Gambles, Simulation, load_scenario
from ibl_abm.memory import equations

TASK = Gambles({"wide": [-3, 0, 1, 8], "risky": {4: 0.8, 0: 0.2}, "safe": 3})


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    ("decay", "noise", "temperature"),
    [(0.5, 0.25, None), (5, 1.5, None), (0, 0.1, 3), (10, 9, 0.2)],
)
def test_the_kernels_follow_the_equations(decay, noise, temperature, noisy):
    policy = IBL(decay, noise, 12, temperature)
    simulation = Simulation([TASK], policy, participants=300, trials=40, rng=3)
    for _ in range(39):
        simulation.step()
    people = list(simulation.agents)[::60]
    memories = [person.memory.to_frame() for person in people]
    simulation.step()
    for person, memory in zip(people, memories, strict=True):
        explained = person.explain(noise=noisy)
        table = explained.instances.merge(memory, on=["option", "outcome"])
        assert len(table) == len(memory)
        for option, own in table.groupby("option"):
            strengths = np.array([equations.strength(seen, 40, decay) for seen in own["times"]])
            active = equations.activations(strengths, 0, 0, 0)
            assert np.allclose(own["activation"], active) != noisy
            chances = equations.retrieval_probabilities(
                own["activation"].to_numpy(), temperature or noise * 2**0.5
            )
            assert own["retrieval_probability"].to_numpy() == pytest.approx(chances)
            value = equations.blended_value(chances, own["outcome"].to_numpy())
            assert explained.blended_values[option] == pytest.approx(value, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("name", ["habit", "phishing", "evolving-inertia", "gridworld", "warning"])
def test_an_activation_can_be_worked_out_from_its_explanation(name):
    sim, checked = load_scenario(name)(participants=5, trials=45, rng=2), 0
    while sim.running:
        sim.step()
        for agent in list(sim.agents)[::4]:
            if not agent.choices:
                continue
            why, own_trial = agent.explain(), len(agent.choices)
            table = why.instances.dropna(subset="times_seen")
            decay = why.policy.parameters["decay"]
            base = [np.log(sum((own_trial - t) ** -decay for t in x)) for x in table["times_seen"]]
            terms = base + table["noise_term"] + table.filter(like="mismatch_").sum(axis=1)
            assert table["activation"].tolist() == pytest.approx(terms.tolist())
            assert name == "gridworld" or len(table) == len(why.instances)
            assert all(x == (0,) for x in table.query("is_prior")["times_seen"])
            assert why.policy.parameters == agent.parameters
            checked += len(table)
    assert checked > 200
