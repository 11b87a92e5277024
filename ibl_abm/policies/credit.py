"""Credit rules: how the end of an episode changes what is remembered of the steps before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.core.stacking import part_of
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.past import describe
from ibl_abm.engine.payoffs import MAX_OUTCOME
from ibl_abm.engine.policy import Wrapper, uses_memory
from ibl_abm.memory import IndexedMemory
from ibl_abm.policies.ibl import IBL


@dataclass(frozen=True)
class Episode:
    """The episodes that some participants have just brought to an end, all of one length.

    Attributes:
        outcomes: What each step paid, by step (first axis) and participant (last axis).
        steps_left: The number of steps after each step, as a column. It is 0 for the last step.
    """

    outcomes: Floats
    steps_left: Array

    @property
    def last_outcome(self) -> Floats:
        """What the last step paid, by participant."""
        last: Floats = self.outcomes[-1]
        return last


class Credit(Wrapper):
    """The base class of rules that replace an episode's outcomes in memory, once it has ended.

    To write a rule, make a subclass with a method `credit`. Each step is stored at once, with its
    own outcome. When an episode reaches an end, `credit` gives the outcomes that replace those. An
    episode that is cut off at its limit keeps its outcomes. Instances always keep their times.

    Attributes:
        base: The policy that chooses. It must use instance memory, as `IBL` does.

    Raises:
        InputError: If `base` uses no instance memory or has a credit rule of its own. During a run,
            if the problem has no episodes.

    Examples:
        >>> import numpy as np
        >>> from ibl_abm import IBL, Credit, Gridworld, Simulation
        >>> class LastThree(Credit):
        ...     def credit(self, episode):
        ...         return np.where(episode.steps_left < 3, episode.last_outcome, episode.outcomes)
        >>> corridor = Gridworld(["S..a"], goals={"a": 1}, limit=20)
        >>> trials = Simulation(corridor, LastThree(IBL(prior=0.4)), episodes=30, rng=1).run()
        >>> trials.where(episode=30).mean_steps() < trials.where(episode=1).mean_steps()
        True
    """

    # A rule that reads only the last outcome may get episodes of all lengths at once, which is
    # faster. Subclasses do not inherit that.
    _takes_any_lengths = False

    def credit(self, episode: Episode) -> ArrayLike:
        """Compute the outcomes that memory is to hold for episodes that have reached an end.

        Args:
            episode: The outcomes of the episodes. The rule's parameters are by participant too.

        Returns:
            The outcomes by step and participant, or anything that broadcasts to that shape.

        Raises:
            InputError: If a subclass does not override this method.
        """
        raise InputError("it has no rule. Write a method `credit(self, episode)`.")

    def probabilities(self, batch: Batch) -> ArrayLike:
        if not batch.cohort.history.has_episodes:
            raise InputError(
                "a credit rule needs episodes, and here there are none. Use an Episodic problem, "
                "such as Gridworld, or trials with the columns episode and done."
            )
        return self.base.probabilities(batch)

    def revise(self, batch: Batch) -> None:
        history, trial = batch.cohort.history, batch.run_trial
        steps, ended = (
            history.steps[trial],
            history.steps[trial].done[batch.cohort.index].nonzero()[0],
        )
        if not len(ended):
            return
        lengths = steps.step.take(batch.cohort.rows.take(ended))
        if vars(type(self)).get("_takes_any_lengths"):
            return self._give_credit(batch, ended, lengths)
        for length in set(lengths.tolist()):
            self._give_credit(batch, ended[lengths == length], lengths[lengths == length])

    def _give_credit(self, batch: Batch, ended: Array, lengths: Array) -> None:
        history, trial, rows = batch.cohort.history, batch.run_trial, batch.cohort.rows.take(ended)
        left = np.arange(max(lengths.tolist()) - 1, -1, -1)[:, None]
        paid, counts = history.shown[trial - len(left) : trial].take(rows, axis=1), left < lengths
        given = (part_of(self, ended) if self._is_stacked else self).credit(Episode(paid, left))
        outcomes = np.empty(paid.shape)
        try:
            outcomes[:] = np.inf if given is None else given
        except TypeError, ValueError:
            outcomes[:] = np.inf
        step, i = counts.nonzero()
        if np.count_nonzero(abs(outcomes := outcomes[counts]) > MAX_OUTCOME):
            raise InputError(
                f"credit returned {describe(given)}. Return finite numbers in the shape of "
                f"episode.outcomes, {paid.shape}."
            )
        self._rewrite(batch, step + (trial + 1 - len(left)), ended.take(i), outcomes)

    @cached_property
    def _is_stacked(self) -> bool:
        return any(isinstance(value, np.ndarray) for value in self.parameters.values())

    def _rewrite(
        self, batch: Batch, times: Array, i: Array, outcomes: Floats, all_times: bool = False
    ) -> None:
        """Change the outcomes of some choices of the batch's i-th rows."""
        own, shared = batch.cohort.memory, batch.cohort.history.memory
        assert isinstance(shared, IndexedMemory)
        rows = i if own else batch.cohort.rows.take(i)
        (own or shared).rewrite(times, rows, outcomes, all_times)

    def _check(self) -> None:
        super()._check()
        place, parts = f"{type(self).__name__}: base", list(self.base.parts())
        if not uses_memory(self.base):
            raise InputError(f"{place} is {self.base}, which has no instance memory. Give an IBL.")
        if any(isinstance(part, Credit) for part in parts):
            raise InputError(f"{place} has a credit rule already. Use only one.")
        if any(getattr(part, "other_weight", None) is not None for part in parts):
            raise InputError(f"{place} has other_weight, whose outcomes get no credit. Unset it.")


class EqualCredit(Credit):
    """When an episode reaches an end, every step of it gets the last outcome.

    The rule is from Nguyen, McDonald and Gonzalez (2023).

    Attributes:
        base: The policy that chooses, such as `IBL(prior=0.4)`.
    """

    _linear = _takes_any_lengths = True

    def credit(self, episode: Episode) -> Floats:
        return episode.last_outcome


class DiscountedCredit(Credit):
    """When an episode reaches an end, each step gets the last outcome times discount^(steps left).

    The rule is from Nguyen, McDonald and Gonzalez (2023). They leave a step into a wall with its
    cost, whereas here all steps are treated alike.

    Attributes:
        base: The policy that chooses, such as `IBL(prior=0.4)`.
        discount: The share of its credit that a step passes on to the step before.
    """

    _linear = _takes_any_lengths = True

    discount: float = parameter(0.99, low=0, high=1)

    def credit(self, episode: Episode) -> Floats:
        credited: Floats = episode.last_outcome * self.discount**episode.steps_left
        return credited


class TDCredit(Credit):
    """Temporal-difference credit: after each step, move its value towards the best next value.

    With V the chosen option's blended value, the step's outcome becomes V + rate * (outcome +
    discount * best next value - V). Every earlier instance of that option in that situation gets
    this outcome too. The next values are blended once the step is stored, with new noise. At an end
    they are 0. The rule is from Nguyen, McDonald and Gonzalez (2023).

    Attributes:
        base: The policy that chooses. It must be an `IBL`, or be built on one.
        rate: How far the value moves, from 0 to 1.
        discount: How much the next value counts, from 0 to 1.

    Raises:
        InputError: If `base` has no `IBL`, or that `IBL` has a utility function.
    """

    _linear = True
    looks_ahead = True

    rate: float = parameter(0.5, low=0, high=1)
    discount: float = parameter(0.99, low=0, high=1)

    def revise(self, batch: Batch) -> None:
        cohort, trial = batch.cohort, batch.run_trial
        history, done = cohort.history, cohort.history.steps[trial].done[cohort.index]
        value = batch.of(history.choices[trial - 1, cohort.index], self._ibl.blended_values(batch))
        best = np.zeros(batch.size)
        if not done.all():
            ahead = Batch(cohort, trial + 1)
            ahead.looks_ahead = True
            values = self._ibl.blended_values(ahead)
            best = (values if ahead.open is None else np.where(ahead.open, values, -np.inf)).max(0)
            best[done] = 0
        error = history.shown[trial - 1, cohort.index] + self.discount * best - value
        times = np.full(batch.size, trial)
        self._rewrite(
            batch, times, np.arange(batch.size), value + self.rate * error, all_times=True
        )

    @cached_property
    def _ibl(self) -> IBL:
        return next(part for part in self.base.parts() if isinstance(part, IBL))

    def _check(self) -> None:
        super()._check()
        if not any(isinstance(part, IBL) for part in self.base.parts()):
            raise InputError(
                f"TDCredit: base is {self.base}. Give an IBL, or a policy built on one."
            )
        if self._ibl.has_utility:
            raise InputError(
                "TDCredit stores blended values as outcomes, so a utility would be applied twice. "
                "Leave sensitivity and loss_aversion unset."
            )
