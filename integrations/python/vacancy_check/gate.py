"""The rule for a signup or a rename. A live hint may give way at any fault, but this gives way only to a true outage."""

import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import Result, Vacancy, VacancyError

logger = logging.getLogger("vacancy")

# No server accepts a longer name, and a much longer one could break the connection, which would pass for an outage.
_LONGEST = 1024


def _is_busy(error: VacancyError) -> bool:
    return error.status == 429 or error.reason == "busy"


def _is_outage(error: VacancyError) -> bool:
    return error.status in (0, 502, 503, 504) and not _is_busy(error)


@dataclass(frozen=True)
class Gate:
    """Decides on a name that is about to be stored. patience is how many seconds it waits for a rate limit."""

    client: Vacancy
    patience: float
    fail_closed: bool = False
    on_unchecked: Callable[[str, VacancyError], object] | None = None
    on_lookalike: Callable[[Result], bool] | None = None

    def judge(self, name: str, *, own: str = "", exclude: object = None) -> str:
        """Return a Result's status, or "unchecked" if an outage lets the name through, or "try_again"."""
        if len(name) > _LONGEST:
            return "invalid"
        try:
            result = self._insist(name, own, exclude)
        except VacancyError as error:
            return self._unanswered(name, error)
        accepted = result.status == "lookalike" and self.on_lookalike is not None and self.on_lookalike(result) is True
        return "available" if accepted else result.status

    def _insist(self, name: str, own: str, exclude: object) -> Result:
        """Wait out a rate limit. Each request has the whole time-out, or the last would pass for an outage."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return self.client.check(name, own=own, exclude=exclude)
            except VacancyError as error:
                pause = max(error.retry_after, 1) * random.uniform(1, 1.25)
                if not _is_busy(error) or time.monotonic() + pause > deadline:
                    raise
                time.sleep(pause)

    def _unanswered(self, name: str, error: VacancyError) -> str:
        if self.fail_closed or not _is_outage(error):
            logger.error("Vacancy could not check %r: %s", name, error)
            return "try_again"
        logger.warning("Vacancy gave no answer, so %r passes unchecked: %s", name, error)
        if self.on_unchecked:
            self.on_unchecked(name, error)
        return "unchecked"
