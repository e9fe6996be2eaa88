"""What the comparisons in bench/ share. Each is a module with `compare() -> list[Comparison]`."""

from .comparison import Comparison
from .usage import cpu_seconds, host_processes, memory_megabytes

__all__ = ["Comparison", "cpu_seconds", "host_processes", "memory_megabytes"]
