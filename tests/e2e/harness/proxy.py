"""Stands between an agent and Consul: records what is asked, and misbehaves on request."""

import json
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .api import Api, Response
from .waiting import TIMEOUT, wait_for

TTL_PATHS = tuple(f"/v1/agent/check/{verb}/" for verb in ("update", "pass", "warn", "fail"))
FRAMING_HEADERS = {"connection", "content-length", "transfer-encoding", "accept-encoding", "host"}


@dataclass
class Exchange:
    time: float  # Of its arrival, on the clock of time.monotonic().
    method: str
    path: str
    body: bytes
    headers: Message = field(repr=False)
    status: int | None = None  # Until it is answered.

    @property
    def is_write(self) -> bool:
        """Whether it changes what is registered. Reporting a TTL check's result does not."""
        return self.method != "GET" and not self.path.startswith(TTL_PATHS)

    def json(self) -> Any:
        return json.loads(self.body)


Condition = Callable[[Exchange], bool]
Forward = Callable[[Exchange], Response]
Rule = Callable[[Exchange, Forward], Response]


class ConsulProxy:
    """Starts at once. `config` is the block that points an agent at it."""

    def __init__(self, consul: Api | None = None, port: int = 8510) -> None:
        self.address = f"127.0.0.1:{port}"
        self.config = f'consul {{\n  address = "{self.address}"\n  auto_advertise = false\n}}\n'
        self.requests: list[Exchange] = []
        self._consul = Api(consul.url, tls=consul.tls) if consul else Api("http://127.0.0.1:8500")
        self._port = port
        self._rule: Rule | None = None
        self.come_back()

    # What was asked

    @property
    def writes(self) -> list[Exchange]:
        return self._matching(lambda request: request.is_write)

    @property
    def registrations(self) -> list[Exchange]:
        return self._matching(lambda request: request.path.startswith("/v1/agent/service/register"))

    @property
    def removals(self) -> list[Exchange]:
        return self._matching(lambda request: "/deregister" in request.path)

    def clear(self) -> None:
        self.requests = []

    def wait_for_syncs(self, count: int, timeout: float = TIMEOUT) -> None:
        """Waits until the list of services has been read `count` more times."""

        def reads() -> int:
            return len(self._matching(lambda request: request.path.startswith("/v1/agent/services")))

        target = reads() + count
        wait_for(lambda: reads() >= target, f"{count} reads of the service list", timeout)

    # Misbehaviour. One rule is in force at a time.

    def intercept(self, rule: Rule) -> None:
        """`rule(request, forward)` gives the reply. It may edit the request, or what `forward` returns."""
        self._rule = rule

    def refuse(self, when: Condition = lambda request: request.is_write, status: int = 500) -> None:
        refusal = Response(status, Message(), b"refused by the test's proxy")
        self.intercept(lambda request, forward: refusal if when(request) else forward(request))

    def delay(self, seconds: float, when: Condition = lambda request: True) -> None:
        def slowly(request: Exchange, forward: Forward) -> Response:
            time.sleep(seconds if when(request) else 0)
            return forward(request)

        self.intercept(slowly)

    def change_tags(self, tags: list[str], service: str | None = None) -> None:
        """Consul stores these in place of what is registered: for one service, or for all."""

        def changed(request: Exchange, forward: Forward) -> Response:
            if request.is_write and request.body and service in (None, request.json().get("Name")):
                request.body = json.dumps(request.json() | {"Tags": tags}).encode()
            return forward(request)

        self.intercept(changed)

    def behave(self) -> None:
        self._rule = None

    def go_away(self) -> None:
        """Closes the port and every connection, as a Consul that died would."""
        self._server.close()

    def come_back(self) -> None:
        self._server = _Server(self._port, self._answer)

    def _matching(self, condition: Condition) -> list[Exchange]:
        return [request for request in self.requests if condition(request)]

    def _answer(self, request: Exchange) -> Response:
        self.requests.append(request)
        rule = self._rule
        response = rule(request, self._forward) if rule else self._forward(request)
        request.status = response.status
        return response

    def _forward(self, request: Exchange) -> Response:
        headers = _end_to_end(request.headers)
        return self._consul.request(request.method, request.path, request.body or None, headers, timeout=660)


def _end_to_end(headers: Message) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in FRAMING_HEADERS}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, answer: Forward) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(
            OSError, HTTPException
        ):  # Whichever side went away, the other sees a closed connection.
            super().handle()

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        response = self.server.answer(Exchange(time.monotonic(), self.command, self.path, body, self.headers))
        self.send_response_only(response.status)
        for name, value in _end_to_end(response.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_PUT = do_POST = do_DELETE = relay
