"""The part of a simulation that links its participants to each other, and lets newcomers join."""

from collections.abc import Mapping
from typing import Any

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.engine.matching import MATCHINGS
from ibl_abm.engine.observation import OBSERVABLE
from ibl_abm.engine.policy import Policy, checked_policy, uses_memory
from ibl_abm.simulation import settings
from ibl_abm.simulation.agents import LazyAgents
from ibl_abm.simulation.names import overridden
from ibl_abm.simulation.networks import Linker, checked_network, is_graph
from ibl_abm.simulation.participant import Participant


class Social(LazyAgents):
    """Checks the network, the matching and the observing, and passes them on to the engine."""

    participants: int
    policy: Any
    network: Any

    def add_participants(
        self, count: int = 1, policy: Policy | None = None, *, problem: Any = None
    ) -> list[Participant]:
        """Let newcomers join, each with a new id and an empty memory.

        They fill vacant places first. On a graph, each newcomer needs a node by the next trial:
        a new node, or a vacant one.

        Args:
            count: The number of newcomers for each problem.
            policy: Their policy. By default the simulation's `policy` is dealt to them by place.
            problem: The label of the one problem that gets newcomers. By default all problems do.

        Returns:
            The new agents.

        Raises:
            InputError: If an argument is not valid, or the run would become too large.

        Examples:
            >>> from ibl_abm import IBL, RiskySafe, Simulation
            >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
            >>> simulation = Simulation(problem, IBL(), participants=5, trials=10, rng=1)
            >>> simulation.step()
            >>> [agent.unique_id for agent in simulation.add_participants(2)]
            [6, 7]
        """
        engine, place = self.engine, "add_participants()"
        count = Range(0, settings.PARTICIPANTS.high, whole=True).check(count, f"{place}: count")
        labels = engine.population.labels.tolist()
        if problem is not None and problem not in labels:
            raise unknown("problem", problem, labels, place)
        given = (
            self.policy
            if policy is None
            else overridden(checked_policy(policy, place), "policy", self)
        )
        agents, wanted = self.participants_by_row(), labels if problem is None else [problem]
        rows = engine.vacancies(list(map(labels.index, wanted)), count, settings.check_size)
        agents += [None] * (engine.history.rows - len(agents))
        engine.population.inherits |= policy is not None
        _, policies, which = self._dealt(given, place)
        for row in rows:
            engine.population.policies[row] = policies[which[row]]
            engine.population.enter(row, number := self.next_id_number())
            self._make(row, number)
        return [agents[row] for row in rows]

    def linked(self) -> Linker:
        """Bring the links between participants up to date. `Participant` calls this method.

        Returns:
            The object that knows the node of each participant.

        Raises:
            InputError: If there is no network, or it has the wrong size.
        """
        if self.network is None:
            raise InputError(f"{type(self).__name__} has no network. Give one as network=.")
        self._linker.follow(self.network, self.participants_by_row)
        return self._linker

    def _dealt(self, policy: Any, place: str) -> tuple[list[Any], list[Policy], Array]:
        """Return the roles or problems that policies are given by, the policies, and each row's."""
        population, places = self.engine.population, self.engine.history.places
        labels = population.labels.tolist()
        if isinstance(policy, Mapping) and policy.keys() == set(labels):
            policies = [checked_policy(policy[label], f"{place}: policy") for label in labels]
            return labels, policies, places.problems.copy()
        policies = settings.listed_policies(policy, self.participants, population.roles, place)
        roles = list(population.roles or ()) if isinstance(policy, Mapping) else []
        return roles, policies, places.numbers % len(policies)

    def _set_network(self, network: Any, place: str) -> Any:
        # A space waits for the first trial, so that a scenario can put people in its cells.
        if is_graph(checked_network(network, place)) or network is None:
            self._linker.follow(network, self.participants_by_row, settle=True)
        return network

    def _set_matching(self, matching: str, place: str) -> str:
        Range(choices=MATCHINGS).check(matching, f"{place}: matching")
        settings.check_groups(self.participants, self.engine.history.players, matching, place)
        population = self.engine.population
        if matching == "random" != population.matching and population.has_running_problem:
            raise InputError(
                f"{place}: each group has a running state of its own by now, so the groups "
                "cannot be mixed. Use matching='random' from the first trial."
            )
        population.matching = matching
        return matching

    def _set_observe(self, whom: str | None, place: str) -> str | None:
        self.engine.population.observe = Range(choices=(None, *OBSERVABLE)).check(
            whom, f"{place}: observe"
        )
        return whom

    def _check_ties(self, ready: bool) -> None:
        """Raise if the matching, the observing, the network and the problems do not go together.

        Until the simulation is `ready` for a trial, a scenario may still assign its network.
        """
        population, players = self.engine.population, self.engine.history.players
        matching, observe, fault = population.matching, population.observe, ""
        social = f"matching={matching!r}" if matching != "fixed" else f"observe={observe!r}"
        if players == 1 and (matching != "fixed" or observe == "group"):
            fault = f"{social} needs a game, and here each plays alone. Give a Game as the problem."
        elif matching == "neighbours" and players != 2:
            fault = f"{social} needs a game for 2 players, not {players}. Use another matching."
        elif matching == "neighbours" and observe == "group":
            fault = f"{social} makes no groups to observe. Use observe='neighbours'."
        elif ready and self.network is None and "neighbours" in (matching, observe):
            name = "matching" if matching == "neighbours" else "observe"
            fault = f"{name}='neighbours' needs a network. Give a networkx graph as network=."
        elif ready and observe and not any(map(uses_memory, population.policies.held())):
            fault = (
                f"observe={observe!r} puts instances into memory, which no policy here uses. Use "
                "a policy built on IBL, or read the others in your own policy."
            )
        if fault:
            raise InputError(f"{type(self).__name__}: {fault}")
