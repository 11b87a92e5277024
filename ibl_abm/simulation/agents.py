"""A Mesa model whose participants are made only when someone asks for them."""

from typing import Any

import mesa

from ibl_abm.core.errors import InputError
from ibl_abm.simulation.clock import TrialClock
from ibl_abm.simulation.participant import Participant


class LazyAgents(TrialClock):
    """A model that delays making its agents, which is slow and which most runs never need."""

    participant_class: type[Participant] = Participant

    def _reserve(self, rows: int) -> None:
        self._rows = rows
        self._made: list[Participant] = []
        self._making = False
        self._last_id = rows

    @property
    def agents(self) -> Any:
        """The participants, as an `AgentSet`, with any other agents that you have added."""
        self.all_participants()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        """An `AgentSet` for each class of agent."""
        self.all_participants()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        return list(self.agents_by_type)

    def register_agent(self, agent: Any) -> None:
        """Add an agent to the simulation. Mesa calls this method when an agent is made.

        Args:
            agent: The new agent. Participants are numbered from 1, and other agents after them.
        """
        self.all_participants()
        super().register_agent(agent)
        if isinstance(agent, Participant):
            agent.unique_id = len(self._made)
        else:
            agent.unique_id = self._last_id = self._last_id + 1
        # Mesa 3.3 counts ids in a global dict, which would keep this model alive for ever.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)

    def deregister_agent(self, agent: Any) -> None:
        """Remove an agent from the simulation.

        Args:
            agent: An agent that you added yourself.

        Raises:
            InputError: If the agent is a participant.
        """
        if isinstance(agent, Participant):
            Participant.remove(agent)
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        """Raise `InputError`, because participants stay for the whole run."""
        self.all_participants()[0].remove()

    def all_participants(self) -> list[Participant]:
        """Return the participants in the order of their ids, without any other agents."""
        if len(self._made) < self._rows and not self._making:
            self._making = True
            try:
                for _ in range(self._rows - len(self._made)):
                    self.participant_class(self)
            finally:
                self._making = False
        return self._made

    def claim_row(self, participant: Participant) -> int:
        """Give a new participant its row in the engine's arrays. `Participant` calls this method.

        Args:
            participant: The participant that is being made.

        Returns:
            The index of the row, counting from 0.

        Raises:
            InputError: If the participant is not being made by the simulation itself.
        """
        if not self._making:
            raise InputError(
                "A simulation makes its own participants. Set `participants` for their number, "
                "and `participant_class` for their class."
            )
        self._made.append(participant)
        return len(self._made) - 1
