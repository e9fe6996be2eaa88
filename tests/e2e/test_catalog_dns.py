"""The built-in catalog's DNS, asked by the real dig."""

import itertools
import random
import re
import socket

from builtin_catalog import BUILTIN, answers, dig, register, web_job

from harness import Api, Catalog, Consul, wait_for
from service_jobs import job, service, task


def status(*arguments):
    return re.search(r"status: (\w+)", dig(*arguments))[1]


def flags(output):
    return re.search(r"flags: ([\w ]*);", output)[1].split()


def fill(api):
    register(api, "web", 1, Address="10.0.0.1", Tags=["v1.2", "Blue"], Weights={"Passing": 10, "Warning": 2})
    register(api, "web", 2, "warning", Address="fd00::2", Weights={"Passing": 10, "Warning": 2})
    register(api, "web", 3, "critical", Address="10.0.0.3")
    register(api, "web", 4, Address="10.0.0.1")
    register(api, "Local")
    register(api, "down", 1, "critical")
    register(api, "named", Address="db.example.com")
    register(api, "alias", Address="native.service.consul")
    register(api, "native", Address="10.0.0.9", Connect={"Native": True})
    api.put("/v1/catalog/register", {"Node": "far.away", "Address": "10.1.1.1", "NodeMeta": {"rack": "a"}})


QUESTIONS = [
    *(f"web.service.consul {kind}" for kind in ("A", "AAAA", "ANY", "SRV")),
    *(
        f"{name} SRV"
        for name in ("_web._tcp.service.consul", "_web._blue.consul", "_web._udp.service.consul")
    ),
    "_web._tcp.service.dc1.consul SRV",
    "WeB.sErViCe.DC1.consul A",
    "v1.2.web.service.consul SRV",
    "other.web.service.consul A",
    "web.service.dc9.consul A",
    *(
        f"{name}.service.consul {kind}"
        for name in ("local", "down", "named", "none")
        for kind in ("A", "SRV")
    ),
    "local.service.consul AAAA",
    "alias.service.consul A",
    "consul.service.consul A",
    "native.connect.consul A",
    "muster.node.consul A",
    "far.away.node.dc1.consul A",
    "far.away.node.consul TXT",
    "none.node.consul A",
    "0a000001.addr.dc1.consul A",
    "fd000000000000000000000000000002.addr.consul AAAA",
    "a.b.c.consul A",
    "example.com A",
    *(f"-x {address}" for address in ("10.0.0.9", "10.1.1.1", "fd00::2")),
]


def test_answers_are_those_of_consul(muster):
    consul = Consul(node_name="muster", ports={"http": 8500, "dns": 9600})
    muster.start(BUILTIN, "catalog {\n http_port = 8501\n}")
    ours = Catalog(Api("http://127.0.0.1:8501"))
    for catalog in (consul, ours):
        fill(catalog.api)
    consul.wait_for_instances("native", 1)

    def reply(question, port, transport):
        output = dig(*question.split(), transport, "+noall", "+comments", "+answer", "+additional", port=port)
        records = {" ".join(line.split()) for line in output.splitlines() if line and line[0] != ";"}
        # Consul adds each node's meta to every answer, and muster only where it is asked for.
        kept = {line for line in records if " TXT " not in line or "node.consul TXT" in question}
        return re.search(r"status: (\w+)", output)[1], kept

    asked = list(zip(QUESTIONS, itertools.cycle(["+tcp", "+notcp"])))
    replies = {question: (reply(question, 8600, way), reply(question, 9600, way)) for question, way in asked}
    assert {question: pair for question, pair in replies.items() if pair[0] != pair[1]} == {}
    assert answers("web.service.consul", "A") == ["10.0.0.1"]
    register(ours.api, "loop", Address="loop.service.consul")
    register(ours.api, "unspeakable", Address="a..b")
    assert (status("loop.service.consul"), answers("unspeakable.service.consul")) == ("SERVFAIL", [])
    assert answers("consul", "SOA")[0].startswith("ns.consul. hostmaster.consul. ")
    assert "SOA" in dig("none.service.consul", "+noall", "+authority")
    assert status("service.consul") == status("dc1.consul") == "NOERROR"


def test_a_long_answer_is_cut_with_tc_set_and_whole_over_tcp(muster):
    muster.start(BUILTIN)
    api = Catalog().api
    for number in range(1, 101):
        register(api, "web", number, Address=f"10.0.0.{number}")

    for kind, size, least in [("A", 512, 25), ("SRV", 512, 5), ("SRV", 1232, 15)]:
        output = dig("web.service.consul", kind, "+ignore", "+noedns" if size == 512 else f"+bufsize={size}")
        assert "tc" in flags(output)
        assert int(re.search(r"MSG SIZE +rcvd: (\d+)", output)[1]) <= size
        count = int(re.search(r"ANSWER: (\d+)", output)[1])
        assert count >= least and len(re.findall(r"\sA\s+10\.", output)) == count
    assert "tc" not in flags(dig("web.service.consul", "A", "+ignore", "+bufsize=4096"))
    assert len(answers("web.service.consul", "SRV", "+noedns")) == 100  # dig asks again over TCP.
    assert len({dig("+short", "web.service.consul", "+bufsize=4096") for _ in range(3)}) == 3, "shuffled"
    assert status("web.service.consul", "+edns=1", "+noednsnegotiation") == "BADVERS"


def test_malformed_packets_get_an_error(muster):
    muster.start(BUILTIN)
    header = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
    query = header + b"\x06consul\x07service\x06consul\x00\x00\x01\x00\x01"
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.connect(("127.0.0.1", 8600))
        client.settimeout(30)
        for packet in (header, query[:20], header + b"\xc0\x0c\x00\x01\x00\x01", header[:4] + b"\xff" * 8):
            client.send(packet)
            reply = client.recv(512)
            assert (reply[:2], reply[3] & 15) == (b"\x12\x34", 1), packet
        chance = random.Random(1)
        for _ in range(100):
            client.send(bytes(byte if chance.random() < 0.9 else chance.randrange(256) for byte in query))
    with socket.create_connection(("127.0.0.1", 8600), timeout=30) as client:
        framed = len(query).to_bytes(2, "big") + query
        client.sendall(b"\x00\x00" + framed + framed + b"\xff\xff\x00")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read().count(socket.inet_aton("127.0.0.1")) == 2
    assert answers("consul.service.consul") == ["127.0.0.1"]


def test_beside_consul_it_answers_its_own_domain_and_passes_on_the_rest(muster, consul, app):
    settings = 'dns_port = 8653\n domain = "Muster.Test."\n recursors = ["127.0.0.1:1", "127.0.0.1:8600"]'
    muster.start(consul.config, f"catalog {{\n {settings}\n}}")
    muster.run(web_job(app, count=1, provider="nomad"))
    port = wait_for(lambda: muster.api.get("/v1/service/web"))[0]["Port"]

    assert answers("v1.web.service.muster.test", "SRV", port=8653) == [
        f"1 1 {port} 7f000001.addr.dc1.muster.test."
    ]
    assert consul.instances("web") == []
    for transport in ("+notcp", "+tcp"):
        assert answers("consul.service.consul", transport, port=8653) == ["127.0.0.1"]
    outside = service("db", 'provider = "nomad"', 'address = "db.service.consul"', port=None)
    muster.run(job("db", task("db", app.driver(), outside)))
    register(consul.api, "db", Address="10.0.0.7")
    for transport in ("+notcp", "+tcp"):
        followed = ["10.0.0.7", "db.service.consul."]
        wait_for(lambda way=transport: answers("db.service.muster.test", way, port=8653) == followed)
    consul.kill()
    assert answers("db.service.muster.test", port=8653) == ["db.service.consul."]
    assert "SERVFAIL" in dig("consul.service.consul", port=8653)
    assert "real Consul" in muster.cli("kv", "list", check=False).stderr
