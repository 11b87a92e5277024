"""A Mesa model whose participants are made only when someone asks for them, and come and go."""

from collections.abc import Callable
from typing import Any

from ibl_abm.core.errors import InputError
from ibl_abm.engine.engine import Engine
from ibl_abm.simulation.clock import TrialClock
from ibl_abm.simulation.networks import Linker
from ibl_abm.simulation.participant import Participant


class LazyAgents(TrialClock):
    """A model that delays making its agents, which is slow and which most runs never need."""

    participant_class: type[Participant] = Participant
    engine: Engine
    _linker: Linker

    def _reserve(self, rows: int) -> None:
        self._seating = _Seating(rows)

    @property
    def agents(self) -> Any:
        """The participants, as an `AgentSet`, with any other agents that you have added."""
        self.participants_by_row()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        """An `AgentSet` for each class of agent."""
        self.participants_by_row()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        return list(self.agents_by_type)

    def register_agent(self, agent: Any) -> None:
        """Add an agent to the simulation. Mesa calls this method when an agent is made.

        Args:
            agent: The new agent. The first participants are numbered from 1. Other agents and
                newcomers get the next numbers.
        """
        if isinstance(agent, Participant):
            number = self._seating.next[1]
        else:
            self.participants_by_row()
            number = self.next_id_number()
        super().register_agent(agent)
        agent.unique_id = number

    def deregister_agent(self, agent: Any) -> None:
        """Remove an agent from the simulation. The agent's `remove` calls this method.

        Args:
            agent: The agent. A participant leaves its place vacant.
        """
        if isinstance(agent, Participant):
            if self._seating.on_leaving is not None:
                self._seating.on_leaving(agent)
            row = agent.depart()
            self._seating.by_row[row] = None
            self.engine.population.leave(row)
            self._linker.vacate(row)
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        """Remove all agents, which ends the run unless you add participants."""
        for agent in list(self.agents):
            agent.remove()

    def all_participants(self) -> list[Participant]:
        """Return the present participants by place, without any other agents."""
        return [agent for agent in self.participants_by_row() if agent is not None]

    def participants_by_row(self) -> list[Any]:
        """Return the participant in each row of the engine's arrays; None for a vacant place."""
        seating = self._seating
        while len(seating.by_row) < seating.founders and not seating.making:
            self._make(len(seating.by_row), len(seating.by_row) + 1)
        return seating.by_row

    def participant_in(self, row: int) -> Any:
        """Find who holds a place.

        Args:
            row: The index of the place, counting from 0. The first participants have the places
                in the order of their ids.

        Returns:
            The participant, or None if the place is vacant.
        """
        return self.participants_by_row()[row]

    def next_id_number(self, leaving: Participant | None = None) -> int:
        """Give out an id that no agent has had. The simulation and its agents call this method.

        Args:
            leaving: The participant whose place the id is for, if there is one.

        Returns:
            The id.
        """
        seating = self._seating
        if seating.on_leaving is not None and leaving is not None:
            seating.on_leaving(leaving)
        seating.last_id += 1
        return seating.last_id

    def claim_row(self, participant: Participant) -> int:
        """Give a new participant its row in the engine's arrays. `Participant` calls this method.

        Args:
            participant: The participant that is being made.

        Returns:
            The index of the row, counting from 0.

        Raises:
            InputError: If the participant is not being made by the simulation itself.
        """
        seating = self._seating
        if not seating.making:
            raise InputError(
                "A simulation makes its own participants. Set `participants` for their number and "
                "`participant_class` for their class, or call add_participants in mid-run."
            )
        row = seating.next[0]
        seating.by_row[row : row + 1] = [participant]
        return row

    def _make(self, row: int, number: int) -> Participant:
        seating = self._seating
        seating.next, seating.making = (row, number), True
        try:
            return self.participant_class(self)
        finally:
            seating.making = False


class _Seating:
    """The agents by row, and the row and the id of the next one to be made."""

    def __init__(self, founders: int) -> None:
        self.founders = self.last_id = founders
        self.by_row: list[Any] = []
        self.next, self.making = (0, 1), False
        self.on_leaving: Callable[[Participant], None] | None = None
