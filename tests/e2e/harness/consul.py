"""A real Consul agent, on its default ports."""

import json
import uuid
from typing import Any

from .api import Api
from .catalog import Catalog
from .certificates import Authority
from .paths import find_program, scratch
from .process import Process

SETTINGS = {"bind_addr": "127.0.0.1", "client_addr": "127.0.0.1", "disable_update_check": True}

# Enough to register any service, and no more: it cannot even read /v1/agent/self.
AGENT_RULES = 'service_prefix "" { policy = "write" }\nnode_prefix "" { policy = "read" }'


class Consul(Catalog):
    """Starts at once. `config` is the block that points muster or Nomad straight at it.

    persistent: keeps its state over a restart, which a dev agent does not.
    acl:        denies by default. `api` has the management token, and `config` a lesser `token`.
    tls:        serves only HTTPS, on 8501, and requires a client certificate from `authority`.
    settings:   more of Consul's own configuration.
    """

    def __init__(
        self, persistent: bool = False, acl: bool = False, tls: bool = False, **settings: Any
    ) -> None:
        super().__init__()
        self.program = find_program("consul")
        self.directory = scratch("consul")
        self._settings: dict[str, Any] = SETTINGS | settings
        self._flags = [] if persistent else ["-dev"]
        self._client: dict[str, object] = {"address": "127.0.0.1:8500"}
        if persistent:
            self._persist()
        if tls:
            self._require_tls()
        if acl:
            self._deny_by_default()
        self.start()
        if acl:
            self.token = self._client["token"] = self.create_token(AGENT_RULES)

    @property
    def config(self) -> str:
        lines = "".join(f"  {key} = {json.dumps(value)}\n" for key, value in self._client.items())
        return f"consul {{\n{lines}  auto_advertise = false\n}}\n"

    def start(self) -> None:
        file = self.directory / "config.json"
        file.write_text(json.dumps(self._settings))
        self.process = Process("consul", [self.program, "agent", *self._flags, f"-config-file={file}"])
        self.process.wait_until(lambda: self.api.get("/v1/status/leader") and self.instances("consul"))

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        self.kill()
        self.start()

    def services(self) -> dict[str, Any]:
        """The agent's own list, by service ID."""
        return dict(self.api.get("/v1/agent/services"))

    def checks(self) -> dict[str, Any]:
        return dict(self.api.get("/v1/agent/checks"))

    def register(self, **service: object) -> None:
        self.api.put("/v1/agent/service/register", service)

    def create_token(self, rules: str) -> str:
        policy = self.api.put("/v1/acl/policy", {"Name": uuid.uuid4().hex, "Rules": rules})
        return str(self.api.put("/v1/acl/token", {"Policies": [{"ID": policy["ID"]}]})["SecretID"])

    def _persist(self) -> None:
        self._settings.update(
            server=True,
            bootstrap_expect=1,
            data_dir=str(self.directory / "data"),
            performance={"raft_multiplier": 1},  # Elects itself in about a second, instead of five or more.
        )

    def _require_tls(self) -> None:
        self.authority = Authority()
        certificate, key = self.authority.issue("consul")
        self._settings.update(
            ports={"http": -1, "https": 8501},
            ca_file=str(self.authority.certificate),
            cert_file=str(certificate),
            key_file=str(key),
            verify_incoming_https=True,
        )
        certificate, key = self.authority.issue("consul-client")
        self._client.update(
            address="127.0.0.1:8501",
            ssl=True,
            ca_file=str(self.authority.certificate),
            cert_file=str(certificate),
            key_file=str(key),
        )
        self.api = Api("https://127.0.0.1:8501", tls=self.authority.client_context())

    def _deny_by_default(self) -> None:
        management = self.api.headers["X-Consul-Token"] = str(uuid.uuid4())
        tokens = {"master": management, "agent": management}
        self._settings.update(
            primary_datacenter="dc1", acl={"enabled": True, "default_policy": "deny", "tokens": tokens}
        )
