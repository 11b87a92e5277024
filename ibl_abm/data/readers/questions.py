"""What the reader asks where a file could mean several things."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ibl_abm.core.errors import InputError

Answer = tuple[str, Mapping[str, Any]]
"""What the file may mean, and the arguments of `read_trials` that say so."""


class Question(NamedTuple):
    """What is unclear, and each way to settle it."""

    text: str
    answers: Sequence[Answer]

    def worded(self, for_command: bool) -> str:
        """Return it with its answers as Python's arguments, or as a command's options."""
        write = _as_options if for_command else _as_arguments
        return "\n    ".join([self.text, *(f"{case}: {write(x)}" for case, x in self.answers)])


class UnclearFileError(InputError):
    """All that a user must say before a file can be read."""

    def __init__(self, questions: Sequence[Question], source: str = "") -> None:
        super().__init__(questions, source)
        self.questions, self.source = questions, source

    def __str__(self) -> str:
        return self.worded(for_command=False)

    def worded(self, for_command: bool) -> str:
        """Return the message for Python, or for the command line."""
        lines = [question.worded(for_command) for question in self.questions]
        if len(lines) == 1:
            return f"{self.source}: {lines[0]}"
        numbered = (f"{at}. {x[0].upper()}{x[1:]}" for at, x in enumerate(lines, start=1))
        head = f"{self.source}: {len(lines)} things are unclear. Answer them all together."
        return "\n".join([head, *numbered])


def _as_arguments(answer: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in answer.items())


def _as_options(answer: Mapping[str, Any]) -> str:
    return shlex.join(word for name, value in answer.items() for word in _option(name, value))


def _option(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from (f"--{name.removesuffix('s')}", f"{key}={_typed(item)}")
    else:
        for item in value if isinstance(value, list) else [value]:
            yield from [f"--{name}={item}"] if str(item)[:1] == "-" else [f"--{name}", _typed(item)]


def _typed(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}:{_typed(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(_typed, value))
    return "none" if value is None else str(value).replace(",", r"\,")
