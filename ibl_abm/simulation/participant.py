"""`Participant`: one row of the engine, as a Mesa agent."""

from collections.abc import Hashable
from typing import Any, NoReturn

import mesa
import numpy as np

from ibl_abm.core.display import html
from ibl_abm.core.errors import InputError
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.experience import Experience
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.instances import tell
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.simulation.names import overridden


class Participant(Experience, mesa.Agent):  # type: ignore[misc]
    """One person playing one problem. Its `unique_id` is its number in the trials.

    It is a view of the simulation's arrays, and keeps any attributes that you give it.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "step" in vars(cls):
            raise InputError(
                f"{cls.__name__}.step would never be called, since all take a trial together. Name "
                'it update, say, and call self.agents.do("update") in the scenario\'s after_trial.'
            )

    def __init__(self, model: mesa.Model) -> None:
        self._engine: Engine = model.engine
        self._history = self._engine.history
        self._row = model.claim_row(self)
        super().__init__(model)

    @property
    def policy(self) -> Policy:
        """The choice rule. Assign another to swap it; the memory stays."""
        return self._engine.population.policies[self._row]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        place = f"The policy of participant {self._row + 1}"
        policy = overridden(checked_policy(policy, place), "policy", self.model)
        self._engine.population.policies[self._row] = policy

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of its policy, with its own draw for each that is a distribution."""
        return self._engine.population.policies.drawn(self._row).parameters

    @property
    def problem(self) -> Hashable:
        """The label of its problem, as in the trials."""
        label: Hashable = self._engine.population.labels.item(self._row // self.model.participants)
        return label

    def explain(self, noise: bool = True) -> Explanation:
        """Return the last decision: activations, blended values, and whether inertia decided.

        With `noise=False`, activations and blended values are shown without their random term.
        """
        if (played := self._known()[0]) < self._history.completed:
            raise InputError(
                f"Participant {self._row + 1} ended on trial {played}. Ask just after that trial, "
                "or keep what you need with record=."
            )
        return explain(self._engine.decisions, self._row, noise)

    def step(self) -> None:
        """Raise: all participants take each trial together."""
        self._refuse("step alone", "Call step() on the simulation.")

    def advance(self) -> None:
        """Raise: all participants take each trial together."""
        self._refuse("advance alone", "Call step() on the simulation.")

    def remove(self) -> None:
        """Raise: a participant stays for the whole run."""
        self._refuse("be removed", "Leave it out of the results with trials.where(...).")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._row + 1}, problem {self.problem}, {self.policy}>"

    def _repr_html_(self) -> str:
        played = self._known()[0]
        who = f"Participant {self._row + 1}, problem {self.problem}: {self.policy}"
        if 0 < played == self._history.completed:
            return html(who, *self.explain().parts())
        return html(who, f"After {played} trials its memory holds:") + self.memory._repr_html_()

    def _prior(self) -> Any:
        return self._history.prior_of(self._engine.population.policies.drawn(self._row), self._row)

    def _tell(self, *instance: Any) -> None:
        tell(self._engine, np.array([self._row]), *instance)

    def _refuse(self, action: str, remedy: str) -> NoReturn:
        raise InputError(f"Participant {self._row + 1} cannot {action}. {remedy}")
