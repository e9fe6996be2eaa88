"""A real Traefik, routing by what it reads from a catalog."""

from .api import Api, Response
from .paths import find_program
from .process import Process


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
