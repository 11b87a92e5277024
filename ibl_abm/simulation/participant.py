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
    """One simulated person who plays one problem, as a Mesa agent.

    A `Simulation` makes its own participants, and lists them in `simulation.agents`. You can give a
    participant further attributes of your own.

    Attributes:
        unique_id: The number of the participant in the trials, counting from 1.
        model: The simulation that the participant belongs to.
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
        """The participant's choice rule. If you assign another policy, the memory stays."""
        return self._engine.population.policies[self._row]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        place = f"The policy of participant {self._row + 1}"
        policy = overridden(checked_policy(policy, place), "policy", self.model)
        self._engine.population.policies[self._row] = policy

    @property
    def parameters(self) -> dict[str, Any]:
        """The policy's parameters by name, with this participant's draw from any distribution."""
        return self._engine.population.policies.drawn(self._row).parameters

    @property
    def problem(self) -> Hashable:
        """The label of the participant's problem, as shown in the trials."""
        label: Hashable = self._engine.population.labels.item(self._row // self.model.participants)
        return label

    def explain(self, noise: bool = True) -> Explanation:
        """Show how the participant made the last decision.

        Args:
            noise: If False, activations and blended values are shown without their random term.

        Returns:
            An `Explanation`, with the activations, the blended values, and whether inertia decided.

        Raises:
            InputError: If no trial has been played, or the participant ended on an earlier trial.

        Examples:
            >>> from ibl_abm import IBL, RiskySafe, Simulation
            >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
            >>> simulation = Simulation(problem, IBL(), participants=1, trials=10, rng=1)
            >>> trials = simulation.run()
            >>> explanation = simulation.agents[0].explain()
            >>> explanation.trial, list(explanation.blended_values)
            (10, ['risky', 'safe'])
        """
        if (played := self._known()[0]) < self._history.completed:
            raise InputError(
                f"Participant {self._row + 1} ended on trial {played}. "
                "Call explain() just after that trial, "
                "or keep what you need with record=."
            )
        return explain(self._engine.decisions, self._row, noise)

    def step(self) -> None:
        """Raise `InputError`, because participants play together. Step the simulation instead."""
        self._refuse("step alone", "Call step() on the simulation.")

    def advance(self) -> None:
        """Raise `InputError`, because participants play together. Step the simulation instead."""
        self._refuse("advance alone", "Call step() on the simulation.")

    def remove(self) -> None:
        """Raise `InputError`, because a participant stays for the whole run."""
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
