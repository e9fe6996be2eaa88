"""A real Traefik, routing by what it reads from a catalog."""

import threading
import time
from collections import Counter

from .api import Api, Response
from .paths import find_program
from .process import Process
from .waiting import wait_for


class Traefik:
    """Starts at once. A service named `web` gets the host name `web`, unless its tags say otherwise.

    `provider` is "consulcatalog", read on port 8500, or "nomad", read on 4646.
    """

    def __init__(self, provider: str = "consulcatalog", *flags: str, port: int = 8000) -> None:
        self.api = Api(f"http://127.0.0.1:{port}")
        command = [
            find_program("traefik"),
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            f"--entrypoints.web.address=127.0.0.1:{port}",
            "--providers.providersthrottleduration=100ms",
            f"--providers.{provider}.refreshinterval=500ms",
        ]
        self.process = Process("traefik", [*command, *flags])
        self.process.wait_until(lambda: self.get("nothing"))

    def get(self, host: str, path: str = "/") -> Response:
        return self.api.request("GET", path, headers={"Host": host})


class Load:
    """Requests through Traefik, one after another, and what became of each."""

    def __init__(self, traefik: Traefik, service: str = "web") -> None:
        self.traefik = traefik
        self.service = service
        wait_for(lambda: self.traefik.get(self.service).status == 200, "a route to the service")
        self.results: Counter[int | str] = Counter()
        threading.Thread(target=self._send, daemon=True).start()

    def _send(self) -> None:
        while True:
            try:
                self.results[self.traefik.get(self.service).status] += 1
            except OSError as error:
                self.results[repr(error)] += 1
            time.sleep(0.01)

    def assert_none_lost(self, step: str) -> None:
        enough = self.results[200] + 20
        wait_for(lambda: self.results[200] >= enough, "more requests")
        assert set(self.results) == {200}, f"{step}: {self.results}"
