"""A real image registry that holds stand-ins, behind a relay that can slow a pull down."""

import hashlib
import io
import json
import os
import socket
import socketserver
import subprocess
import tarfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .api import Api
from .paths import BUILD, find_program, scratch
from .process import Process

MIRROR_PORT, REGISTRY_PORT = 5000, 5001
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
MEDIA_TYPE = "application/vnd.docker."


class ImageRegistry:
    """Starts at once. `rate` limits each download through the mirror port, in bytes a second."""

    def __init__(self) -> None:
        self.rate: float | None = None
        self.mirror_url = f"http://127.0.0.1:{MIRROR_PORT}"
        self.api = Api(f"http://127.0.0.1:{REGISTRY_PORT}")
        self.directory = scratch("images")
        settings = {
            "version": "0.1",
            "log": {"level": "warn", "accesslog": {"disabled": True}},
            "http": {"addr": f"127.0.0.1:{REGISTRY_PORT}", "relativeurls": True},
            "storage": {"filesystem": {"rootdirectory": str(self.directory)}},
        }
        config = self.directory / "config.yml"
        config.write_text(json.dumps(settings))
        self.process = Process("docker-registry", [find_program("docker-registry"), "serve", config])
        self.process.wait_until(lambda: self.api.succeed("GET", "/v2/"))
        self._threads = ThreadPoolExecutor(1)
        self.serve_mirror()

    def serve_mirror(self) -> None:
        """Listens in the caller's network namespace, and relays from the one of the first caller."""
        thread = threading.Thread(target=_Relay(self).serve_forever, daemon=True)
        self._threads.submit(thread.start).result()

    def publish(
        self,
        image: str,
        command: Sequence[str] = ("/app",),
        entrypoint: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        padding: int = 0,
    ) -> None:
        """Serves busybox and /app under a Docker Hub name, such as "mysql:8.0.22".

        `files` are added as executables, and `padding` random bytes lengthen the pull.
        """
        name, _, tag = image.partition(":")
        repository = name if "/" in name else f"library/{name}"
        contents = {path.lstrip("/"): text.encode() for path, text in (files or {}).items()}
        layers = [_base_layer(), _archive({"padding": os.urandom(padding), **contents})]
        config = {
            "architecture": ARCHITECTURES[os.uname().machine],
            "os": "linux",
            "config": {"Cmd": command, "Entrypoint": entrypoint or None, "Env": ["PATH=/usr/local/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [_digest(layer) for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MEDIA_TYPE + "distribution.manifest.v2+json",
            "config": self._upload(repository, "container.image.v1+json", json.dumps(config).encode()),
            "layers": [self._upload(repository, "image.rootfs.diff.tar", layer) for layer in layers],
        }
        typed = Api(self.api.url, {"Content-Type": str(manifest["mediaType"])})
        typed.put(f"/v2/{repository}/manifests/{tag or 'latest'}", manifest)

    def _upload(self, repository: str, kind: str, blob: bytes) -> dict[str, object]:
        location = self.api.succeed("POST", f"/v2/{repository}/blobs/uploads/").headers["Location"]
        self.api.put(f"{location}&digest={_digest(blob)}", blob)
        return {"mediaType": MEDIA_TYPE + kind, "size": len(blob), "digest": _digest(blob)}


def _digest(blob: bytes) -> str:
    return "sha256:" + hashlib.sha256(blob).hexdigest()


def _base_layer() -> bytes:
    busybox = find_program("busybox")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    files = {
        "bin/busybox": Path(busybox).read_bytes(),
        "app": (BUILD / "test-app").read_bytes(),
        "etc/passwd": b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
        "tmp/.keep": b"",
    }
    return _archive(files, {f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"})


def _archive(files: Mapping[str, bytes], links: Mapping[str, str] | None = None) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
        for path, target in (links or {}).items():
            member = tarfile.TarInfo(path)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, registry: ImageRegistry) -> None:
        super().__init__(("127.0.0.1", MIRROR_PORT), _RelayHandler)
        self.registry = registry


class _RelayHandler(socketserver.BaseRequestHandler):
    server: _Relay

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", REGISTRY_PORT)) as upstream:
            threading.Thread(target=self._copy, args=(self.request, upstream), daemon=True).start()
            self._copy(upstream, self.request)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(32768):
                if rate := self.server.registry.rate:
                    time.sleep(len(chunk) / rate)
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
