"""`DecisionMaker`: one participant whose trials are run by the user's own code."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Seed, TakesRng, settle_seed
from ibl_abm.engine.experience import Experience
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.history import History, Option
from ibl_abm.engine.payoffs import MAX_OUTCOME, OUTCOME
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.engine.scene import Scene, gathered
from ibl_abm.simulation.driver import Driver

Situation = Mapping[str, Any]


class Mind(Experience):
    """One of the people in a `Minds`, with a memory, a policy and a past of its own."""

    def __init__(self, driver: Driver, row: int) -> None:
        self._driver, self._history, self._row = driver, driver.history, row

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of all the options that have been offered so far."""
        return tuple(self._history.all_options)

    @property
    def policy(self) -> Policy:
        """The choice rule. If you assign another policy, the memory stays."""
        return self._driver.engine.population.policies[self._row]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._driver.prepare_for(checked_policy(policy, f"{type(self).__name__}: policy"))
        self._driver.engine.population.policies[self._row] = policy

    @property
    def parameters(self) -> dict[str, Any]:
        """The policy's parameters by name, with this mind's draw from any distribution."""
        return self._driver.engine.population.policies.drawn(self._row).parameters

    @property
    def trial(self) -> int:
        """The number of trials that this mind has completed."""
        return self._history.completed - self._born()

    def explain(self, noise: bool = True) -> Explanation:
        """Show how the last decision was made.

        Args:
            noise: If False, activations and blended values are shown without their random term.

        Returns:
            An `Explanation`, with the activations, the blended values, and whether inertia decided.

        Raises:
            InputError: If `choose` has not been called yet.
        """
        return explain(self._driver.engine.decisions, self._row, noise)

    def renew(self) -> None:
        """Start again as a newcomer, with an empty memory and new traits.

        Raises:
            InputError: If a choice still waits for its outcome.
        """
        self._driver.renew(self._row)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.trial} trials, {self.policy}>"

    def _prior(self) -> Any:
        policies = self._driver.engine.population.policies
        return self._history.prior_of(policies.drawn(self._row), self._row)

    def _tell(self, option: Option, outcome: float, situation: Any, time: int | None) -> None:
        self._driver.tell(self._row, option, outcome, situation, self._run_time(time, option))


class DecisionMaker(TakesRng, Mind):
    """One simulated person for your own loop or agent.

    On each trial, call `choose` to get a choice, and then `observe` to give the outcome. For many
    people who choose at the same time, `Minds` is far faster.

    Args:
        policy: The choice rule, such as `IBL()`.
        rng: The seed. In a Mesa model, give the model's `rng`.
        trials: The number of trials that the person expects, for policies that use this number. The
            person may play more trials.

    Attributes:
        seed: The number that fixes every random draw.

    Raises:
        InputError: If `policy` is not a policy, or `trials` is not a whole number of at least 1.

    Examples:
        >>> from ibl_abm import IBL, DecisionMaker
        >>> person = DecisionMaker(IBL(prior=10), rng=1)
        >>> for _ in range(20):
        ...     choice = person.choose(["tea", "coffee"])
        ...     person.observe(5 if choice == "tea" else 1)
        >>> person.choices.count("tea") > person.choices.count("coffee")
        True
    """

    def __init__(self, policy: Policy, rng: Seed = None, trials: int = 100) -> None:
        self.seed, self._scenes = settle_seed(rng), dict[Any, Scene]()
        super().__init__(Driver("DecisionMaker", 1, trials, self.seed), 0)
        self._driver.prepare_for(checked_policy(policy, "DecisionMaker: policy"))
        self._driver.engine.population.set_policies([policy], np.zeros(1, int))

    def choose(self, options: Sequence[Option], situation: Situation | None = None) -> Option:
        """Start a trial, and choose one of the options.

        Args:
            options: The names of the options on offer. They may differ from trial to trial.
            situation: The attribute values of this trial, by name. For an attribute that differs
                between the options, give a dict by option.

        Returns:
            The name of the chosen option.

        Raises:
            InputError: If the previous choice still waits for its outcome, or the options or the
                situation are not valid.
        """
        try:  # turning a situation into arrays takes as long as the rest of a decision
            scene = self._scenes.get(key := situation and tuple(situation.items()))
        except AttributeError, TypeError:
            scene = key = None
        place = self._driver.decide(options, scene or self._of_batch(situation)).item()
        if key and not scene and not any(isinstance(value, Mapping) for _, value in key):
            self._scenes[key] = self._history.scenes[self._history.completed + 1]
        chosen: Option = self._history.options[place]
        return chosen

    def values(
        self, options: Sequence[Option], situation: Situation | None = None, noise: bool = True
    ) -> dict[Option, float]:
        """Read the blended values of some options, without choosing. This changes nothing.

        Args:
            options: The names of the options.
            situation: The attribute values to recall for, as in `choose`.
            noise: If False, the random term of the activations is left out.

        Returns:
            The blended value of each option, by name.

        Raises:
            InputError: If an argument is not valid, or the policy is not built on `IBL`.
        """
        found = self._driver.values(options, self._of_batch(situation), noise)
        return {option: values.item() for option, values in found.items()}

    def observe(
        self,
        outcome: float | None,
        choice: Option | None = None,
        forgone: Mapping[Option, float] | None = None,
        situation: Situation | None = None,
        *,
        done: bool = False,
        cut_off: bool = False,
    ) -> None:
        """End the trial, and store the outcome in memory.

        Args:
            outcome: What the choice paid, or None if the outcome was not shown.
            choice: The option that was taken, if you want to set the choice yourself. You then do
                not need to call `choose` first.
            forgone: What the other options would have paid, as a dict by option, if shown.
            situation: The attribute values of the trial. Give them here only if you give `choice`
                and did not call `choose`.
            done: Whether an episode reached an end on this trial, for a `Credit` rule.
            cut_off: Whether an episode stopped on this trial without an end.

        Raises:
            InputError: If no choice was made or given, an outcome is not a finite number, an option
                was not on offer, `forgone` includes the chosen option, or a situation is given
                after `choose`.
        """
        driver, others = self._driver, {}
        paid = np.array([np.nan if outcome is None else self._amount(outcome, "the outcome")])
        if forgone is not None:
            others = self._checked_forgone(forgone, choice)
        choices, given = None if choice is None else [choice], self._of_batch(situation)
        driver.finish(paid, choices, others, given, (done, cut_off), outcome is not None)

    def expect(self, choice: Option | None = None, outcome: float | None = None) -> Pending:
        """End the trial without its outcome, which will arrive later.

        Args:
            choice: The option that was taken, if not the option that `choose` returned.
            outcome: The provisional outcome that memory holds until the real one arrives. The
                default is the blended value that the person expected.

        Returns:
            A `Pending` object. When the outcome arrives, pass it to this object's `resolve`.

        Raises:
            InputError: If `choose` was not called first, `choice` was not on offer, or `outcome` is
                not a finite number.
        """
        held = None if outcome is None else np.array([self._amount(outcome, "the outcome")])
        self._driver.postpone(None if choice is None else [choice], held)
        return Pending(self._history, self._history.expected.item(), self._amount)

    def _amount(self, given: Any, what: str) -> float:
        if type(given) in (float, int) and abs(given) <= MAX_OUTCOME:
            return float(given + 0.0)
        return float(OUTCOME.check(given, f"{self._driver.place}: {what}") + 0.0)

    def _checked_forgone(self, forgone: Any, choice: Option | None) -> dict[Option, float]:
        history, place = self._history, self._driver.place
        if not isinstance(forgone, Mapping):
            raise InputError(f"{place}: forgone is {forgone!r}. Give a dict of outcomes by option.")
        if choice is None and self._driver.awaits:
            choice = history.options[history.choices.item(history.completed, 0)]
        if choice in forgone:
            raise InputError(f"{place}: {choice!r} was chosen. Leave it out of forgone.")
        return {k: self._amount(x, f"the outcome of {k!r}") for k, x in forgone.items()}

    def _of_batch(self, situation: Situation | None) -> Situation | None:
        try:
            return None if situation is None else gathered([situation])
        except InputError as error:
            raise InputError(f"{self._driver.place}: {error}") from None


class Pending:
    """An outcome that is still to come, as returned by `expect`. For `Minds`, there is one each.

    Attributes:
        trial: The trial on which the choice was made.
        expected: The value that memory holds until the outcome arrives.
        outcome: The outcome, or None until `resolve` is called.
    """

    def __init__(self, history: History, expected: Any, check: Callable[[Any, str], Any]) -> None:
        self._history, self._check = history, check
        self.trial, self.expected = history.completed, expected
        self.outcome: Any = None

    def resolve(self, outcome: Any) -> None:
        """Replace the expected value in memory with the outcome, dated at the trial of the choice.

        Args:
            outcome: What the choice paid. For `Minds`, give NaN for each mind that still waits, and
                call this method again later.

        Raises:
            InputError: If the outcome is not a finite number, or was already given.
        """
        history, now = self._history, self.trial - 1
        checked = self._check(outcome, f"the outcome of trial {self.trial}")
        given, known = np.atleast_1d(checked), history.outcomes[now]
        if (again := ~np.isnan(given + known)).any():
            raise InputError(
                f"The outcome of trial {self.trial} was given already, as {known[again][0]:g}. "
                "Call resolve() only once for each outcome."
            )
        # A mind that was renewed since then never made that choice.
        history.reveal(self.trial, np.where(history.places.born <= now, given, np.nan))
        np.copyto(known, given, where=~np.isnan(given))
        self.outcome = known.copy() if np.ndim(checked) else checked
