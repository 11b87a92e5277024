"""A value that is set by name takes effect, or is refused."""

import pytest
from helpers import GAMBLE

from ibl_abm import IBL, Inertia, InputError, Participant, Simulation, parameter
from ibl_abm.simulation.recipe import Recipe


class Plain(Simulation):
    problems = [GAMBLE]
    policy = IBL(5, 1.5)


class Wraps(Plain):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.policy = Inertia(self.policy, p=0.6)


class Replaces(Plain):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.policy = IBL(3, 1)


class Forgets(Plain):
    def __init__(self, **settings):
        super().__init__()


class Individual(Participant):
    def __init__(self, model):
        super().__init__(model)
        self.policy = self.policy.replace(decay=self.unique_id / 10)


class Builds(Plain):
    decay = parameter(2)
    safe = parameter(3)

    def policy(self):
        return IBL(2 * self.decay, 1)


def policy_of(scenario, **settings):
    return Recipe(scenario, settings).build(1).agents[4].policy


def test_values_reach_what_the_scenario_makes_and_only_once():
    assert policy_of(Wraps, decay=1, p=0) == Inertia(IBL(1, 1.5), p=0)
    assert policy_of(Wraps, policy=IBL(), noise=2) == Inertia(IBL(0.5, 2), p=0.6)
    assert policy_of(Replaces, noise=2) == IBL(3, 2)
    assert policy_of(Plain, participant_class=Individual, policy="ibl", noise=2) == IBL(0.5, 2)
    assert policy_of(Builds, decay=1) == IBL(2, 1)
    assert policy_of(Builds, **{"scenario.safe": 1, "policy.decay": 7}) == IBL(7, 1)


def test_a_prior_reaches_a_policy_that_has_its_own():
    assert Recipe(Plain, {"policy": IBL(prior=30), "prior": 5}).build(1).prior_in_use == 5


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        (Replaces, {"policy": IBL()}, "Replaces ignores the policy"),
        (Forgets, {}, "Forgets ignores the rng"),
        (Builds, {"safe": 1}, "Name it 'problem.safe' or 'scenario.safe'"),
        (Builds, {"policy": "ibl", "decay": 1}, "Name it 'policy.decay' or 'scenario.decay'"),
    ],
)
def test_what_would_be_ignored_is_refused(scenario, settings, message):
    with pytest.raises(InputError, match=message):
        Recipe(scenario, settings).build(1)
