"""The start of a trial: who plays with whom, and who neighbours whom."""

import numpy as np

from ibl_abm.core.arrays import Array, compiled
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose, stream, substream, uniform
from ibl_abm.engine.history import History
from ibl_abm.engine.population import Population
from ibl_abm.engine.ties import Groups, Neighbours

MATCHINGS = ("fixed", "random", "neighbours")


def match(history: History, population: Population) -> None:
    """Draft the ties of the next trial."""
    trial, network = history.completed + 1, population.network
    for drafted in (history.neighbours, history.matched, history.paid_to_partners):
        drafted.pop(trial, None)
    if network is not None and history.last_trial is not None:  # those who have ended are gone
        key = network, np.count_nonzero(playing := history.last_trial >= trial)
        if population.kept.get(match, (None,))[0] != key:
            population.kept[match] = key, network.keeping(playing[network.targets])
        network = population.kept[match][1]
    if network is not None:
        history.neighbours[trial] = network
    if population.matching == "random":
        history.matched[trial] = _drawn(history, population)
    elif population.matching == "neighbours":
        assert network is not None
        history.matched[trial] = _opponents(history, population, network)
    elif history.places.vacant and history.players > 1:
        _check_fixed(history, population)


def _check_fixed(history: History, population: Population) -> None:
    held = np.count_nonzero(history.places.ids.reshape(-1, history.players), axis=1)
    if (short := held % history.players > 0).any():
        group = int(short.argmax())
        label = population.labels.item(history.places.problems[group * history.players])
        raise InputError(
            f"Trial {history.completed + 1}: group {group + 1} of problem {label!r} has "
            f"{held[group]} of its {history.players} players. Fill it with add_participants, or "
            "remove its other players too. To replace a player, use renew()."
        )


def _drawn(history: History, population: Population) -> Groups:
    """Shuffle the participants of each problem, or of each of its roles, into groups."""
    places, players = history.places, history.players
    key = (places.version if places.vacant else 0, history.rows)
    if population.kept.get(_drawn, (None,))[0] != key:
        population.kept[_drawn] = key, *_pools(history, population)
    _, rows, starts, order = population.kept[_drawn]
    rows = rows.copy()
    _shuffle(rows, starts, stream(history.root, Purpose.MATCHING, history.completed + 1))
    return Groups(rows[order].reshape(-1, players), history.rows)


def _pools(history: History, population: Population) -> tuple[Array, Array, Array]:
    """Return the rows by pool, where each pool starts, and the order that deals them to seats."""
    players, roles = history.players, list(population.roles or [None])
    pools, order, dealt = [], [], 0
    for problem, label in enumerate(population.labels.tolist()):
        rows = history.places.rows_of(problem)
        own = [
            rows[history.places.numbers[rows] % len(roles) == role] for role in range(len(roles))
        ]
        if len(rows) % players or len(set(map(len, own))) > 1:
            counts = [
                f"{len(x):,} in the role {role!r}" for x, role in zip(own, roles, strict=True)
            ]
            held = " and ".join(counts) if population.roles else f"{len(rows):,} participants"
            raise InputError(
                f"Trial {history.completed + 1}: problem {label!r} has {held}, who do not make "
                f"whole groups of {players}. Add or remove participants until they do."
            )
        pools += own
        order.append(dealt + np.arange(len(rows)).reshape(len(roles), -1).T.ravel())
        dealt += len(rows)
    starts = np.cumsum([0, *map(len, pools)])
    return np.concatenate(pools).astype(np.int32), starts, np.concatenate(order)


@compiled
def _shuffle(rows: Array, starts: Array, key: int) -> None:
    """Shuffle each pool, by the method of Fisher and Yates."""
    row_key = substream(key, 0)
    for pool in range(len(starts) - 1):
        first = starts[pool]
        for i in range(starts[pool + 1] - 1, first, -1):
            j = first + int(uniform(row_key, np.uint32(i)) * (i - first + 1))
            rows[i], rows[j] = rows[j], rows[i]


def _opponents(history: History, population: Population, network: Neighbours) -> Neighbours:
    """Return the links along which games are played. With roles, they join different roles."""
    if not network.is_mutual:
        raise InputError(
            "matching='neighbours' needs links that run both ways, and this network has some that "
            "do not. Give an undirected graph: network.to_undirected()."
        )
    if (roles := history.places.roles) is None:
        return network
    if population.kept.get(_opponents, (None,))[0] is not network:
        differ = roles[network.sources] != roles[network.targets]
        population.kept[_opponents] = network, network.keeping(differ)
    opponents: Neighbours = population.kept[_opponents][1]
    return opponents
