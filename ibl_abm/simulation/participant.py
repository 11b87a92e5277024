"""`Participant`: one row of the engine, as a Mesa agent."""

from collections.abc import Callable, Hashable
from typing import Any, NoReturn, Self

import mesa
import numpy as np
from mesa.discrete_space import Cell

from ibl_abm.core.display import html
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch import Batch, Cohort
from ibl_abm.engine.batch.others import Others
from ibl_abm.engine.company import Companies, Company
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.experience import Experience, InstanceMemory
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.instances import tell
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.engine.ties import Ties
from ibl_abm.simulation.names import overridden


class _computed:  # noqa: N801
    """Like `property`. But in a run that has no use for the name, users may take it."""

    def __init__(self, method: Callable[[Any], Any]) -> None:
        self._method, self._name, self.__doc__ = method, method.__name__, method.__doc__

    def __get__(self, agent: Any, cls: type) -> Any:
        if agent is None:
            return self
        return vars(agent)[self._name] if self._name in vars(agent) else self._method(agent)

    def __set__(self, agent: Any, value: Any) -> None:
        population = agent.model.engine.population
        on_network = agent.model.network is not None and self._name in ("node", "neighbours")
        if on_network or (population.roles and self._name == "role"):
            raise InputError(
                f"agent.{self._name} comes from the {'network' if on_network else 'game'}, so it "
                "cannot be assigned. Change that instead, or give your attribute another name."
            )
        vars(agent)[self._name] = value


class Participant(Experience, mesa.Agent):  # type: ignore[misc]
    """One simulated person who plays one problem, as a Mesa agent.

    A `Simulation` makes its own participants, and lists them in `simulation.agents`. You can give a
    participant further attributes of your own.

    Attributes:
        unique_id: The number of the participant in the trials, counting from 1.
        model: The simulation that the participant belongs to.
    """

    _cell: Any = None
    unique_id: int
    _past: tuple[int, int, Policy] | None = None  # once it has left: from when, to when, and how

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "step" in vars(cls):
            raise InputError(
                f"{cls.__name__}.step would never be called, since all take a trial together. Name "
                'it update, say, and call self.agents.do("update") in the scenario\'s after_trial.'
            )

    def __init__(self, model: mesa.Model) -> None:
        if hasattr(self, "_row"):  # `renew` is running a subclass's __init__ again
            return
        self._engine: Engine = model.engine
        self._history = self._engine.history
        self._row = model.claim_row(self)
        super().__init__(model)

    @property
    def policy(self) -> Policy:
        """The participant's choice rule. If you assign another policy, the memory stays."""
        return self._engine.population.policies[self._row] if self._past is None else self._past[2]

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._engine.population.policies[self._present_row()] = self._checked(policy)
        self._engine.population.inherits |= self.unique_id > self._history.places.founders

    @property
    def parameters(self) -> dict[str, Any]:
        """The policy's parameters by name, with this participant's draw from any distribution."""
        return self._engine.population.policies.drawn(self._present_row()).parameters

    @property
    def problem(self) -> Hashable:
        """The label of the participant's problem, as shown in the trials."""
        label: Hashable = self._engine.population.labels.item(
            self._history.places.problems[self._row]
        )
        return label

    @property
    def memory(self) -> InstanceMemory:
        """The instances in memory. `memory.to_frame()` lists them, and `memory.add` adds one."""
        self._present_row()
        return InstanceMemory(self)

    @_computed
    def role(self) -> str | None:
        """The name of the participant's role in the game; None if the problem has no roles."""
        roles = self._history.places.roles
        return None if roles is None else str(roles[self._row])

    @_computed
    def node(self) -> Any:
        """The participant's node in the simulation's graph, or its cell in the space."""
        return self.model.linked().node_of(self._present_row())

    @_computed
    def neighbours(self) -> Company:
        """The participants next to this one in the network, as it is now."""
        self.model.linked()
        return self._company(self._engine.population.network, "neighbours")

    @_computed
    def others(self) -> Company:
        """The players in the places that this one met on the last trial."""
        return self._company(self._history.others_on(self._now()), "others")

    @property
    def cell(self) -> Any:
        """The participant's cell in a Mesa space, or None. Assign a cell to move there."""
        return self._cell

    @cell.setter
    def cell(self, cell: Any) -> None:
        if cell is self._cell:
            return
        if isinstance(cell, Cell):
            cell.add_agent(self)
        if isinstance(self._cell, Cell):
            self._cell.remove_agent(self)
        self._cell = cell

    def be_in(self, cell: Cell) -> None:
        """Take a cell in place of a copy of it. The simulation calls this method.

        Args:
            cell: The cell, which may already list the participant.
        """
        self._cell = cell
        if self not in cell.agents:
            cell.add_agent(self)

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
        self._present_row()
        if 0 < self._born() == self._history.completed:
            self._refuse("explain a decision, since it has only just come", "Take a step first.")
        if (played := self._known()[0]) < self._history.completed:
            raise InputError(
                f"Participant {self.unique_id} ended on trial {played}. "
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
        """Leave the simulation. The trials keep what the participant did, and its place is vacant.

        Raises:
            InputError: If the problem ends participants' trials itself, as `Sampling` does.
        """
        if self._past is None:
            super().remove()

    def renew(self, policy: Policy | None = None) -> Self:
        """Be replaced by a newcomer, who has a new id, an empty memory and traits of its own.

        The newcomer has the same problem, group, role and node or cell. This agent object stands
        for the newcomer from now on. If its class has an `__init__`, that runs again. Attributes
        that you assigned elsewhere stay as they are.

        Args:
            policy: The newcomer's policy. By default it is the policy of this participant.

        Returns:
            This agent.

        Raises:
            InputError: If this participant has been removed, or `policy` is not a policy.

        Examples:
            >>> from ibl_abm import IBL, RiskySafe, Simulation
            >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
            >>> simulation = Simulation(problem, IBL(), participants=5, trials=10, rng=1)
            >>> simulation.step()
            >>> newcomer = simulation.agents[0].renew()
            >>> newcomer.unique_id, newcomer.choices
            (6, [])
        """
        row, engine = self._present_row(), self._engine
        engine.check_turnover()
        given = None if policy is None else self._checked(policy)
        self.unique_id = number = self.model.next_id_number(leaving=self)
        if given is not None:
            engine.population.policies[row], engine.population.inherits = given, True
        engine.population.enter(row, number)
        if type(self).__init__ is not Participant.__init__:
            type(self).__init__(self, self.model)
        return self

    def depart(self) -> int:
        """Become a record of the past. The simulation calls this method: use `remove` instead.

        Returns:
            The row that the participant held.
        """
        self._present_row()
        self._engine.check_turnover()
        self._past, self.cell = (self._born(), self._history.completed, self.policy), None
        return self._row

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.unique_id}, problem {self.problem}, {self.policy}>"

    def _repr_html_(self) -> str:
        played = self._known()[0] - self._born()
        who = f"Participant {self.unique_id}, problem {self.problem}: {self.policy}"
        if self._past is not None:
            return html(who, f"It left after {played} trials.")
        if played and self._known()[0] == self._history.completed:
            return html(who, *self.explain().parts())
        return html(who, f"After {played} trials its memory holds:") + self.memory._repr_html_()

    def _known(self) -> tuple[int, Any]:
        trials = self._history.trials_of(self._row) if self._past is None else self._past[1]
        return trials, self._history.outcomes

    def _now(self) -> int:
        if self._born() == self._known()[0] and self._engine.population.matching != "fixed":
            self._refuse("have a group or partners before its first trial", "Take a step first.")
        return super()._now()

    def _born(self) -> int:
        return super()._born() if self._past is None else self._past[0]

    def _present_row(self) -> int:
        if self._past is not None:
            raise InputError(
                f"Participant {self.unique_id} left after trial {self._past[1]}. Use one of those "
                "who are still in the simulation's `agents`."
            )
        return self._row

    def _checked(self, policy: Policy) -> Policy:
        place = f"The policy of participant {self.unique_id}"
        return overridden(checked_policy(policy, place), "policy", self.model)

    def _company(self, ties: Ties | None, name: str) -> Company:
        """Return those whom it is tied to. All agents share the counts, until something changes."""
        history, kept, row = self._history, self._engine.population.kept, self._present_row()
        assert ties is not None
        if kept.get(name, (None,))[0] != (key := (ties, history.completed, history.places.version)):
            everyone = Cohort(history, np.arange(history.rows), Purpose.PROBLEM)
            batch = Batch(everyone, history.completed + 1).before_choices()
            kept[name] = (
                key,
                Companies(Others(batch, ties, name == "others"), self.model.participant_in),
            )
        return Company(kept[name][1], row, row)

    def _prior(self) -> Any:
        return self._history.prior_of(self._engine.population.policies.drawn(self._row), self._row)

    def _tell(self, option: Any, outcome: float, situation: Any, time: int | None) -> None:
        time = self._run_time(time, option)
        tell(self._engine, np.array([self._present_row()]), option, outcome, situation, time)

    def _refuse(self, action: str, remedy: str) -> NoReturn:
        raise InputError(f"Participant {self.unique_id} cannot {action}. {remedy}")
