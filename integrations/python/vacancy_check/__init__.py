"""A client of Vacancy's HTTP API, on the standard library alone."""

import json
import socket
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, fields
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from threading import Timer
from typing import Literal
from urllib.parse import urlsplit
from uuid import UUID

__all__ = ["Key", "Result", "Vacancy", "VacancyError"]

_MAX_NAMES = 1000
# This keeps a body under the server's limit, however JSON escapes it.
_MAX_CHARACTERS = 65_536

Key = str | int | UUID | bytes


@dataclass(frozen=True)
class Result:
    """The answer about one name."""

    name: str
    normalized: str
    available: bool
    status: Literal["available", "taken", "held", "lookalike", "reserved", "invalid"]
    source: Literal["filter", "cache", "postgres", "policy"]
    reason: str
    staleness_ms: int
    detail: str = ""
    resembles: str = ""


class VacancyError(Exception):
    """A refusal by the server or, with a status of 0, no answer from it. The name may or may not be free.

    reason is "busy" for a 503 that load may have caused.
    """

    def __init__(self, message: str, status: int = 0, retry_after: int = 0, max_names: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.max_names = max_names
        self.reason = reason


class Vacancy:
    """A client that threads may share. timeout is of a whole request, in seconds.

    It does not try again after an error. It follows no redirect and uses no proxy, so its token goes only to url.
    """

    def __init__(self, url: str, *, token: str = "", namespace: str = "", timeout: float = 5) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the URL must begin with http:// or https:// and a host")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):  # the standard library's own error would quote it
            raise ValueError("the token must be one line of ASCII")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._namespace = namespace
        self._timeout = timeout

    def check(
        self, name: Key, *, scope: object = None, exclude: object = None, own: str = "", max_staleness: str = "", stale_if_error: str = ""
    ) -> Result:
        """Say whether a name is free. One that is taken or invalid is a result, and not an error."""
        return self.check_all([name], scope=scope, exclude=exclude, own=own, max_staleness=max_staleness, stale_if_error=stale_if_error)[0]

    def has(self, key: Key, *, scope: object = None, stale_if_error: str = "") -> bool:
        """Say whether the table holds a key. It raises, and never returns False, if it cannot know or the key is invalid."""
        result = self.check(key, scope=scope, stale_if_error=stale_if_error)
        if result.source == "policy":
            raise ValueError(result.detail)
        return result.status in ("taken", "held")

    def check_all(
        self,
        names: Iterable[Key],
        *,
        scope: object = None,
        exclude: object = None,
        own: str = "",
        max_staleness: str = "",
        stale_if_error: str = "",
    ) -> list[Result]:
        """Check any number of names, and answer in order."""
        options = {"scope": scope, "exclude": exclude, "own": own, "max_staleness": max_staleness, "stale_if_error": stale_if_error}
        question = {key: str(value) for key, value in options.items() if value not in (None, "")} | {"namespace": self._namespace}
        asked, most = [_text(name) for name in names], _MAX_NAMES
        results: list[Result] = []
        while len(results) < len(asked):
            batch = _fitting(asked[len(results) : len(results) + most])
            try:
                results += _results(batch, self._post("/v1/check", {**question, "names": batch}))
            except VacancyError as error:
                if not 0 < error.max_names < len(batch):
                    raise
                most = error.max_names
        return results

    def sync(self) -> None:
        """Return once no check, on any node, can miss what was committed before the call. It needs a token."""
        if self._post("/v1/sync", {}).get("synced") is not True:
            raise VacancyError("the reply is not Vacancy's", 200)

    def _post(self, path: str, body: Mapping[str, object]) -> dict[str, object]:
        try:
            response, text = self._exchange(path, json.dumps(body).encode())
        except (OSError, HTTPException) as error:
            raise VacancyError(f"Vacancy does not answer: {error}") from error
        try:
            reply = dict(json.loads(text))
        except (ValueError, TypeError):
            reply = {}  # it is a proxy's
        if response.status == 200:
            return reply
        wait = response.headers.get("Retry-After", "")
        detail = reply.get("detail", f"HTTP {response.status}")
        raise VacancyError(detail, response.status, int(wait) if wait.isdigit() else 0, reply.get("max_names", 0), reply.get("reason", ""))

    def _exchange(self, path: str, body: bytes) -> tuple[HTTPResponse, bytes]:
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        sockets: list[socket.socket] = []
        # A socket's own time-out starts again with each byte.
        alarm = Timer(self._timeout, _cut, [sockets])
        with closing(kind(self._url.hostname or "", self._url.port or kind.default_port, timeout=self._timeout)) as connection:
            alarm.start()
            try:
                connection.connect()
                sockets.append(connection.sock)
                connection.request("POST", self._url.path.rstrip("/") + path, body, self._headers)
                with connection.getresponse() as response:
                    text = response.read()
                if alarm.finished.is_set() or not sockets:
                    raise TimeoutError("timed out")
                return response, text
            finally:
                alarm.cancel()


def _cut(sockets: list[socket.socket]) -> None:
    with suppress(OSError, IndexError):  # it has just been closed, or is still connecting
        sockets.pop().shutdown(socket.SHUT_RDWR)


def _text(key: Key) -> str:
    if isinstance(key, bytes):
        return key.hex()
    if isinstance(key, str | int | UUID) and not isinstance(key, bool):
        return str(key)
    raise TypeError(f"a name must be a str, and a key may also be an int, a UUID or bytes, but not {type(key).__name__}")


def _fitting(names: list[str]) -> list[str]:
    size = 0
    for count, name in enumerate(names):
        size += len(name)
        if count > 0 and size > _MAX_CHARACTERS:
            return names[:count]
    return names


def _results(names: list[str], reply: dict[str, object]) -> list[Result]:
    answers = reply.get("results")
    if not isinstance(answers, list) or len(answers) != len(names):
        raise VacancyError("the reply is not Vacancy's", 200)
    return [_result(name, answer) for name, answer in zip(names, answers, strict=True)]


def _result(name: str, answer: dict[str, object]) -> Result:
    # JSON cannot carry half of a surrogate pair, so that answer is about another name.
    if answer["name"] != name:
        return Result(name, "", False, "invalid", "policy", "encoding", 0, "a name must be UTF-8 text")
    return Result(**{field.name: answer[field.name] for field in fields(Result) if field.name in answer})  # type: ignore[arg-type]
