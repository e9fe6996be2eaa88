"""Job registrations a second, on one server that syncs each to disk, against Nomad 1.6.3.

There are no nodes, so both go on to find that nothing fits.
"""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fleet import JOB, job_from, start_server
from harness import Muster, Nomad
from harness.host import run_on_host
from runner import Comparison

JOBS_BY_CLIENTS = {1: 300, 16: 2000}


def register(port: int, bodies: list[bytes]) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for body in bodies:
        connection.request("PUT", "/v1/jobs", body)
        reply = connection.getresponse()
        assert b'"EvalID"' in reply.read() and reply.status == 200


def measure(kind: type[Muster] | type[Nomad], clients: int) -> float:
    server, jobs = kind(), JOBS_BY_CLIENTS[clients]
    start_server(server)
    model = server.parse(JOB)
    bodies = [json.dumps({"Job": job_from(model, f"job-{number}")}).encode() for number in range(jobs)]
    start = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(partial(register, server.port), (bodies[at::clients] for at in range(clients))))
    seconds = time.monotonic() - start
    assert len(server.api.get("/v1/jobs")) == jobs
    return jobs / seconds


def compare() -> list[Comparison]:
    rows = []
    for clients in JOBS_BY_CLIENTS:
        ours, peer = (run_on_host(partial(measure, kind, clients), timeout=120) for kind in (Muster, Nomad))
        rows.append(Comparison(f"{clients} at a time", "/s", ours, peer, target=1, more_is_better=True))
    return rows
