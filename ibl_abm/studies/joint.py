"""Fitting one set of values to single choices, average rates and their trend, all at once.

The loss is log-loss + 1.5 (MSD(R) + MSD(A)) + 6 MSE(A). The weights make a gain in each about as
dear as the others. It is minimised by Gauss-Newton steps, for policies whose likelihood is smooth.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ibl_abm.core.arrays import Floats
from ibl_abm.core.random import child_seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.inference.likelihood.replay import LAPSE, Likelihood
from ibl_abm.simulation.model import Simulation

_MSD_WEIGHT, _MSE_WEIGHT = 1.5, 6.0
_LIKELIHOOD_STEPS, _JOINT_STEPS = 6, 4
_PEOPLE_FOR_SLOPES, _PEOPLE_FOR_LEVELS = 100, 400


@dataclass
class JointFit:
    """Fits some parameters of a policy to people's trials on some problems."""

    policy: Policy
    free: Sequence[str]
    problems: Mapping[int, Problem]
    people: Trials
    seed: int

    def run(self) -> Policy:
        """Start from the policy's values, fit the likelihood alone, and then the whole loss."""
        self._likelihood = Likelihood.of(self.people, None, self.seed, 1, 1, LAPSE)
        self._human = self._summary(self.people)
        values = np.array([self.policy.parameters[name] for name in self.free])
        low, high = np.array(
            [(x.low, x.high) for x in map(self.policy.ranges.get, self.free) if x]
        ).T
        for step in range(_LIKELIHOOD_STEPS + _JOINT_STEPS):
            inwards = np.where(values < (low + high) / 2, 1, -1)
            curvature, slope = self._of_log_loss(values, 1e-4 * inwards)
            if step >= _LIKELIHOOD_STEPS:
                # Long enough to stand out from the simulation's noise.
                sizes = np.minimum(0.07 / np.sqrt(np.diag(curvature) + 1e-12), 0.4 * values + 0.02)
                more, further = self._of_rates(values, sizes * inwards, child_seed(self.seed, step))
                curvature, slope = curvature + more, slope + further
            root = np.linalg.cholesky(curvature + np.diag(0.005 * np.diag(curvature) + 1e-9))
            trusted = (
                np.maximum(low - values, -0.6 * values - 1e-9),
                np.minimum(high - values, 1.5 * values + 0.05),
            )
            move = lsq_linear(root.T, -np.linalg.solve(root, slope), trusted).x
            values = (values + move).clip(low, high)
        return self._at(values)

    def _at(self, values: Floats) -> Policy:
        return self.policy.replace(**dict(zip(self.free, values, strict=True)))

    def _of_log_loss(self, values: Floats, steps: Floats) -> tuple[Floats, Floats]:
        policies = [self._at(point) for point in (values, *(values + np.diag(steps)))]
        which = np.arange(len(policies))[:, None].repeat(len(self._likelihood.data.ids), axis=1)
        chances = self._likelihood.chances(policies, which).of_choice[1:]
        logs = np.log(chances).swapaxes(0, 1).reshape(len(policies), -1)
        scores = (logs[1:] - logs[0]) / steps[:, None]
        return scores @ scores.T / scores.shape[1], -scores.mean(axis=1)

    def _of_rates(self, values: Floats, steps: Floats, seed: int) -> tuple[Floats, Floats]:
        def gaps(point: Floats, people: int, own_seed: int) -> Floats:
            trials = Simulation(self.problems, self._at(point), people, rng=own_seed).run()
            return self._summary(trials) - self._human

        base, *moved = (
            gaps(x, _PEOPLE_FOR_SLOPES, seed) for x in (values, *(values + np.diag(steps)))
        )
        slopes = (np.array(moved) - base) / steps[:, None]
        return 2 * slopes @ slopes.T, 2 * slopes @ gaps(values, _PEOPLE_FOR_LEVELS, seed + 1)

    @staticmethod
    def _summary(trials: Trials) -> Floats:
        """Return rates, each scaled so that the squared gaps add up to their part of the loss."""
        parts = [trials.r_rate("problem"), trials.a_rate("problem"), trials.a_rate("trial")]
        weights = (_MSD_WEIGHT, _MSD_WEIGHT, _MSE_WEIGHT)
        return np.concatenate(
            [x * np.sqrt(w / len(x)) for x, w in zip(parts, weights, strict=True)]
        )
