"""What the tests of the built-in catalog share."""

import subprocess

from harness import Api, Catalog, Muster, wait_for
from harness.paths import find_program

BUILTIN = 'catalog {\n  mode = "builtin"\n}\n'
REGISTER = "/v1/agent/service/register"


def register(api, name, number=1, status="passing", **more):
    """An instance with one TTL check. Both have the ID <name>-<number>."""
    check = {"CheckID": f"{name}-{number}", "TTL": "10m", "Status": status}
    api.put(REGISTER, {"ID": f"{name}-{number}", "Name": name, "Port": 8000 + number, "Check": check} | more)


def consul_cli(*arguments, status=0, stdin=None):
    """The real command, against port 8500. Returns what it printed."""
    __tracebackhide__ = True
    result = subprocess.run(
        [find_program("consul"), *arguments], input=stdin, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def dig(*arguments, port=8600, host="127.0.0.1"):
    command = [find_program("dig"), f"@{host}", "-p", str(port), "+tries=1", "+time=20", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def answers(*arguments, **server):
    return sorted(dig("+short", *arguments, **server).splitlines())


def start_second_node(*configs):
    """An agent that is no server, with its catalog on ports 8501 and 8601."""
    node = Muster("second", port=6646).start(
        'server {\n enabled = false\n}\nclient {\n servers = ["127.0.0.1:4647"]\n}\n',
        "catalog {\n http_port = 8501\n dns_port = 8601\n}\n",
        *configs,
        wait=False,
    )
    catalog = Catalog(Api("http://127.0.0.1:8501"))
    wait_for(lambda: catalog.api.get("/v1/catalog/node/second"), "the second node's catalog")
    return node, catalog


def web_job(app, count=2, provider="consul", tags='["v1"]', name="web"):
    return f"""
job "{name}" {{
  group "web" {{
    count = {count}
    network {{
      port "http" {{}}
    }}
    service {{
      name     = "{name}"
      provider = "{provider}"
      port     = "http"
      tags     = {tags}
      check {{
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "5s"
      }}
    }}
    task "web" {{
      {app.driver("--port", "${NOMAD_PORT_http}")}
    }}
  }}
}}
"""
