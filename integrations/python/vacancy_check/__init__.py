"""A client of Vacancy's HTTP API, on the standard library alone."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from http.client import HTTPException
from typing import Literal, TypedDict
from urllib.error import HTTPError
from urllib.request import Request, urlopen

__all__ = ["Result", "Vacancy", "VacancyError"]

_MAX_NAMES = 1000
# This keeps a body under the server's limit, however JSON escapes it.
_MAX_CHARACTERS = 65_536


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
    """A refusal by the server or, with a status of 0, no answer from it. The name may or may not be free."""

    def __init__(self, message: str, status: int = 0, retry_after: int = 0, max_names: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.max_names = max_names


class _Question(TypedDict):
    namespace: str
    scope: str
    exclude: str
    own: str
    max_staleness: str


class Vacancy:
    """A client that threads may share. It does not try again after an error. timeout is in seconds."""

    def __init__(self, url: str, *, token: str = "", namespace: str = "", timeout: float = 5) -> None:
        self._url = url.rstrip("/") + "/v1/check"
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._namespace = namespace
        self._timeout = timeout

    def check(self, name: str, *, scope: object = None, exclude: object = None, own: str = "", max_staleness: str = "") -> Result:
        """Say whether a name is free. One that is taken or invalid is a result, and not an error."""
        return self.check_all([name], scope=scope, exclude=exclude, own=own, max_staleness=max_staleness)[0]

    def has(self, key: str, *, scope: object = None) -> bool:
        """Say whether the table holds a key. It raises, and never returns False, if it cannot know or the key is invalid."""
        result = self.check(key, scope=scope)
        if result.source == "policy":
            raise ValueError(result.detail)
        return result.status in ("taken", "held")

    def check_all(self, names: Iterable[str], *, scope: object = None, exclude: object = None, own: str = "", max_staleness: str = "") -> list[Result]:
        """Check any number of names, and answer in order."""
        question = _Question(namespace=self._namespace, scope=_text(scope), exclude=_text(exclude), own=own, max_staleness=max_staleness)
        asked, most = list(names), _MAX_NAMES
        results: list[Result] = []
        while len(results) < len(asked):
            batch = _fitting(asked[len(results) : len(results) + most])
            try:
                results += self._post(question, batch)
            except VacancyError as error:
                if not 0 < error.max_names < len(batch):
                    raise
                most = error.max_names
        return results

    def _post(self, question: _Question, names: list[str]) -> list[Result]:
        request = Request(self._url, json.dumps({**question, "names": names}).encode(), self._headers)
        try:
            with urlopen(request, timeout=self._timeout) as response:
                answers = json.load(response)["results"]
            return [_result(name, answer) for name, answer in zip(names, answers, strict=True)]
        except HTTPError as refusal:
            raise _problem(refusal) from None
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise VacancyError(f"Vacancy does not answer: {error}") from error


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _fitting(names: list[str]) -> list[str]:
    size = 0
    for count, name in enumerate(names):
        size += len(name)
        if count > 0 and size > _MAX_CHARACTERS:
            return names[:count]
    return names


def _result(name: str, answer: dict[str, object]) -> Result:
    # JSON cannot carry half of a surrogate pair, so that answer is about another name.
    if answer["name"] != name:
        return Result(name, "", False, "invalid", "policy", "encoding", 0, "a name must be UTF-8 text")
    return Result(**{field.name: answer[field.name] for field in fields(Result) if field.name in answer})  # type: ignore[arg-type]


def _problem(refusal: HTTPError) -> VacancyError:
    with refusal:
        try:
            body = dict(json.load(refusal))
        except (OSError, HTTPException, ValueError, TypeError):
            body = {}  # it is a proxy's
    wait = refusal.headers.get("Retry-After", "")
    return VacancyError(body.get("detail", f"HTTP {refusal.code}"), refusal.code, int(wait) if wait.isdigit() else 0, body.get("max_names", 0))
