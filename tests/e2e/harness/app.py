"""Runs tests/e2e/app as a task, and reads back what happened to it."""

import json
import shutil
from dataclasses import dataclass

from .paths import BUILD, scratch
from .waiting import TIMEOUT, wait_for


@dataclass
class AppEvent:
    time: float  # On the clock of time.monotonic().
    pid: int
    allocation: str
    task: str
    kind: str  # start, listen, request, signal or exit
    detail: str = ""

    @classmethod
    def parse(cls, line: str) -> "AppEvent":
        time, pid, *rest = line.split(" ", 5)
        return cls(float(time), int(pid), *rest)


class App:
    """All tasks of a host log to one file. app.c lists the flags."""

    def __init__(self) -> None:
        self.directory = scratch("app")
        self.path = self.directory / "app"
        self.log_path = self.directory / "events"
        if not self.path.exists():
            shutil.copy(BUILD / "test-app", self.path)  # Out of the checkout, where any user can run it.
            self.log_path.touch()
            self.log_path.chmod(0o666)

    def driver(self, *flags: object) -> str:
        """The `driver` and `config` of a task, as HCL: app.driver("--port", "${NOMAD_PORT_http}")."""
        arguments = json.dumps([str(flag) for flag in ("--log", self.log_path, *flags)])
        return f'driver = "raw_exec"\nconfig {{\n  command = "{self.path}"\n  args = {arguments}\n}}\n'

    def events(self, kind: str | None = None, task: str | None = None) -> list[AppEvent]:
        events = map(AppEvent.parse, self.log_path.read_text().split("\n")[:-1])
        return [event for event in events if kind in (None, event.kind) and task in (None, event.task)]

    def wait_for(
        self, kind: str, count: int = 1, task: str | None = None, timeout: float = TIMEOUT
    ) -> AppEvent:
        """Returns the `count`th such event."""
        return wait_for(
            lambda: self.events(kind, task)[count - 1], f"the app's {kind} event {count}", timeout
        )
