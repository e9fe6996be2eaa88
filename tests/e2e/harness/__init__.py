"""Real agents and their peers on a throwaway host, for the end-to-end tests and the benchmarks."""

from .agent import Agent, Muster, Nomad
from .api import Api, ApiError, Response
from .app import App, AppEvent
from .catalog import Catalog, Registry, Watcher
from .certificates import Authority
from .consul import Consul
from .docker import Docker
from .paths import BUILD, ROOT, Unavailable, find_program, shared
from .process import Process
from .proxy import ConsulProxy, Exchange
from .traefik import Load, Traefik
from .vault import Vault
from .waiting import stays, wait_for

__all__ = [
    "Agent",
    "Api",
    "ApiError",
    "App",
    "AppEvent",
    "Authority",
    "BUILD",
    "Catalog",
    "Consul",
    "ConsulProxy",
    "Docker",
    "Exchange",
    "Load",
    "Muster",
    "Nomad",
    "Process",
    "ROOT",
    "Registry",
    "Response",
    "Traefik",
    "Unavailable",
    "Vault",
    "Watcher",
    "find_program",
    "shared",
    "stays",
    "wait_for",
]
