import random
import threading

import numpy as np
import pytest
from scipy import stats
from test_extending import (
    BatchJackpot,
    CloseCallInertia,
    Delta,
    Jackpot,
    SmallCloseCall,
    Stubborn,
    Well,
)

from ibl_abm import IBL, Policy, check_policy, check_problem, load_scenario, parameter
from ibl_abm.policies.presets import PRESETS
from ibl_abm.simulation.loading import scenario_names


class OwnDraws(Policy):
    def probabilities(self, batch):
        return batch.best([batch.normal(), batch.draw(stats.gumbel_r())])


SOUND = [Stubborn(), Delta(), OwnDraws(), CloseCallInertia(IBL()), SmallCloseCall(IBL())]


@pytest.mark.parametrize("policy", [*(item.policy for item in PRESETS.values()), *SOUND], ids=repr)
def test_sound_policies_pass(policy):
    assert check_policy(policy) is None


@pytest.mark.parametrize("problem", [Jackpot(), BatchJackpot(), Well()], ids=repr)
def test_sound_problems_pass(problem):
    assert check_problem(problem) is None


@pytest.mark.parametrize("name", scenario_names())
def test_the_shipped_problems_pass(name):
    problems = load_scenario(name)().problems
    assert check_problem(next(iter(getattr(problems, "values", lambda: problems)()))) is None


class GlobalDraws(Policy):
    def choose(self, participant):
        return random.choice(participant.options)


class SharedList(Policy):
    seen = []

    def choose(self, participant):
        self.seen.append(participant.last_outcome)
        return "safe"


class NoAxis(IBL):
    def probabilities(self, batch):
        values = self.blended_values(batch)
        return batch.softmax(values / np.ptp(values + np.array([[1], [0]])))


class DividesByZero(Policy):
    scale: float = parameter(1, low=0, high=5)

    def choose(self, participant):
        return "risky" if 1 / self.scale > 1 else "safe"


class Branches(Policy):
    level: float = parameter(0.2, low=0, high=1)

    def probabilities(self, batch):
        return [1, 0] if self.level > 0.5 else [0, 1]


class Locked(Stubborn):
    lock = threading.Lock()
    held: object = lock


class Boastful(Jackpot):
    highest_outcome = 5


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (GlobalDraws(), "GlobalDraws gives different results with one seed. Draw from"),
        (SharedList(), "changes a list or dict of its own"),
        (NoAxis(), "depend on who else is in the batch"),
        (DividesByZero(), "This was with scale=0"),
        (Branches(), "np.where, not `if`"),
        (Locked(), "cannot be sent to other cores"),
        (Boastful(), "paid 20, above its highest_outcome"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mistake_is_named(rule, message):
    with pytest.raises((ValueError, ZeroDivisionError), match=message):
        (check_policy if isinstance(rule, Policy) else check_problem)(rule)
