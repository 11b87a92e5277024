"""What every problem is."""

from typing import TYPE_CHECKING, Any

from ibl_abm.batch import Batch
from ibl_abm.errors import InputError
from ibl_abm.history import Option
from ibl_abm.parameters import Parameterised


class Problem(Parameterised):
    """A choice between options that pay. Its fields are its parameters.

    Attributes:
        options: The names of the options.
        highest_outcome: The most that an option can pay, from which an unset prior is settled;
            None if that is not known.
    """

    if TYPE_CHECKING:  # a subclass may give each as a constant, a field or a property

        @property
        def options(self) -> tuple[Option, ...]: ...
        @property
        def highest_outcome(self) -> float | None: ...
    else:
        highest_outcome = None

    def payoffs(self, batch: Batch) -> Any:
        """Return what each option pays on this trial: a number, or one for each row.

        Give a list in the order of `options`, or a dict by name.
        """
        raise InputError("it pays nothing. Write a method `payoffs(self, batch)`.")
