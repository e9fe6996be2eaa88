"""A real Vault, in dev mode, on its default port."""

import json
import re
from typing import Any

from .api import Api
from .certificates import Authority
from .paths import find_program, scratch
from .process import Process

ADDRESS = "http://127.0.0.1:8200"
TLS_ADDRESS = "https://127.0.0.1:8210"
ROOT_TOKEN = "root-token-of-the-test"


class Vault:
    """Starts at once, with version 2 of the KV engine at secret/. `api` has the root token.

    leased: secret/ is instead an engine that gives a renewable lease with whatever has a `ttl`.
    tls:    also serves HTTPS at TLS_ADDRESS, to clients with a certificate from this authority.
    host:   the address to listen on, for a test with several hosts.
    """

    def __init__(self, leased: bool = False, tls: Authority | None = None, host: str = "127.0.0.1") -> None:
        self.api = self.api_as(ROOT_TOKEN)
        flags = ["-dev", f"-dev-root-token-id={ROOT_TOKEN}", f"-dev-listen-address={host}:8200"]
        flags += ["-dev-leased-kv"] if leased else []
        if tls:
            certificate, key = tls.issue("vault")
            listener = {
                "address": TLS_ADDRESS.removeprefix("https://"),
                "tls_cert_file": str(certificate),
                "tls_key_file": str(key),
                "tls_client_ca_file": str(tls.certificate),
                "tls_require_and_verify_client_cert": "true",
            }
            file = scratch("vault") / "listener.json"
            file.write_text(json.dumps({"listener": [{"tcp": listener}]}))
            flags.append(f"-config={file}")
        self.process = Process("vault", [find_program("vault"), "server", *flags], {"HOME": "/tmp"})
        self.process.wait_until(lambda: "Root Token:" in self.process.log)

    @staticmethod
    def api_as(token: str) -> Api:
        return Api(ADDRESS, {"X-Vault-Token": token})

    @staticmethod
    def config(**settings: Any) -> str:
        """The agent's block."""
        given = {"enabled": True, "address": ADDRESS} | settings
        return (
            "vault {\n" + "".join(f"  {key} = {json.dumps(value)}\n" for key, value in given.items()) + "}\n"
        )

    def allow(self, policy: str, *paths: str) -> None:
        rules = "".join(f'path "{path}" {{ capabilities = ["read", "list", "update"] }}\n' for path in paths)
        self.api.put(f"/v1/sys/policy/{policy}", {"policy": rules})

    def accepts(self, token: str) -> bool:
        status = self.api_as(token).request("GET", "/v1/auth/token/lookup-self").status
        assert status in (200, 403)
        return status == 200

    def seal(self) -> None:
        self.api.put("/v1/sys/seal")

    def unseal(self) -> None:
        (key,) = re.findall(r"Unseal Key: (\S+)", self.process.log)
        self.api.put("/v1/sys/unseal", {"key": key})
