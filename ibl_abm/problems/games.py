"""Problems in which the members of a group determine each other's payoffs."""

from collections.abc import Mapping

import numpy as np

from ibl_abm.core.arrays import PerRow, pick
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.history import checked_options
from ibl_abm.engine.matching import MATCHINGS
from ibl_abm.engine.problem import Problem


class Game(Problem):
    """The base class of problems that are played in groups.

    To write a game, make a subclass with a `pay` method or a `payoffs` method. In `pay`, the other
    players are in `participant.others`. In `payoffs`, they are in `batch.others`. The payoff of
    each option is what the option would pay, given the choices that the other players made. The
    simulation's `matching` says whether the groups stay together.

    Attributes:
        players: The number of participants in each group. A subclass may change the default of 2.
        roles: A dict from the name of each role to its options, if the players differ. It takes the
            place of `options`. A group then has one player in each role. If you set `players` to a
            multiple of that, the seats get the roles in turn.

    Raises:
        InputError: If `roles` is not such a dict, or does not agree with `options` or `players`.
    """

    players = 2

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own, place = vars(cls), cls.__name__
        if isinstance(own.get("matching"), str) and own["matching"] in MATCHINGS:
            raise InputError(f"{place}: matching would be ignored. Give it to the simulation.")
        if (roles := own.get("roles")) is None:
            return
        if not (isinstance(roles, Mapping) and roles and all(isinstance(x, str) for x in roles)):
            raise InputError(
                f"{place}: roles is {roles!r}. Give the options of each role, as in "
                "{'worker': ('work', 'shirk'), 'boss': ('inspect', 'trust')}."
            )
        roles = {role: checked_options(x, f"{place}, role {role!r}") for role, x in roles.items()}
        options = tuple(dict.fromkeys(option for some in roles.values() for option in some))
        if set(own.get("options", options)) != set(options):
            raise InputError(f"{place}: options are not those of its roles. Leave options out.")
        settled = {
            "options": own.get("options", options),
            "players": own.get("players", len(roles)),
        }
        for name, value in (settled | {"roles": frozendict(roles)}).items():
            setattr(cls, name, value)


class PrisonersDilemma(Game):
    """A game for two players, with the options "cooperate" and "defect".

    With the default payoffs, defecting pays more whatever the other player does. But both players
    earn more if both cooperate than if both defect.

    Attributes:
        reward: The payoff of each player when both cooperate.
        temptation: The payoff for defecting when the other player cooperates.
        sucker: The payoff for cooperating when the other player defects.
        punishment: The payoff of each player when both defect.
    """

    reward: float = parameter(1)
    temptation: float = parameter(10)
    sucker: float = parameter(-10)
    punishment: float = parameter(-1)

    options = ("cooperate", "defect")

    @property
    def highest_outcome(self) -> float:
        return max(self.reward, self.temptation, self.sucker, self.punishment)

    @property
    def mean_outcome(self) -> float:
        return (self.reward + self.temptation + self.sucker + self.punishment) / 4

    def payoffs(self, batch: Batch) -> list[PerRow]:
        (other,) = batch.others
        cooperated = other.choice == batch.index("cooperate")
        return [
            pick(cooperated, self.reward, self.sucker),
            pick(cooperated, self.temptation, self.punishment),
        ]


class MarketEntry(Game):
    """A game for four players, with the options "enter" and "stay out".

    Entering pays 10 - k * E + G, where E is the number of players who enter and G is a gamble with
    a mean of 0. Staying out pays round(G / scale), with a plus or a minus sign at equal odds. On
    each trial, G and the sign are the same for the whole group.

    The game follows Erev, Ert and Roth (2010), but was not checked against that paper.

    Attributes:
        k: How much each player who enters lowers the payoff of entering.
        high: The high value of G. The low value is the amount that makes the mean of G zero.
        p_high: The probability that G has its high value.
        scale: The number by which G is divided to give the payoff of staying out.
    """

    k: float = parameter(4, low=0, high=10)
    high: float = parameter(10, low=0)
    p_high: float = parameter(0.1, low=0, high=0.99)
    scale: float = parameter(3, low=1)

    options = ("enter", "stay out")
    players = 4

    @property
    def highest_outcome(self) -> float:
        return max(10 - self.k + self.high, max(self.high, -self._low) / self.scale + 0.5)

    @property
    def mean_outcome(self) -> float:
        return (10 - self.k * (self.players + 1) / 2) / 2

    def payoffs(self, batch: Batch) -> list[PerRow]:
        gamble = pick(batch.uniform(shared=True) < self.p_high, self.high, self._low)
        sign = 2 * (batch.uniform(shared=True) < 0.5) - 1
        entrants = 1 + sum(other.choice == batch.index("enter") for other in batch.others)
        return [10 - self.k * entrants + gamble, sign * np.floor(abs(gamble) / self.scale + 0.5)]

    @property
    def _low(self) -> float:
        return -self.high * self.p_high / (1 - self.p_high)
