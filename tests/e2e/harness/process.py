"""A background program whose output is kept, and shown if the test fails."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .paths import LOGS
from .waiting import TIMEOUT, wait_for


class Process:
    """Starts at once. It needs no stopping, since it ends with the host.

    Processes of one name share a log, so that it continues over a restart.
    """

    def __init__(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log_path = LOGS / f"{name}.log"
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                cwd="/tmp",
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def wait_until(self, ready: Callable[[], object], interval: float = 0.05) -> None:
        """Like wait_for, but gives up as soon as the program exits."""
        wait_for(lambda: not self.running or ready(), f"{self.name} to be ready", interval=interval)
        if not self.running:
            raise AssertionError(f"{self.name} exited with {self.popen.returncode}:\n{self.log[-2000:]}")

    def wait(self, timeout: float = TIMEOUT) -> int:
        return self.popen.wait(timeout)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.popen.send_signal(how)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)
