"""One participant, driven from outside."""

from collections.abc import Mapping, Sequence

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch, Cohort
from ibl_abm.draws import Purpose, Seed, settle_seed
from ibl_abm.engine.deciding import Decision, decide
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.learning import advance_states
from ibl_abm.engine.paying import OUTCOME
from ibl_abm.engine.roster import Roster
from ibl_abm.engine.telling import tell
from ibl_abm.errors import InputError, unknown
from ibl_abm.experience import Experience
from ibl_abm.history import History, Option, checked_options
from ibl_abm.parameters import Range
from ibl_abm.policies.base import Policy, checked_policy

_TRIALS = Range(1, whole=True)


class DecisionMaker(Experience):
    """A mind for your own loop or agent: `choose`, then `observe`, trial after trial.

    Args:
        policy: The choice rule.
        rng: The seed. For many minds in a Mesa model, give each the model's `rng`.
        trials: How many trials it expects, for the policies that ask. It may play more.
    """

    _row = 0

    def __init__(self, policy: Policy, rng: Seed = None, trials: int = 100) -> None:
        self.seed = settle_seed(rng)
        self._history = History((), 1, 0, self.seed)
        self._history.planned = _TRIALS.check(trials, "DecisionMaker: trials")
        self._decisions: list[Decision] = []
        self._chosen: int | None = None
        self.policy = policy

    @property
    def policy(self) -> Policy:
        """The choice rule. Assign another to swap it; the memory stays."""
        return self._policies[0]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        policy = checked_policy(policy, "DecisionMaker: policy")
        self._policies = Roster(self._history, Purpose.POLICY, [policy], np.zeros(1, int))

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        return self._history.completed

    def choose(self, options: Sequence[Option]) -> Option:
        """Return one of the options. They may differ from trial to trial."""
        if self._chosen is not None:
            raise InputError(
                f"{self._place()}: {self.options[self._chosen]!r} was chosen, and still awaits its "
                "outcome. Call observe(outcome) first, or observe(None) if there is none."
            )
        self._offer(options)
        self._decisions = decide(self._history, self._policies)
        self._chosen = int(self._decisions[0].choices[0])
        return self.options[self._chosen]

    def observe(
        self,
        outcome: float | None,
        choice: Option | None = None,
        forgone: Mapping[Option, float] | None = None,
    ) -> None:
        """End the trial.

        Args:
            outcome: What the choice paid, or None if that was not shown.
            choice: The option taken, to dictate a history. Then `choose` need not come first.
            forgone: What other options would have paid, if that was shown.
        """
        history, place, forgone = self._history, self._place(), forgone or {}
        paid = np.nan if outcome is None else OUTCOME.check(outcome, f"{place}: the outcome")
        others = {
            option: OUTCOME.check(value, f"{place}: the outcome of {option!r}")
            for option, value in forgone.items()
        }
        if self._chosen is None and choice is None:
            raise InputError(
                f"{place}: no choice awaits the outcome {outcome}. Call choose() before each "
                "observe(), or name the choice: observe(outcome, choice=...)."
            )
        if self._chosen is None:
            self._offer(list(dict.fromkeys([*self.options, choice, *others])))
        chosen = self._chosen if choice is None else self._index(choice)
        assert chosen is not None
        history.draft_choices()[0] = chosen
        plain = outcome is not None and not others
        history.draft_outcomes(
            np.array([paid]), None if plain else self._seen(chosen, paid, others)
        )
        advance_states((policy, self._batch(cohort)) for policy, cohort in self._policies.cohorts())
        history.commit()
        self._chosen = None

    def explain(self, noise: bool = True) -> Explanation:
        """Return the last decision: activations, blended values, and whether inertia decided.

        With `noise=False`, activations and blended values are shown without their random term.
        """
        return explain(self._decisions, 0, noise)

    def __repr__(self) -> str:
        return f"<DecisionMaker after {self.trial} trials, {self.policy}>"

    def _offer(self, options: Sequence[Option]) -> None:
        history, trial = self._history, self.trial + 1
        history.open.pop(trial, None)
        if type(options) in (list, tuple) and tuple(options) == history.options != ():
            return
        names = checked_options(options, self._place())
        if new := [name for name in names if name not in history.options]:
            history.add_options(new)
            self.policy = self.policy  # what it kept is for fewer options
        if len(names) < len(history.options):
            offered = set(names)
            history.open[trial] = np.array([[name in offered] for name in history.options])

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

    def _batch(self, cohort: Cohort) -> Batch:
        """Return the batch that decided, with its blended values, unless the policy has changed."""
        live = self._chosen is not None and self._decisions[0].batch.cohort is cohort
        return self._decisions[0].batch if live else Batch(cohort, self.trial + 1)

    def _place(self) -> str:
        return f"DecisionMaker, trial {self.trial + 1}"

    def _prior(self) -> float | None:
        return self._history.prior_of(self._policies.drawn(0))

    def _tell(self, option: Option, outcome: float) -> None:
        if self._chosen is not None:
            raise InputError(f"{self._place()}: a choice awaits its outcome. Call observe() first.")
        if option not in self.options:
            self._offer([*self.options, option])
        tell(self._history, self._policies, np.zeros(1, int), option, outcome)
