"""Waiting on conditions."""

import http.client
import time
from collections.abc import Callable
from typing import TypeVar

from .api import ApiError

T = TypeVar("T")

TIMEOUT = 60.0
NOT_YET = (AssertionError, ApiError, OSError, LookupError, http.client.HTTPException)


def wait_for(
    condition: Callable[[], T | None], what: str = "", timeout: float = TIMEOUT, interval: float = 0.1
) -> T:
    """Returns the first true result. A failed request, look-up or assertion means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := condition():
                return result
            last = repr(result)
        except NOT_YET as error:
            last = f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or 'a condition'}; last saw {last}")
        time.sleep(interval)


def stays(condition: Callable[[], object], seconds: float, what: str = "") -> None:
    """Fails as soon as the condition is false, for showing that something does not happen."""
    __tracebackhide__ = True
    start = time.monotonic()
    while condition():
        if time.monotonic() - start >= seconds:
            return
        time.sleep(0.1)
    raise AssertionError(f"{what or 'the condition'} stopped holding after {time.monotonic() - start:.1f} s")
