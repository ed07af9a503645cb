"""A validator for a Django form's username field.

The form keeps its own rules: its field has normalised the name before any validator sees it, and its other validators
say what is valid. Vacancy answers only whether the name is held, reserved or a look-alike.
"""

import logging
import time
from collections.abc import Callable

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy

from . import Result, Vacancy, VacancyError

logger = logging.getLogger("vacancy")

_COMPLAIN_EVERY_S = 60


def user_exists(name: str, exclude: object) -> bool:
    """Ask the database as UserCreationForm does."""
    model = get_user_model()
    users = model._default_manager.filter(**{f"{model.USERNAME_FIELD}__iexact": name})
    return bool(users.exclude(pk=exclude).exists())


class VacancyValidator:
    """Refuses a name that is not available.

    If Vacancy gives no answer within timeout seconds, the application's own query does, which is `exists`.
    With shadow, both are asked, the application is trusted, and each disagreement is logged to "vacancy".
    """

    message = gettext_lazy("This username is not available.")

    def __init__(
        self,
        url: str,
        *,
        token: str = "",
        namespace: str = "",
        timeout: float = 0.3,
        shadow: bool = False,
        exists: Callable[[str, object], bool] = user_exists,
    ) -> None:
        self._client = Vacancy(url, token=token, namespace=namespace, timeout=timeout)
        self._shadow = shadow
        self._exists = exists
        self._quiet_until = 0.0

    def __call__(self, name: str, exclude: object = None) -> None:
        """exclude is the primary key of a user who may keep their own name."""
        status = self.status(name, exclude)
        if status != "available":
            raise ValidationError(self.message, code="unique" if status == "taken" else status)

    def status(self, name: str, exclude: object = None) -> str:
        """Return available, taken, held, reserved or lookalike."""
        result = self._ask(name, exclude)
        if result and not self._shadow:
            return result.status
        # Django runs every validator, even after another has refused a NUL, which Postgres cannot be asked about.
        status = "taken" if "\x00" not in name and self._exists(name, exclude) else "available"
        if result and result.available != (status == "available"):
            logger.warning("Vacancy disagrees with the application: %r is %s, and not %s", name, result.status, status)
        return status

    def _ask(self, name: str, exclude: object) -> Result | None:
        try:
            result = self._client.check(name, exclude=exclude)
        except VacancyError as error:
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _COMPLAIN_EVERY_S
                logger.warning("Vacancy gave no answer, so the database does: %s", error)
            return None
        return None if result.status == "invalid" else result
