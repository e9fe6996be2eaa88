"""Clients that are slow, greedy or oversized are turned away, while others are served and tasks run on."""

import os
import resource
import select
import signal
import socket
from contextlib import suppress


from harness import Api, wait_for
from service_jobs import check_restart, http_check, web_job
from tls_files import Files

API, RPC, CATALOG, DNS = 4646, 4647, 8500, 8600
OPEN_FILES, FLOOD = 1024, 1500


def connect(port, data=b"", source=1, window=None):
    client = socket.socket()
    if window:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
    client.bind((f"127.0.0.{source}", 0))
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    with suppress(ConnectionError):
        client.sendall(data)
    return client


def head(method, target, length=0):
    return f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def last_words(client):
    """All that the agent sends before it closes the connection."""
    said = b""
    with suppress(ConnectionError):
        while more := client.recv(1 << 20):
            said += more
    return said


def has_news(client):
    poller = select.poll()
    poller.register(client, select.POLLIN)
    return bool(poller.poll(0))


def descriptors(agent):
    return len(os.listdir(f"/proc/{agent.process.pid}/fd"))


def limit_open_files(agent):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


FLOODS = {
    "silent": lambda source: connect(RPC, source=source),
    "half a head": lambda source: connect(API, b"GET /v1/jobs HTTP/1.1\r\nHo", source),
    "half a body": lambda source: connect(API, head("PUT", "/v1/jobs", 100) + b"{", source),
    "long polls": lambda source: connect(API, head("GET", "/v1/jobs?index=999999&wait=9m"), source),
    "catalog polls": lambda source: connect(CATALOG, head("GET", "/v1/kv/a?index=999999&wait=9m"), source),
    "silent DNS": lambda source: connect(DNS, source=source),
}


def test_a_flood_crowds_out_only_itself(muster, app):
    muster.start()
    muster.run(web_job(app, http_check(check_restart(1, "30s"))))
    wait_for(lambda: app.events("start"))
    limit_open_files(muster)
    at_rest = descriptors(muster)

    for number, (name, open_one) in enumerate(FLOODS.items()):
        index = muster.api.succeed("GET", "/v1/vars").index
        watcher = connect(API, head("GET", f"/v1/vars?index={index}&wait=5m"), source=200)
        flood = [open_one(2 + each % 5) for each in range(FLOOD)]
        wait_for(lambda: sum(map(has_news, flood)) >= FLOOD - OPEN_FILES, f"some of {name} to be turned away")

        assert not has_news(watcher), name
        muster.api.put(f"/v1/var/flood-{number}", {"Items": {"a": "b"}})
        assert watcher.recv(100).startswith(b"HTTP/1.1 200"), name
        muster.run(web_job(app, http_check(check_restart(1, "30s")), count=number + 2))
        health = head("GET", "/v1/health/service/web?passing")
        wait_for(lambda: connect(CATALOG, health).recv(1 << 20).count(b'"Service":{') == number + 2, name)
        if "polls" in name:
            refusals = [each.recv(1000) for each in flood[-20:] if has_news(each)]
            assert any(b" 503 " in each and b"limit of 768 connections" in each for each in refusals)
        for client in (watcher, *flood):
            client.close()

    assert len(app.events("start")) == len(FLOODS) + 1
    assert "Too many open files" not in muster.log
    wait_for(lambda: descriptors(muster) <= at_rest + 10, "the descriptors to be given back")


def test_unfinished_handshakes_crowd_out_nobody(muster, tmp_path):
    files = Files(muster, tmp_path / "tls")
    muster.api = files.api(API)
    muster.start(files.config("server"), "limits { http_max_conns_per_client = 50 }")
    limit_open_files(muster)
    os.kill(muster.process.pid, signal.SIGSTOP)  # So that all of them are waiting at once.
    flood = [connect(port, b"\x16\x03\x01", source=2) for port in (API, RPC) for _ in range(FLOOD)]
    os.kill(muster.process.pid, signal.SIGCONT)
    muster.api.put("/v1/var/a", {"Items": {"a": "b"}})
    assert "Too many open files" not in muster.log
    for client in flood:
        last_words(client)


def test_requests_that_trickle_in_are_cut_off(muster):
    muster.start()
    slow = {
        b"the headers took longer than the limit of 10s": connect(API, b"GET /v1/jobs HTTP/1.1\r\nA: "),
        b"behind 16 KiB a second": connect(API, head("PUT", "/v1/jobs", 1 << 20)),
    }
    silent = connect(CATALOG)

    def trickle():
        waiting = [client for client in slow.values() if not has_news(client)]
        for client in waiting:
            client.send(b"a")
        assert muster.api.get("/v1/jobs") == []
        return not waiting

    wait_for(trickle, "both to be refused", interval=0.5)
    for cause, client in slow.items():
        said = last_words(client)
        assert said.startswith(b"HTTP/1.1 408") and cause in said
    assert last_words(silent) == b""


def test_clients_cannot_fill_the_memory(muster):
    muster.start()
    almost = head("PUT", "/v1/jobs", 4 << 20) + bytes(3 << 20)
    uploads = [connect(API, almost, source=2) for _ in range(30)]
    said = last_words(uploads[0])
    assert said.startswith(b"HTTP/1.1 503") and b"64 MiB in unfinished requests" in said
    assert not has_news(uploads[-1])

    for key in range(16):
        assert connect(CATALOG, head("PUT", f"/v1/kv/big/{key}", 500_000) + bytes(500_000)).recv(1000)
    everything = head("GET", "/v1/kv/big?recurse").replace(b"Host", b"Connection: close\r\nHost")
    whole = len(last_words(connect(CATALOG, everything)))
    assert whole > 10_000_000
    deaf = [connect(CATALOG, everything, source=2, window=4096) for _ in range(20)]
    wait_for(lambda: all(map(has_news, deaf)))
    wait_for(lambda: "64 MiB in replies that they have not read" in muster.log)
    assert len(last_words(connect(CATALOG, everything))) == whole
    for client in deaf:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    assert 0 < sum(len(last_words(client)) == whole for client in deaf) < len(deaf)


def nested(opening, closing, depth=200):
    return opening * depth + closing * depth


def small_job(**group):
    task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}}
    return {"ID": "a", "TaskGroups": [{"Name": "g", "Tasks": [task], **group}]}


def parse(text):
    return "PUT", "/v1/jobs/parse", {"JobHCL": text}


DOUBLING = "".join(f"v{n + 1} = [local.v{n}, local.v{n}]\n" for n in range(60))
PAST_LIMITS = [
    ("GET", "/v1/jobs?prefix=" + "a" * 70_000, None, "64 KiB"),
    ("PUT", "/v1/jobs", bytes(5 << 20), "4 MiB"),
    (
        "PUT",
        "/v1/jobs",
        b'{"Job":{"TaskGroups":[{"Tasks":[{"Config":{"a":%s}}]}]}}' % nested(b"[", b"]"),
        "128",
    ),
    ("PUT", "/v1/jobs", {"Job": small_job(Meta={"a": "x" * (1 << 20)})}, "1 MiB"),
    ("PUT", "/v1/jobs", {"Job": small_job(Count=100_001)}, "100000"),
    ("PUT", "/v1/jobs", {"Job": small_job(Name="g" * 241)}, "240"),
    (*parse("#" * (1 << 20) + "\n"), "1 MiB"),
    (*parse('job "a" { meta = %s }' % nested("[", "]")), "128"),
    (*parse('job "a" { datacenters = range(2000) }'), "1024"),
    (*parse('locals {\nv0 = "a"\n%s}\njob "a" { datacenters = local.v60 }' % DOUBLING), "16 MiB"),
    ("PUT", "/v1/var/a", {"Items": {"a": "x" * (512 << 10)}}, "512 KiB"),
    ("PUT", "/v1/var/" + "a" * 129, {"Items": {"a": "b"}}, "128"),
    ("PUT", "/v1/namespace", {"Name": "a" * 129}, "128"),
    ("GET", "/v1/jobs?filter=" + "(" * 200 + "ID==a" + ")" * 200, None, "128"),
    ("GET", "/v1/jobs?filter=ID==" + "a" * 17_000, None, "16384"),
]
PAST_CATALOG_LIMITS = [
    ("PUT", "/v1/kv/a", bytes((512 << 10) + 1), "524288"),
    ("PUT", "/v1/kv/" + "a" * 4097, b"", "4096"),
    ("PUT", "/v1/agent/service/register", {"Name": "a", "Meta": {f"k{n}": "" for n in range(65)}}, "64"),
    ("PUT", "/v1/agent/service/register", {"Name": "a", "Checks": [{"TTL": "1s"}] * 257}, "256"),
    ("PUT", "/v1/session/create", {"TTL": "25h"}, "24h"),
]


def test_input_past_each_limit_is_refused_by_its_name(muster):
    muster.start()
    catalog = Api(f"http://127.0.0.1:{CATALOG}")
    index = muster.api.succeed("GET", "/v1/jobs").index
    wrong = []
    for api, cases in ((muster.api, PAST_LIMITS), (catalog, PAST_CATALOG_LIMITS)):
        for method, target, body, limit in cases:
            answer = api.request(method, target, body)
            if answer.status < 400 or limit not in answer.text or len(answer.body) > 20_000:
                wrong.append((target[:40], limit, answer.status, len(answer.body), answer.text[:300]))
    assert not wrong, "\n".join(map(str, wrong))
    assert muster.api.succeed("GET", "/v1/jobs").index == index
