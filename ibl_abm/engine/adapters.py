"""The adapter that runs rules written for one participant on a batch."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised
from ibl_abm.core.random import Purpose
from ibl_abm.core.stacking import fingerprint, stack_of, unstacked
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.company import Companies, Company
from ibl_abm.engine.experience import Experience
from ibl_abm.engine.history import Option


class Player(Experience):
    """A read-only view of a participant, valid only during one call of a policy or problem."""

    __slots__ = ("_history", "_i", "_row", "_turn")
    _i: int
    _turn: _Turn

    def __init__(self, turn: _Turn, i: int, row: int) -> None:
        for name, value in zip(Player.__slots__, (turn.history, i, row, turn), strict=True):
            object.__setattr__(self, name, value)

    @property
    def unique_id(self) -> int:
        """The number of the participant in the trials, counting from 1."""
        return self._history.places.id_of(self._row)

    @property
    def role(self) -> str | None:
        """The name of the participant's role in the game; None if the problem has no roles."""
        roles = self._history.places.roles
        return None if roles is None else str(roles[self._row])

    @property
    def model(self) -> Any:
        """The simulation. In a `fork`, this is the copy."""
        return self._turn.batch.model

    @property
    def agent(self) -> Any:
        """The `Participant`, which is a Mesa agent, with any attributes that you gave it."""
        return self._turn.batch.model.participant_in(self._row)

    @property
    def choice(self) -> Option:
        """The option chosen on this trial. Outside a problem's `pay`, this raises `InputError`."""
        if not self._turn.batch.knows_choices:
            raise InputError("all choose at once, so `choice` is not known yet. Use `last_choice`.")
        index: int = self._history.choices.item(self._turn.known[0], self._row)
        return self._history.options[index]

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise InputError(
            f"participant.{name} cannot be set here. Work it out from participant.history, or "
            "write the batch form, which can keep a running state."
        )

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in state[1].items():  # in a fork
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<participant {self.unique_id} on trial {self._turn.batch.run_trial}>"

    def _known(self) -> tuple[int, Any]:
        return self._turn.known

    def _now(self) -> int:
        return self._turn.batch.run_trial

    def _prior(self) -> float | None:
        return None


class ParticipantView(Player):
    """One participant, as a policy's `choose` or a problem's `pay` sees the participant.

    A problem's `situation` and `offer` get a view too. The view is read-only, and is valid only
    during the call. A policy gets the outcomes that the participant saw, and a problem gets the
    outcomes that were paid.
    """

    __slots__ = ()

    @property
    def trial(self) -> int:
        """The number of this trial, from 1. A policy gets `own_trial`, and a problem the run's."""
        batch = self._turn.batch
        return batch.run_trial - (self._born() if batch.cohort.purpose is Purpose.POLICY else 0)

    @property
    def last_choice(self) -> Option | None:
        """The option chosen last; None before the first choice."""
        return self._turn.last_choices[self._i]

    @property
    def own_trial(self) -> int:
        """The number of this trial, counting from the participant's own first trial."""
        return self._turn.batch.run_trial - self._born()

    @property
    def trials(self) -> int:
        """The number of trials that are planned for the run."""
        by_row = self._history.planned_by_row
        return self._history.planned if by_row is None else int(by_row[self._row])

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of the options that can be chosen on this trial."""
        names, is_open = self._history.options, self._history.open.get(self._turn.batch.run_trial)
        if is_open is None:
            return names
        return tuple(compress(names, is_open[:, self._row].tolist()))

    @property
    def situation(self) -> dict[str, Any]:
        """This trial's attribute values by name. A value that differs by option is a dict."""
        i = self._i
        return {name: values[i] for name, values in self._turn.situations.items()}

    @property
    def rng(self) -> np.random.Generator:
        """A NumPy random generator that is seeded for this participant and this trial."""
        return self._turn.generator(self._i)

    @property
    def group_rng(self) -> np.random.Generator:
        """A generator that gives every player of a group the same draws."""
        return self._turn.generator(self._i, shared=True)

    @property
    def others(self) -> Company:
        """The other players that the participant meets on this trial, from the next seat on."""
        return Company(self._turn.others, self._i, self._row)

    @property
    def neighbours(self) -> Company:
        """The participant's neighbours in the network. With no network, this raises an error."""
        return Company(self._turn.neighbours, self._i, self._row)

    @property
    def kept(self) -> dict[Any, Any]:
        """A dict for objects that belong to this place, such as an outside environment."""
        return self._history.kept.setdefault(self._row, {})

    def publish(self, name: str, value: float) -> None:
        """Make a number available to `explain()` and to `record=`.

        Args:
            name: The name under which the number is shown and recorded.
            value: The number for this participant on this trial.
        """
        batch = self._turn.batch
        if name not in self._turn.published:
            self._turn.published[name] = np.full(batch.size, np.nan)
        batch.quantities[name] = self._turn.published[name]
        batch.quantities[name][self._i] = value

    def own(self, rule: Parameterised, method: Callable[..., Any]) -> dict[Option, float]:
        """Call a batch method, and take this participant's part of the result.

        Args:
            rule: The policy or problem that the method belongs to.
            method: A function of the rule and a batch, such as the class's `probabilities`.

        Returns:
            The participant's value for each open option.
        """
        turn, rule = self._turn, stack_of(rule)
        if (method, id(rule)) not in turn.asked:
            # A rule made afresh for each participant is asked once too, if it is always the same.
            rule = turn.rules.setdefault(fingerprint(rule), rule)
        if (method, id(rule)) not in turn.asked:
            turn.asked[method, id(rule)] = turn.batch.by_option(method(rule, turn.batch))
        own = turn.asked[method, id(rule)][:, self._i].tolist()
        by_name = dict(zip(self._history.options, own, strict=True))
        return {option: by_name[option] for option in self.options}

    def _prior(self) -> Any:
        return self._history.prior_of(self._turn.own_rules[self._i], self._row)


class _Turn:
    """What the views of a cohort share. It is moved on to each new batch."""

    def __init__(self, batch: Batch) -> None:
        self.history = batch.cohort.history
        self._generators = [np.random.Generator(np.random.PCG64(0)) for _ in range(2)]
        self._bits = [generator.bit_generator for generator in self._generators]
        self._state: Any = self._bits[0].state
        self._players: dict[int, Player] = {}

    def start(self, batch: Batch, rules: Sequence[Parameterised]) -> None:
        self.batch, self.own_rules = batch, rules
        self.known = batch.run_trial - 1, batch.known_outcomes()
        self.published: dict[str, Any] = {}
        self.rules: dict[Hashable, Parameterised] = {}
        self.asked: dict[tuple[Any, int], Any] = {}
        self._seeded = [-1, -1]
        self._seeds: dict[bool, list[int]] = {}
        # Set aside whether needed or not, so that later draws keep their places.
        self._first_draw = batch.reserve_draws(4)
        for name in ("last_choices", "situations", "others", "neighbours"):
            vars(self).pop(name, None)

    @cached_property
    def last_choices(self) -> list[Option | None]:
        names = [*self.history.options, None]
        return [names[index] for index in self.batch.last_choice.tolist()]

    @cached_property
    def situations(self) -> dict[str, list[Any]]:
        """Each attribute's value by row: a dict by option, if it was given so."""
        names, found = self.history.options, {}
        for name, codes in self.batch.attribute_codes().items():
            given = self.history.memory.situations.vocabulary(name).given
            found[name] = [
                {names[at]: given(x) for at, x in enumerate(own) if x >= 0}
                if own[1:]
                else given(own[0])
                for own in codes[:, self.batch.cohort.index].T.tolist()
            ]
        return found

    @cached_property
    def others(self) -> Companies:
        return Companies(self.batch.others, self._player)

    @cached_property
    def neighbours(self) -> Companies:
        return Companies(self.batch.neighbours, self._player)

    def _player(self, row: int) -> Player:
        if row not in self._players:
            self._players[row] = Player(self, 0, row)
        return self._players[row]

    def generator(self, i: int, shared: bool = False) -> np.random.Generator:
        """Return a generator, set to a row's stream: making a new one takes far longer."""
        if self._seeded[shared] != i:
            if shared not in self._seeds:
                first = self._first_draw + 2 * shared
                draws = [self.batch.drawn(first + half, shared) for half in range(2)]
                high, low = (np.array(draws) * 2**32).astype(np.int64).tolist()
                self._seeds[shared] = [a << 64 | b for a, b in zip(high, low, strict=True)]
            self._state["state"]["state"] = self._seeds[shared][i]
            self._bits[shared].state, self._seeded[shared] = self._state, i
        return self._generators[shared]


def each[Value: Parameterised](
    rule: Value, batch: Batch
) -> Iterator[tuple[Value, ParticipantView]]:
    """Return each participant of a batch, paired with the rule at that participant's values."""
    # By depth too, since a rule may wrap another of its own class.
    kept, key = batch.cohort.kept, (type(rule), len(list(rule.parts())))
    if key not in kept:
        turn = _Turn(batch)
        views = [ParticipantView(turn, i, row) for i, row in enumerate(batch.cohort.rows.tolist())]
        kept[key] = [turn, views, None, []]
    turn, views, last_rule, rules = kept[key]
    if last_rule is not rule:
        kept[key][2:] = rule, (rules := unstacked(rule, batch.size))
    turn.start(batch, rules)
    return zip(rules, views, strict=True)
