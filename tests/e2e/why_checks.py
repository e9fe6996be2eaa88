"""Asking `muster why`, and reading its answer."""

import json
import time
from contextlib import contextmanager

from harness import wait_for

# Five and a half hours east of UTC, so that a time in the wrong zone never matches.
ZONE = {"TZ": "IST-5:30"}


def clock(nanoseconds):
    return time.strftime("%H:%M:%S", time.gmtime(nanoseconds // 10**9 + 19800))


class Account(dict):
    def says(self, code):
        """The text of its first finding of that kind, or nothing."""
        return next((each["Text"] for each in self["Findings"] if each["Code"] == code), "")

    def advises(self, setting):
        [advice] = [each for each in self["Advice"] if each["Setting"] == setting]
        return advice

    def moments(self, kind):
        return [each for each in self["Timeline"] if each["Kind"] == kind]

    def spans(self, kind):
        return [each for each in self["Spans"] if each["Kind"] == kind]

    @property
    def writes(self):
        return [(each["Operation"], each["Reason"]) for each in self["Writes"]]


@contextmanager
def wakes(agent, path):
    """What is done inside gives that account a new index, which is what a blocking query waits for."""
    seen = agent.api.succeed("GET", path).index
    yield
    assert agent.api.succeed("GET", f"{path}?index={seen}&wait=30s").index > seen


def why(agent, kind, name, until="", holds=lambda account: True):
    """Waits for an account with a finding of the kind `until`, for which `holds` is true."""

    def ready():
        account = Account(agent.api.get(f"/v1/why/{kind}/{name}?utc_offset=19800"))
        assert (not until or account.says(until)) and holds(account), json.dumps(
            account["Findings"], indent=1
        )
        return account

    account = wait_for(ready, f"an account of {kind} {name}", interval=0.2)
    print(agent.cli("why", kind, name, env=ZONE).stdout)
    return account
