"""A validator for a username in Django: in a form, on a model's field, or in a REST framework serializer.

The field keeps its own rules, and has normalised the name before any validator sees it. With VACANCY_ENABLED = False in the
settings, as for tests, Vacancy is never asked.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import connections
from django.db.models import Field, Model
from django.db.models.signals import class_prepared, pre_save
from django.utils.translation import gettext_lazy

from . import Result, Vacancy, VacancyError
from .gate import Gate, logger

_COMPLAIN_EVERY_S = 60
# A name that a form has just passed is not checked again as it is saved.
_PASS_LASTS_S = 10

_Value = TypeVar("_Value")

# The stored name of the instance whose field is being cleaned. A validator is given only the value.
_cleaning: ContextVar[str] = ContextVar("vacancy_cleaning", default="")


def user_exists(name: str, exclude: object) -> bool:
    """Ask the database as UserCreationForm does."""
    model = get_user_model()
    users = model._default_manager.filter(**{f"{model.USERNAME_FIELD}__iexact": name})
    return bool(users.exclude(pk=exclude).exists())


def _query(ask: Callable[[], _Value]) -> _Value:
    """Call ask. In an async view, that must be on another thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return ask()
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(ask)
        thread.submit(connections.close_all)
    return answer.result()


def _stored_name(model: type[Model], field: str, key: object) -> str:
    rows = model._base_manager.filter(pk=key).values_list(field, flat=True)
    return "" if key is None else _query(rows.first) or ""


class VacancyValidator:
    """Refuses a name that is not available. On a model's field, it also checks each save.

    A validation waits patience seconds for an answer, and as long again for a rate limit. It passes unchecked only if Vacancy is
    down, and not even then with fail_closed. on_unchecked is told of each such name. on_lookalike accepts one by returning True.
    status() waits timeout seconds. Where Vacancy gives no answer, the application's own query does, which is `exists`.
    With shadow, both are asked, the application is trusted, and each disagreement is logged to "vacancy".
    """

    message = gettext_lazy("This username is not available.")
    try_again_message = gettext_lazy("This username could not be checked. Please try again.")
    requires_context = True  # so REST framework passes its field

    def __init__(
        self,
        url: str,
        *,
        token: str = "",
        namespace: str = "",
        timeout: float = 0.3,
        patience: float = 5,
        fail_closed: bool = False,
        on_unchecked: Callable[[str, VacancyError], object] | None = None,
        on_lookalike: Callable[[Result], bool] | None = None,
        shadow: bool = False,
        exists: Callable[[str, object], bool] = user_exists,
    ) -> None:
        self._hints = Vacancy(url, token=token, namespace=namespace, timeout=timeout)
        client = Vacancy(url, token=token, namespace=namespace, timeout=patience)
        self._gate = Gate(client, patience, fail_closed, on_unchecked, on_lookalike)
        self._shadow = shadow
        self._exists = exists
        self._quiet_until = 0.0
        self._passed: ContextVar[tuple[str, str, float]] = ContextVar("vacancy_passed", default=("", "", 0))

    def __deepcopy__(self, memo: object) -> "VacancyValidator":
        return self

    def deconstruct(self) -> tuple[str, tuple[()], dict[str, object]]:
        """A migration gets a validator that does nothing, and so holds no URL or token."""
        return f"{__name__}.Unchecked", (), {}

    def __call__(self, name: str, exclude: object = None, *, own: str = "") -> None:
        """own is the present name of a user who may keep it. exclude is such a user's primary key."""
        own, exclude = self._own_row(own, exclude)
        status = self._judge(name, own, exclude)
        if status != "available":
            message = self.try_again_message if status == "try_again" else self.message
            raise ValidationError(message, code="unique" if status == "taken" else status)
        self._passed.set((name, own, time.monotonic() + _PASS_LASTS_S))

    def status(self, name: str, exclude: object = None, *, own: str = "") -> str:
        """Return available, taken, held, reserved, lookalike or invalid, for a live check. It gives way at any fault."""
        own, exclude = self._own_row(own, exclude)
        return self._decide(name, own, exclude, self._hint(name, own, exclude))

    async def astatus(self, name: str, exclude: object = None, *, own: str = "") -> str:
        """Return status(), without holding up the event loop."""
        return str(await sync_to_async(self.status)(name, exclude, own=own))

    def guard(self, model: type[Model] | None = None, field: str = "") -> "VacancyValidator":
        """Check a field whenever it is saved with a new value. The default is the user model's username."""

        def check(instance: Model, raw: bool, update_fields: frozenset[str] | None, **_: object) -> None:
            guarded = model or get_user_model()
            if raw or not isinstance(instance, guarded) or not getattr(settings, "VACANCY_ENABLED", True):
                return
            attribute = field or guarded.USERNAME_FIELD
            if update_fields is None or attribute in update_fields:
                self._check_save(getattr(instance, attribute), _stored_name(guarded, attribute, instance.pk))

        pre_save.connect(check, weak=False, dispatch_uid=(id(self), model, field))
        return self

    def _check_save(self, name: str | None, own: str) -> None:
        passed, passed_own, until = self._passed.get()
        self._passed.set(("", "", 0))
        if name and not (name == passed and own == passed_own and time.monotonic() < until):
            self(name, own=own)
            self._passed.set(("", "", 0))

    def _own_row(self, own: str, exclude: object) -> tuple[str, object]:
        """Say which row to leave out, by its name if possible, since that needs no id-column."""
        if hasattr(exclude, "source_attrs") and hasattr(exclude, "parent"):  # a serializer's field
            return getattr(exclude.parent.instance, exclude.source_attrs[-1], "") or "", None
        if exclude is not None and self._exists is user_exists:
            return _stored_name(get_user_model(), get_user_model().USERNAME_FIELD, exclude), None
        return ("", exclude) if exclude is not None else (own or _cleaning.get(), None)

    def _judge(self, name: str, own: str, exclude: object) -> str:
        if own and name == own:
            return "available"
        if self._shadow or not getattr(settings, "VACANCY_ENABLED", True):
            return self._decide(name, own, exclude, self._hint(name, own, exclude))
        status = self._gate.judge(name, own=own, exclude=exclude)
        return self._decide(name, own, exclude, "") if status == "unchecked" else status

    def _decide(self, name: str, own: str, exclude: object, hint: str) -> str:
        """Return Vacancy's hint, if it has given one and is trusted, or else the application's verdict."""
        if hint and not self._shadow:
            return hint
        # Django runs every validator, even after another has refused what Postgres cannot be asked about.
        if any(character == "\x00" or "\ud800" <= character <= "\udfff" for character in name):
            return "invalid"
        status = "taken" if name.upper() != own.upper() and _query(lambda: self._exists(name, exclude)) else "available"
        if hint and (hint == "available") != (status == "available"):
            logger.warning("Vacancy disagrees with the application: %r is %s, and not %s", name, hint, status)
        return status

    def _hint(self, name: str, own: str, exclude: object) -> str:
        if not getattr(settings, "VACANCY_ENABLED", True):
            return ""
        try:
            result = self._hints.check(name, own=own, exclude=exclude)
        except VacancyError as error:
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _COMPLAIN_EVERY_S
                logger.warning("Vacancy gave no answer, so the database does: %s", error)
            return ""
        return "" if result.status == "invalid" else result.status


class Unchecked:
    """What a migration holds in place of a VacancyValidator."""

    def __call__(self, name: str) -> None:
        """Accept any name."""

    def deconstruct(self) -> tuple[str, tuple[()], dict[str, object]]:
        return f"{__name__}.Unchecked", (), {}


def _adopt(model: type[Model], field: Field, validator: VacancyValidator) -> None:
    """Have a validator on a model's field know whose name it is judging, and check each save."""
    clean = field.clean

    def clean_for_instance(value: object, instance: Model | None) -> object:
        reset = _cleaning.set(_stored_name(model, field.name, getattr(instance, "pk", None)))
        try:
            return clean(value, instance)
        finally:
            _cleaning.reset(reset)

    field.clean = clean_for_instance
    validator.guard(model, field.name)


def _adopt_fields(sender: type[Model], **_: object) -> None:
    for field in sender._meta.local_fields:
        for validator in field._validators:
            if isinstance(validator, VacancyValidator) and sender.__module__ != "__fake__":  # which is a migration's
                _adopt(sender, field, validator)


class_prepared.connect(_adopt_fields)
