"""A small JSON-over-HTTP client."""

import http.client
import json
import ssl
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import urlsplit


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def index(self) -> int:
        return int(self.headers["X-Nomad-Index"] or self.headers["X-Consul-Index"])

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


class ApiError(Exception):
    def __init__(self, request: str, response: Response) -> None:
        super().__init__(f"{request}: {response.status} {response.text}")
        self.status = response.status
        self.text = response.text


@dataclass
class Api:
    """`request` returns any reply. The verbs return decoded JSON, and raise ApiError unless it is 2xx."""

    url: str
    headers: dict[str, str] = field(default_factory=dict)
    tls: ssl.SSLContext | None = None

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: dict[str, str] | None = None,
        timeout: float = 60,
    ) -> Response:
        """A body of bytes or text is sent as it is, and anything else as JSON."""
        if not (body is None or isinstance(body, (bytes, str))):
            body = json.dumps(body)
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=timeout, context=self.tls)
            if self.tls
            else http.client.HTTPConnection(address, timeout=timeout)
        )
        try:
            encoded = body.encode() if isinstance(body, str) else body
            connection.request(method, path, encoded, self.headers | (headers or {}))
            reply = connection.getresponse()
            return Response(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def succeed(self, method: str, path: str, body: object = None) -> Response:
        response = self.request(method, path, body)
        if response.status // 100 != 2:
            raise ApiError(f"{method} {path}", response)
        return response

    def get(self, path: str) -> Any:
        return self.succeed("GET", path).json()

    def put(self, path: str, body: object = None) -> Any:
        return self.succeed("PUT", path, body).json()

    def post(self, path: str, body: object = None) -> Any:
        return self.succeed("POST", path, body).json()

    def delete(self, path: str) -> Any:
        return self.succeed("DELETE", path).json()
