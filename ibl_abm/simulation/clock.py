"""A Mesa model whose `time` is its number of completed trials."""

import math

import mesa

from ibl_abm.core.errors import InputError
from ibl_abm.core.random import TakesRng


class TrialClock(TakesRng, mesa.Model):  # type: ignore[misc]
    """A model whose clock moves only when a trial is completed.

    Mesa counts every call of `step`, even a call that fails or plays no trial. Scheduled events
    would then fire at the wrong trial. Mesa has no public way to hold its clock, so this class
    overrides the two private methods that move the clock.
    """

    time: float

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        raise NotImplementedError

    def _start_clock(self) -> None:
        self.time = 0.0
        self._event_list.clear()  # Mesa has scheduled a step for every unit of time

    def reset_rng(self, rng: object = None) -> None:
        """Refuse a new seed, because the first seed fixes every draw of a run.

        Args:
            rng: The seed that was asked for.

        Raises:
            InputError: Always. Make a new simulation with the new seed instead.
        """
        raise InputError(
            "A simulation cannot be given another seed, since the first fixes all its draws. "
            f"Make a new one, as in {type(self).__name__}(..., rng={1 if rng is None else rng})."
        )

    def reset_randomizer(self, seed: object = None) -> None:
        """Refuse a new seed, as `reset_rng` does.

        Args:
            seed: The seed that was asked for.

        Raises:
            InputError: Always. Make a new simulation with the new seed instead.
        """
        self.reset_rng(seed)

    def _wrapped_step(self) -> None:
        try:
            super()._wrapped_step()
        finally:
            if self.time != self.trial:
                self.time = float(self.trial)

    def _advance_time(self, until: float) -> None:
        """Play the trials up to a time, and fire the events between them."""
        done, has_no_events = self.trial, self._event_list.is_empty
        while (trial := done + 1) <= until:
            if not has_no_events():
                super()._advance_time(math.nextafter(trial, 0))
            self.time = float(trial)
            try:
                self.__dict__["steps"] += 1  # Mesa's `_do_step` would also write to its log
                self._user_step()
            finally:
                if (done := self.trial) != trial:
                    self.time = float(done)
            if done < trial:
                return
        if not has_no_events():
            super()._advance_time(max(until, self.time))
        elif done < until and self.time < until:
            self.time = float(until)
