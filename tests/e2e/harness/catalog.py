"""Reading a catalog through Consul's API, as a load balancer would."""

import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .api import Api
from .proxy import ConsulProxy
from .waiting import NOT_YET, TIMEOUT, wait_for

Entry = dict[str, Any]  # Node, Service and Checks


@dataclass
class Answer:
    time: float  # On the clock of time.monotonic().
    index: int
    entries: list[Entry]

    @property
    def ids(self) -> set[str]:
        return {entry["Service"]["ID"] for entry in self.entries}


class Watcher:
    """Holds a blocking query, and records every answer. It reconnects if the catalog goes away."""

    def __init__(self, api: Api, path: str) -> None:
        self.answers: list[Answer] = []
        self.errors: list[Exception] = []
        self._api = api
        self._path = path
        self._watching = True
        threading.Thread(target=self._watch, daemon=True).start()
        wait_for(lambda: self.answers, f"a first answer to {path}", interval=0.01)

    def wait_for(self, count: int, timeout: float = TIMEOUT) -> Answer:
        """Waits until the latest answer lists exactly `count` instances."""

        def latest() -> Answer:
            answer = self.answers[-1]
            assert len(answer.entries) == count, answer.ids
            return answer

        return wait_for(latest, f"{count} instances in {self._path}", timeout)

    def stop(self) -> None:
        """Asks no more. The query that it holds may still be answered."""
        self._watching = False

    def _watch(self) -> None:
        index = 0
        while self._watching:
            try:
                response = self._api.succeed("GET", f"{self._path}&index={index}&wait=30s")
            except NOT_YET as error:
                self.errors.append(error)
                index = 0  # A catalog that restarted empty counts from the beginning.
                time.sleep(0.05)
                continue
            index = response.index
            self.answers.append(Answer(time.monotonic(), index, response.json()))


class Catalog:
    """Real Consul, or muster's built-in catalog."""

    def __init__(self, api: Api | None = None) -> None:
        self.api = api or Api("http://127.0.0.1:8500")

    def instances(self, service: str, passing: bool = False) -> list[Entry]:
        entries = self.api.get(_health_path(service, passing))
        return sorted(entries, key=lambda entry: str(entry["Service"]["ID"]))

    def wait_for_instances(
        self, service: str, count: int = 1, passing: bool = True, timeout: float = TIMEOUT
    ) -> list[Entry]:
        """Waits for exactly `count` instances, which may be none."""
        found: list[Entry] = []

        def listed() -> bool:
            found[:] = self.instances(service, passing)
            assert len(found) == count, f"{len(found)} of {self.instances(service)}"
            return True

        wait_for(listed, f"{count} {'passing ' if passing else ''}instances of {service}", timeout)
        return found

    def watch(self, service: str, passing: bool = True) -> Watcher:
        """Returns once the first answer is in."""
        return Watcher(self.api, _health_path(service, passing))


class Registry(Catalog):
    """A catalog, and the agent configuration that registers services in it."""

    def __init__(self, proxy: ConsulProxy | None) -> None:
        super().__init__()
        self.proxy = proxy
        self.is_consul = proxy is not None
        self.config = proxy.config if proxy else 'catalog {\n  mode = "builtin"\n}\n'


def _health_path(service: str, passing: bool) -> str:
    return f"/v1/health/service/{quote(service)}?passing={str(passing).lower()}"
