"""Reading /v1/event/stream, and any other reply that comes line by line."""

import http.client
import json
import threading
from typing import Any
from urllib.parse import urlsplit

from .api import Api, ApiError, Response
from .waiting import wait_for

Json = dict[str, Any]


class LineStream:
    """Gathers the lines of a reply in the background, from `read()` on."""

    def __init__(self, api: Api, path: str, token: str | None = None) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(api.url).netloc)
        self.connection.request("GET", path, None, api.headers | ({"X-Nomad-Token": token} if token else {}))
        self.reply = self.connection.getresponse()
        if self.reply.status != 200:
            raise ApiError(path, Response(self.reply.status, self.reply.headers, self.reply.read()))
        self.lines: list[str] = []
        self.has_ended = False

    def read(self) -> None:
        threading.Thread(target=self._gather, daemon=True).start()

    def _gather(self) -> None:
        try:
            for line in self.reply:
                self.lines.append(line.decode())
        except (OSError, http.client.HTTPException):
            pass
        self.has_ended = True


class EventStream(LineStream):
    def __init__(self, api: Api, query: str = "", token: str | None = None, stalled: bool = False) -> None:
        super().__init__(api, f"/v1/event/stream?{query}", token)
        if not stalled:
            self.read()

    @property
    def frames(self) -> list[Json]:
        return [json.loads(line) for line in list(self.lines)]

    def events(self, **wanted: str) -> list[Json]:
        everything = (event for frame in self.frames for event in frame.get("Events") or [])
        return [event for event in everything if wanted.items() <= event.items()]

    def wait_for(self, **wanted: str) -> Json:
        return wait_for(lambda: self.events(**wanted), f"an event with {wanted}")[0]

    def wait_for_end(self) -> Json:
        """Returns the last line."""
        wait_for(lambda: self.has_ended, "the end of the stream")
        return self.frames[-1]
