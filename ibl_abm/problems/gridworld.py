"""A maze on a grid."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
lazy from scipy.ndimage import label

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.payoffs import OUTCOME
from ibl_abm.problems.episodic import Episodic, Move, Situation

_DOWN, _RIGHT = np.array([-1, 1, 0, 0]), np.array([0, 0, -1, 1])


class Gridworld(Episodic):
    """A maze, with the options "up", "down", "left" and "right".

    The situation is the participant's `row` and `column`, counted from 0 at the top left. A step
    into a wall or over the edge leaves the participant in place. A step onto a goal pays that
    goal's amount, without any cost, and ends the episode.

    Attributes:
        layout: A list of strings, one for each row. "S" is a start, "#" a wall and "." a free cell.
            Any other character is a goal. If there are several starts, each episode draws one.
        goals: What each goal pays, by its character.
        limit: The number of steps after which an episode is cut off.
        step_cost: What is lost on a step to a free cell.
        wall_cost: What is lost on a step into a wall or over the edge, in place of `step_cost`.

    Raises:
        InputError: If the rows differ in length, if there is no start, if a character is not in
            `goals` or a goal is not in the layout, or if there is no limit and no way to a goal.

    Examples:
        >>> from ibl_abm import IBL, EqualCredit, Gridworld, Simulation
        >>> maze = Gridworld(["S.#a", "....", "#..b"], goals={"a": 0.3, "b": 1.0}, limit=31)
        >>> trials = Simulation(maze, EqualCredit(IBL(prior=0.4)), episodes=20, rng=1).run()
        >>> trials.mean_return("episode").index[-1].item()
        20
    """

    layout: Sequence[str]
    goals: Mapping[str, float]
    limit: int | None = None
    step_cost: float = parameter(0, low=0)
    wall_cost: float = parameter(0, low=0)

    options = ("up", "down", "left", "right")

    @property
    def highest_outcome(self) -> float:
        return max(-self.step_cost, -self.wall_cost, *self.goals.values())

    def starts(self, batch: Batch) -> Situation:
        starts = self._starts
        if starts.shape[1] > 1:
            row, column = starts[:, (batch.uniform() * starts.shape[1]).astype(int)]
        else:
            row, column = starts.repeat(batch.size, axis=1)
        return {"row": row, "column": column}

    def moves(self, situation: Situation, choice: Array, batch: Batch) -> Move:
        row, column = situation["row"].copy(), situation["column"].copy()
        paid, done = np.empty(batch.size), np.empty(batch.size, bool)
        costs = self.step_cost, self.wall_cost
        _move(row, column, paid, done, np.asarray(choice), self._amounts, *costs)
        return Move({"row": row, "column": column}, paid, done)

    @cached_property
    def _starts(self) -> Array:
        return np.argwhere(self._cells == "S").T

    @cached_property
    def _cells(self) -> Array:
        return np.array([list(row) for row in self.layout])

    @cached_property
    def _amounts(self) -> Floats:
        """What a step onto each cell pays: NaN for a free cell, and minus infinity for a wall."""
        amounts = {"#": -np.inf, **self.goals}
        return np.array([[amounts.get(mark, np.nan) for mark in row] for row in self.layout])

    def _check(self) -> None:
        super()._check()
        rows = self.layout.split() if isinstance(self.layout, str) else self.layout
        is_list = isinstance(rows, list | tuple) and all(isinstance(row, str) for row in rows)
        if not is_list or len(set(map(len, rows))) != 1:
            raise InputError(
                f"Gridworld: layout is {self.layout!r}. Give a list of strings of one length, such "
                "as ['S.#', '..a']."
            )
        if not isinstance(self.goals, Mapping):
            raise InputError(
                f"Gridworld: goals is {self.goals!r}. Give a dict, such as {{'a': 1}}."
            )
        if "S" not in (marks := set("".join(rows))):
            raise InputError("Gridworld: the layout has no start. Mark a cell with 'S'.")
        if strays := marks.difference("S#.").symmetric_difference(self.goals):
            raise InputError(
                f"Gridworld: {min(strays, key=str)!r} must be in both the layout and goals, or in "
                "neither. A goal is any one character but 'S', '#' and '.'."
            )
        goals = {k: OUTCOME.check(x, f"Gridworld: the goal {k!r}") for k, x in self.goals.items()}
        object.__setattr__(self, "layout", tuple(rows))
        object.__setattr__(self, "goals", frozendict(goals))
        if self.limit is None and not self._always_has_a_way():
            raise InputError(
                "Gridworld: no goal can be reached from a start, so an episode would never end. "
                "Open a way, or set a limit."
            )

    def _always_has_a_way(self) -> bool:
        areas = label(self._cells != "#")[0]
        with_goal = areas[np.isin(self._cells, list(self.goals))]
        return bool(np.isin(areas[self._cells == "S"], with_goal).all())


@compiled
def _move(
    row: Array,
    column: Array,
    paid: Floats,
    done: Array,
    choice: Array,
    amounts: Floats,
    step_cost: PerRow,
    wall_cost: PerRow,
) -> None:
    height, width = amounts.shape
    for i in range(len(row)):
        down, right = row[i] + _DOWN[choice[i]], column[i] + _RIGHT[choice[i]]
        amount = amounts[down, right] if 0 <= down < height and 0 <= right < width else -np.inf
        done[i] = np.isfinite(amount)
        if amount == -np.inf:
            paid[i] = -of_row(wall_cost, i)
        else:
            row[i], column[i], paid[i] = down, right, amount if done[i] else -of_row(step_cost, i)
