"""`DecisionMaker`: one participant whose trials are run by the user's own code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed, TakesRng, settle_seed
from ibl_abm.engine.engine import Engine, Offer, Outcomes
from ibl_abm.engine.experience import Experience
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.history import History, Option, checked_options
from ibl_abm.engine.instances import tell
from ibl_abm.engine.payoffs import OUTCOME
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.engine.scene import gathered

Situation = Mapping[str, Any]

_TRIALS = Range(1, whole=True)


class DecisionMaker(TakesRng, Experience):
    """One simulated person for your own loop or agent.

    On each trial, call `choose` to get a choice, and then `observe` to give the outcome.

    Args:
        policy: The choice rule, such as `IBL()`.
        rng: The seed. For many decision makers in a Mesa model, give each the model's `rng`.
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

    _row = 0

    def __init__(self, policy: Policy, rng: Seed = None, trials: int = 100) -> None:
        self.seed = settle_seed(rng)
        self._history = History((), 1, 0, self.seed)
        self._history.planned = _TRIALS.check(trials, "DecisionMaker: trials")
        self._engine = Engine(self._history)
        self._chosen: int | None = None
        self.policy = policy

    @property
    def policy(self) -> Policy:
        """The choice rule. If you assign another policy, the memory stays."""
        return self._engine.population.policies[0]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        policy = checked_policy(policy, "DecisionMaker: policy")
        self._engine.population.set_policies([policy], np.zeros(1, int))

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        return self._history.completed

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
        self._require_idle()
        self._offer(options, situation)
        self._engine.choose()
        (made,) = self._engine.decisions
        # Its own copy, since the history's is overwritten if another choice is dictated.
        made.choices, self._chosen = made.choices.copy(), int(made.choices[0])
        return self.options[self._chosen]

    def observe(
        self,
        outcome: float | None,
        choice: Option | None = None,
        forgone: Mapping[Option, float] | None = None,
        situation: Situation | None = None,
    ) -> None:
        """End the trial, and store the outcome in memory.

        Args:
            outcome: What the choice paid, or None if the outcome was not shown.
            choice: The option that was taken, if you want to set the choice yourself. You then do
                not need to call `choose` first.
            forgone: What the other options would have paid, as a dict by option, if shown.
            situation: The attribute values of the trial. Give them here only if you give `choice`
                and did not call `choose`.

        Raises:
            InputError: If no choice was made or given, an outcome is not a finite number, an option
                was not on offer, `forgone` includes the chosen option, or a situation is given
                after `choose`.
        """
        place = self._place()
        paid = np.nan if outcome is None else OUTCOME.check(outcome, f"{place}: the outcome")
        if not isinstance(forgone, Mapping | None):
            raise InputError(f"{place}: forgone is {forgone!r}. Give a dict of outcomes by option.")
        others = {
            option: OUTCOME.check(value, f"{place}: the outcome of {option!r}")
            for option, value in (forgone or {}).items()
        }
        if self._chosen is None and choice is not None:
            known = () if situation else self.options
            self._offer(list(dict.fromkeys([*known, choice, *others])), situation)
        elif situation is not None:
            raise InputError(
                f"{place}: the situation belongs with the choice. Give it to choose()."
            )
        chosen = self._require_choice() if choice is None else self._index(choice)
        plain = outcome is not None and not others
        seen = None if plain else self._seen(chosen, paid, others)
        self._end_trial(None if choice is None else chosen, Outcomes(np.array([paid]), seen))

    def expect(self, choice: Option | None = None) -> "Pending":
        """End the trial without its outcome, which will arrive later.

        Until the outcome arrives, memory holds the blended value that the person expected.

        Args:
            choice: The option that was taken, if not the option that `choose` returned.

        Returns:
            A `Pending` object. When the outcome arrives, pass it to this object's `resolve`.

        Raises:
            InputError: If `choose` was not called first, or `choice` was not on offer.
        """
        self._require_choice()
        unknown_yet = np.full((len(self.options), 1), np.nan)
        chosen = None if choice is None else self._index(choice)
        self._end_trial(chosen, Outcomes(unknown_yet[0], unknown_yet, late=True))
        return Pending(self._history, self.trial, self._history.expected.item())

    def explain(self, noise: bool = True) -> Explanation:
        """Show how the last decision was made.

        Args:
            noise: If False, activations and blended values are shown without their random term.

        Returns:
            An `Explanation`, with the activations, the blended values, and whether inertia decided.

        Raises:
            InputError: If `choose` has not been called yet.
        """
        return explain(self._engine.decisions, 0, noise)

    def __repr__(self) -> str:
        return f"<DecisionMaker after {self.trial} trials, {self.policy}>"

    def _require_idle(self) -> None:
        if self._chosen is not None:
            raise InputError(
                f"{self._place()}: {self.options[self._chosen]!r} was chosen, and still awaits its "
                "outcome. Call observe(outcome) first, or observe(None) if there is none."
            )

    def _require_choice(self) -> int:
        if self._chosen is None:
            raise InputError(
                f"{self._place()}: no choice awaits an outcome. Give each trial one outcome, after "
                "choose(), or dictate a trial: observe(outcome, choice=...)."
            )
        return self._chosen

    def _add(self, options: Sequence[Option]) -> None:
        if new := [name for name in options if name not in self.options]:
            self._history.add_options(new)
            self.policy = self.policy  # what it kept is for fewer options

    def _offer(self, options: Sequence[Option], situation: Situation | None) -> None:
        known, is_open = self._history.options, None
        if not (type(options) in (list, tuple) and tuple(options) == known != ()):
            self._add(names := checked_options(options, self._place()))
            if len(offered := set(names)) < len(self.options):
                is_open = np.array([[name in offered] for name in self.options])
        shows = situation is not None or self._history.memory.situations.names
        try:
            self._engine.present(Offer(is_open, gathered([situation or {}]) if shows else None))
        except InputError as error:
            raise InputError(f"{self._place()}: {error}") from None

    def _end_trial(self, dictated: int | None, outcomes: Outcomes) -> None:
        if dictated is not None:
            self._engine.choose(np.array([dictated]))
        self._engine.pay(outcomes)
        self._engine.learn()
        self._chosen = None

    def _index(self, option: Option) -> int:
        is_open = self._history.open.get(self.trial + 1)
        offered = [name for i, name in enumerate(self.options) if is_open is None or is_open[i, 0]]
        if option not in offered:
            raise unknown("option", option, offered, self._place())
        return self.options.index(option)

    def _seen(self, chosen: int, paid: float, others: Mapping[Option, float]) -> Floats:
        seen = np.full((len(self.options), 1), np.nan)
        for option, value in others.items():
            if self._index(option) == chosen:
                raise InputError(
                    f"{self._place()}: {option!r} was chosen. Leave it out of forgone."
                )
            seen[self._index(option)] = value
        seen[chosen] = paid
        return seen

    def _place(self) -> str:
        return f"DecisionMaker, trial {self.trial + 1}"

    def _prior(self) -> Any:
        return self._history.prior_of(self._engine.population.policies.drawn(0), 0)

    def _tell(self, option: Option, *instance: Any) -> None:
        self._require_idle()
        self._add(checked_options([option], self._place()))
        tell(self._engine, np.zeros(1, int), option, *instance)


class Pending:
    """An outcome that is still to come, as returned by `DecisionMaker.expect`.

    Attributes:
        trial: The trial on which the choice was made.
        expected: The blended value that memory holds until the outcome arrives.
        outcome: The outcome, or None until `resolve` is called.
    """

    def __init__(self, history: History, trial: int, expected: float) -> None:
        self._history, self.trial, self.expected = history, trial, expected
        self.outcome: float | None = None

    def resolve(self, outcome: float) -> None:
        """Replace the expected value in memory with the outcome, dated at the trial of the choice.

        Args:
            outcome: What the choice paid.

        Raises:
            InputError: If the outcome is not a finite number, or was already given.
        """
        place = f"DecisionMaker: the outcome of trial {self.trial}"
        if self.outcome is not None:
            raise InputError(
                f"{place} was given already, as {self.outcome:g}. Call resolve() only once."
            )
        outcome = OUTCOME.check(outcome, place)
        self._history.reveal(self.trial, np.array([outcome]))
        self.outcome = self._history.outcomes[self.trial - 1] = outcome
