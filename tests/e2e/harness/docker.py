"""A real Docker engine on its default socket. It needs a host with cgroups."""

import json
import socket
import subprocess
from pathlib import Path
from typing import Any

from .host import mount, require_root
from .images import ImageRegistry
from .paths import find_program, scratch
from .process import Process

SOCKET = "/run/docker.sock"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
CONTAINERD_CONFIG = """version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""


class Docker:
    """Starts at once, with no images. It pulls Docker Hub's names from `images`.

    Containers on the default bridge get an IPv6 address too, in fd00:d0c::/64.
    """

    def __init__(self) -> None:
        require_root("Docker")
        self.directory = scratch("docker")
        self._client = find_program("docker")
        if Path("/etc/docker").is_dir():
            mount("tmpfs", "/etc/docker", "tmpfs")  # Neither read this machine's settings nor add to them.
        # The bridge's IPv6 address is of no use until the search for duplicates ends, and there are none.
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        config = self.directory / "containerd.toml"
        config.write_text(CONTAINERD_CONFIG)
        root = self.directory / "containerd"
        containerd = Process("containerd", [find_program("containerd"), "-c", config, "--root", root])
        self.images = ImageRegistry()
        containerd.wait_until(Path(CONTAINERD_SOCKET).exists)
        self.start()

    def start(self) -> None:
        self.process = self._start_engine("dockerd", SOCKET, f"--data-root={self.directory / 'data'}")

    def start_another(self, name: str) -> str:
        """For another host, whose network namespace the caller is in. Returns the engine's endpoint."""
        path = f"/run/docker-{name}.sock"
        self.images.serve_mirror()
        self._start_engine(
            f"dockerd-{name}",
            path,
            f"--host=unix://{path}",
            f"--data-root={self.directory / name}",
            f"--exec-root=/run/docker-{name}",
            f"--pidfile=/run/docker-{name}.pid",
            f"--containerd-namespace={name}",
            f"--containerd-plugins-namespace={name}-plugins",
        )
        return f"unix://{path}"

    def _start_engine(self, name: str, path: str, *own_flags: str) -> Process:
        flags = [
            f"--containerd={CONTAINERD_SOCKET}",
            f"--registry-mirror={self.images.mirror_url}",
            "--exec-opt=native.cgroupdriver=cgroupfs",
            "--dns=127.0.0.1",
            "--ipv6",
            "--fixed-cidr-v6=fd00:d0c::/64",
        ]
        process = Process(name, [find_program("dockerd"), *flags, *own_flags])
        process.wait_until(lambda: _answers_ping(path))
        return process

    def cli(self, *arguments: str) -> str:
        result = subprocess.run([self._client, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, f"docker {arguments}: {result.stderr}"
        return result.stdout

    def containers(self, running: bool = True) -> list[dict[str, Any]]:
        """What `docker inspect` says of each container."""
        ids = self.cli("ps", "--quiet", f"--all={not running}").split()
        return list(json.loads(self.cli("inspect", *ids))) if ids else []


def _answers_ping(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as engine:
        engine.settimeout(10)
        engine.connect(path)
        engine.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
        return b" 200 " in engine.recv(64)
