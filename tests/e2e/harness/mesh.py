"""What a Connect mesh needs around it: an address that bridged groups can reach, and certificates."""

import ssl
import subprocess
from pathlib import Path
from typing import Any

from .api import Api
from .host import require_root
from .paths import Unavailable, find_program, scratch

HOST_ADDRESS = "10.99.0.1"


def give_host_an_address() -> str:
    """Returns the agent's configuration for it. A group's own loopback would hide the host's."""
    require_root("a bridge network")
    if not Path("/usr/lib/cni/bridge").exists():
        raise Unavailable("containernetworking-plugins is not installed")
    for command in (
        "link add mesh0 type bridge",
        f"address add {HOST_ADDRESS}/24 dev mesh0",
        "link set mesh0 up",
    ):
        subprocess.run([find_program("ip"), *command.split()], check=True)
    return 'client {\n  network_interface = "mesh0"\n}\n'


def register_with_sidecar(api: Api, name: str, port: int, sidecar_port: int, **proxy: Any) -> None:
    """For `consul connect proxy -sidecar-for NAME`. Consul's `bind_addr` must be HOST_ADDRESS."""
    check = {"Name": "up", "TTL": "1h", "Status": "passing"}
    sidecar = {"Port": sidecar_port, "Proxy": proxy, "Checks": [check]}
    api.put(
        "/v1/agent/service/register", {"Name": name, "Port": port, "Connect": {"SidecarService": sidecar}}
    )


def context_with(certificate: Path | str, key: Path | str) -> ssl.SSLContext:
    """A client that presents that certificate, and trusts anyone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.load_cert_chain(certificate, key)
    return context


def context_of_service(api: Api, service: str) -> ssl.SSLContext:
    leaf = api.get(f"/v1/agent/connect/ca/leaf/{service}")
    file = scratch("leaves") / f"{service}.pem"
    file.write_text(leaf["CertPEM"] + "\n" + leaf["PrivateKeyPEM"])
    return context_with(file, file)
