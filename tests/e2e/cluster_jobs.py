"""What the tests of several machines share."""

import time

from harness.waiting import NOT_YET

WEB = """
job "{name}" {{
  group "web" {{
    count = {count}
    update {{
      max_parallel     = 10
      min_healthy_time = "100ms"
    }}
    spread {{
      attribute = "${{node.unique.name}}"
    }}
    network {{
      port "http" {{}}
    }}
    task "web" {{
      {driver}
      service {{
        name = "{name}"
        port = "http"
        tags = ["{tag}"]
        check {{
          type     = "http"
          path     = "/"
          interval = "5s"
          timeout  = "4s"
        }}
      }}
    }}
  }}
}}
"""


def web_job(app, name="web", count=1, tag="v1"):
    driver = app.driver("--port", "${NOMAD_PORT_http}", "--lines", 3)
    return WEB.format(name=name, count=count, tag=tag, driver=driver)


def put(machine, path, value="yes", query="", timeout=60):
    """Writes a variable, and returns the reply whatever it is."""
    body = {"Path": path, "Items": {"value": value}}
    return machine.api.request("PUT", f"/v1/var/{path}{query}", body, timeout=timeout)


def paths(machine, query=""):
    return {variable["Path"] for variable in machine.api.get(f"/v1/vars{query}")}


def seconds_until_writable(machine, path, since):
    while True:
        try:
            if put(machine, path).status == 200:
                return time.monotonic() - since
        except NOT_YET:
            pass
        assert time.monotonic() - since < 60, "no write was accepted"
        time.sleep(0.02)
