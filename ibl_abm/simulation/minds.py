"""`Minds`: many participants whose trials are run by the user's own code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Seed, TakesRng, settle_seed
from ibl_abm.engine.batch.past import describe
from ibl_abm.engine.history import Option
from ibl_abm.engine.payoffs import MAX_OUTCOME
from ibl_abm.engine.policy import Policy
from ibl_abm.simulation import settings
from ibl_abm.simulation.decision_maker import Mind, Pending
from ibl_abm.simulation.driver import Driver

Situation = Mapping[str, Any]


class Minds(TakesRng):
    """Many simulated people for your own Mesa model, who all choose in one call.

    On each trial, call `choose` to get everyone's choice, and then `observe` to give the outcomes.
    Wherever a value is needed for each mind, give an array or a list with an entry for each, or one
    value for all. `minds[7]` is one `Mind`, with its `memory`, `policy` and `explain()`.

    Args:
        policy: The choice rule, such as `IBL()`, or a list of rules that the minds get in turn.
        size: The number of minds.
        rng: The seed. In a Mesa model, give the model's `rng`.
        trials: The number of trials that the minds expect, for policies that use this number. They
            may play more trials.

    Attributes:
        seed: The number that fixes every random draw.

    Raises:
        InputError: If `policy` is not a policy, or `size` or `trials` is not a whole number of at
            least 1.

    Examples:
        >>> import numpy as np
        >>> from ibl_abm import IBL, Minds
        >>> minds = Minds(IBL(prior=10), size=1000, rng=1)
        >>> for _ in range(20):
        ...     choices = minds.choose(["tea", "coffee"])
        ...     minds.observe(np.where(choices == "tea", 5, 1))
        >>> bool((choices == "tea").mean() > 0.9)
        True
    """

    def __init__(
        self, policy: Policy | Sequence[Policy], size: int, rng: Seed = None, trials: int = 100
    ) -> None:
        self.seed, size = settle_seed(rng), settings.PARTICIPANTS.check(size, "Minds: size")
        self._driver = Driver("Minds", size, trials, self.seed)
        self._history, self.policy = self._driver.history, policy

    @property
    def policy(self) -> Any:
        """The choice rule, or the list of rules. If you assign another, the memories stay."""
        return self._policy

    @policy.setter
    def policy(self, policy: Policy | Sequence[Policy]) -> None:
        listed = settings.listed_policies(policy, len(self), None, "Minds")
        for each in listed:
            self._driver.prepare_for(each)
        self._driver.engine.population.set_policies(listed, np.arange(len(self)) % len(listed))
        self._policy = policy

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        return self._history.completed

    def choose(
        self, options: Sequence[Option], situation: Situation | None = None, open: Any = None
    ) -> Array:
        """Start a trial, and let each mind choose one of the options.

        Args:
            options: The names of the options. They may differ from trial to trial.
            situation: The attribute values of this trial, by name. For an attribute that differs
                between the options, give a dict by option.
            open: Which options each mind can choose: True or False by option (first axis) and mind
                (last axis), or a dict by option. By default all are open.

        Returns:
            An array with the name of each mind's chosen option.

        Raises:
            InputError: If the previous choices still wait for their outcomes, if an argument is not
                valid, or if a mind has no open option.
        """
        places = self._driver.decide(options, situation, open)
        names = self._history.options
        if len(kinds := set(map(type, names))) == 1 and kinds <= {str, int, float}:
            return np.array(names)[places]
        return np.fromiter(names, object, len(names))[places]

    def values(
        self, options: Sequence[Option], situation: Situation | None = None, noise: bool = True
    ) -> dict[Option, Floats]:
        """Read the blended values of some options, without choosing. This changes nothing.

        Args:
            options: The names of the options.
            situation: The attribute values to recall for, as in `choose`.
            noise: If False, the random term of the activations is left out.

        Returns:
            For each option, an array with its blended value for each mind.

        Raises:
            InputError: If an argument is not valid, or a policy is not built on `IBL`.
        """
        return self._driver.values(options, situation, noise)

    def observe(
        self,
        outcomes: ArrayLike | None,
        choice: Any = None,
        forgone: Mapping[Option, Any] | None = None,
        situation: Situation | None = None,
        *,
        done: Any = False,
        cut_off: Any = False,
    ) -> None:
        """End the trial, and store the outcomes in memory.

        Args:
            outcomes: What each mind's choice paid. NaN or None means that no outcome was shown.
            choice: The option that each mind took, if you want to set the choices yourself. You
                then do not need to call `choose` first.
            forgone: What the options would have paid, as a dict by option, if that was shown. The
                entry for a mind's own choice is ignored.
            situation: The attribute values of the trial. Give them here only if you give `choice`
                and did not call `choose`.
            done: Whether each mind's episode reached an end on this trial, for a `Credit` rule.
            cut_off: Whether each mind's episode stopped on this trial without an end.

        Raises:
            InputError: If no choice was made or given, an outcome is infinite or not a number, an
                option was not on offer, or a situation is given after `choose`.
        """
        paid = self._amounts(outcomes, "the outcomes")
        if not isinstance(forgone, Mapping | None):
            raise InputError(
                f"{self._driver.place}: forgone is {forgone!r}. Give a dict of outcomes by option."
            )
        others = {k: self._amounts(x, f"the outcomes of {k!r}") for k, x in (forgone or {}).items()}
        all_shown = not np.isnan(paid).any()
        self._driver.finish(
            paid, self._listed(choice), others, situation, (done, cut_off), all_shown
        )

    def expect(self, choice: Any = None, outcome: ArrayLike | None = None) -> Pending:
        """End the trial without its outcomes, which will arrive later.

        Args:
            choice: The option that each mind took, if not the option that `choose` returned.
            outcome: The provisional outcomes that memory holds until the real ones arrive. The
                default is the blended value that each mind expected.

        Returns:
            A `Pending` object. When the outcomes arrive, pass them to this object's `resolve`.

        Raises:
            InputError: If `choose` was not called first, or an argument is not valid.
        """
        held = None if outcome is None else self._amounts(outcome, "the provisional outcomes")
        self._driver.postpone(self._listed(choice), held)
        return Pending(self._history, self._history.expected, self._amounts)

    def __len__(self) -> int:
        return self._history.rows

    def __getitem__(self, index: int) -> Mind:
        return Mind(self._driver, range(len(self))[index])

    def __iter__(self) -> Iterator[Mind]:
        return (Mind(self._driver, row) for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Minds: {len(self):,} after {self.trial} trials, {self.policy}>"

    def _amounts(self, given: Any, what: str) -> Floats:
        try:
            amounts = np.asarray(np.nan if given is None else given)
            if amounts.dtype.kind in "biufO" and amounts.shape in ((), (len(self),)):
                amounts = np.full(len(self), amounts.astype(float) + 0.0)
                if not (abs(amounts) > MAX_OUTCOME).any():
                    return amounts
        except TypeError, ValueError:
            pass
        raise InputError(
            f"{self._driver.place}: {what} are {describe(given)}. Give one finite number for all, "
            f"or one for each of the {len(self):,} minds. NaN means that none was shown."
        )

    def _listed(self, choice: Any) -> list[Option] | None:
        if not isinstance(choice, list | np.ndarray):
            return None if choice is None else [choice] * len(self)
        if len(choice) != len(self):
            raise InputError(
                f"{self._driver.place}: choice has {len(choice):,} entries. Give one for each of "
                f"the {len(self):,} minds."
            )
        return choice if isinstance(choice, list) else list(choice.tolist())
