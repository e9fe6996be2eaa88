"""A plan's diff, against the real Nomad's. The jobs are for a datacenter without nodes, so none runs."""

import json

JOB = """
job "shop" {
  datacenters = ["nowhere"]
  meta { team = "a" }
  #job
  group "web" {
    count = 2
    #group
    network {
      port "http" { to = 80 }
      port "admin" { static = 9000 }
      #network
    }
    service {
      name = "web"
      port = "http"
      tags = ["a", "b"]
      #service
      check {
        name     = "alive"
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "1s"
        #check
      }
    }
    task "app" {
      driver = "docker"
      config {
        image = "app:1"
        args  = ["-p", "80"]
        #config
      }
      env { MODE = "live" }
      resources {
        memory = 64
        #resources
      }
      service {
        name = "admin"
        port = "admin"
      }
      #task
    }
  }
}
"""

TASK = 'task "more" {\ndriver = "docker"\nconfig { image = "more" }\n}'
CHECK = 'check {\nname = "open"\ntype = "tcp"\ninterval = "1s"\ntimeout = "1s"\n}'
EDITS = [
    ("#job", ""),
    ("#job", "priority = 70"),
    ("#job", "all_at_once = true"),
    ("#job", 'name = "store"'),
    ('["nowhere"]', '["nowhere", "elsewhere"]'),
    ('["nowhere"]', '["elsewhere"]'),
    ('team = "a"', 'team = "b"'),
    ('team = "a"', 'owner = "a"'),
    ("#job", "constraint { distinct_hosts = true }"),
    ("#job", 'affinity {\nattribute = "${node.class}"\nvalue = "fast"\n}'),
    ("#job", "update { canary = 1 }"),
    ("#job", f'group "more" {{\n{TASK}\n}}'),
    ('group "web"', 'group "site"'),
    ("count = 2", "count = 5"),
    ("count = 2", "count = 0"),
    ("#group", 'shutdown_delay = "5s"'),
    ("#group", 'meta { tier = "front" }'),
    ("#group", 'constraint {\nattribute = "${attr.kernel.name}"\nvalue = "linux"\n}'),
    ("#group", 'spread { attribute = "${node.datacenter}" }'),
    ("#group", 'restart { mode = "delay" }'),
    ("#group", 'reschedule { delay = "1m" }'),
    ("#group", "ephemeral_disk { size = 500 }"),
    ("#group", 'update { min_healthy_time = "1s" }'),
    ("#group", "migrate { max_parallel = 2 }"),
    ("#group", 'service { name = "extra" }'),
    ("#group", TASK),
    ("to = 80", "to = 81"),
    ("static = 9000", "static = 9001"),
    ("#network", 'port "metrics" {}'),
    ("#network", 'dns { servers = ["192.0.2.1", "192.0.2.2"] }'),
    ('name = "web"', 'name = "www"'),
    ('port = "http"', 'port = "admin"'),
    ('["a", "b"]', '["b", "c"]'),
    ('["a", "b"]', '["a", "b", "c"]'),
    ('["a", "b"]', '["b", "a"]'),
    ("#service", 'canary_tags = ["new"]'),
    ("#service", 'meta { version = "2" }'),
    ("#service", "check_restart { limit = 3 }"),
    ("#service", CHECK),
    ('"alive"', '"ready"'),
    ('"5s"', '"6s"'),
    ("#check", 'method = "HEAD"'),
    ("#check", 'header { Accept = ["a", "b"] }'),
    ('task "app"', 'task "server"'),
    ('"app:1"', '"app:2"'),
    ('["-p", "80"]', '["-v"]'),
    ("#config", "labels { a = 1 }\nforce_pull = true"),
    ('MODE = "live"', 'MODE = "test"'),
    ("memory = 64", "memory = 128"),
    ("#resources", "cores = 1"),
    ("#task", 'user = "nobody"'),
    ("#task", 'kill_timeout = "9s"'),
    ("#task", 'shutdown_delay = "2s"'),
    ("#task", "leader = true"),
    ("#task", "logs { max_files = 2 }"),
    ("#task", "logs { disabled = true }"),
    ("#task", "restart { attempts = 5 }"),
    ("#task", 'service { name = "second" }'),
]


def comparable(diff):
    """Without the scheduler's counts and Nomad's implicit constraint, and with its random order settled."""
    if not isinstance(diff, dict):
        return [comparable(item) for item in diff] if isinstance(diff, list) else diff
    diff = {key: comparable(value) for key, value in diff.items() if key != "Updates"}
    if "Objects" in diff:
        objects = [item for item in diff["Objects"] or [] if "attr.consul.version" not in str(item)]
        kinds = [(item["Name"], item["Type"]) for item in objects]
        diff["Objects"] = sorted(
            objects,
            key=lambda item: (kinds.index((item["Name"], item["Type"])), json.dumps(item, sort_keys=True)),
        )
    return diff


def test_diffs_are_nomads(muster, nomad):
    agents = muster.start(), nomad.start()

    def assert_same_diff(text, edit):
        ours, theirs = (
            comparable(agent.api.put("/v1/job/shop/plan", {"Job": agent.parse(text), "Diff": True})["Diff"])
            for agent in agents
        )
        assert ours == theirs, edit

    def submit(text):
        for agent in agents:
            agent.run(text)

    assert_same_diff(JOB, "a new job")
    for old, new in EDITS:
        edited = JOB.replace(old, new, 1)
        assert edited != JOB
        submit(JOB)
        assert_same_diff(edited, (old, new))
        submit(edited)
        assert_same_diff(JOB, (new, old))
