"""A node that speaks the protocol by hand, and runs nothing."""

import uuid

from harness.api import Api


class FakeNode:
    def __init__(self, node_id=None, secret=None):
        self.id = node_id or str(uuid.uuid4())
        headers = {"X-Muster-Node": self.id, "X-Muster-Node-Secret": secret or str(uuid.uuid4())}
        self.api = Api("http://127.0.0.1:4647", headers)
        self.index = 0

    def call(self, name, body=None):
        return self.api.request("POST", f"/cluster/v1/{name}", body or {})

    def register(self, **changes):
        node = {
            "ID": self.id,
            "Name": "fake",
            "Datacenter": "dc1",
            "NodeClass": "fake",
            "Drivers": {"raw_exec": {"Detected": True, "Healthy": True}},
            "NodeResources": {
                "Cpu": {"CpuShares": 1000},
                "Memory": {"MemoryMB": 1000},
                "Disk": {"DiskMB": 1000},
            },
        }
        return self.call("register", node | changes)

    def poll(self, known_jobs=()):
        changes = self.call("allocations", {"Index": self.index, "KnownJobs": list(known_jobs)}).json()
        self.index = changes["Index"]
        return changes

    def report(self, allocation, status, **more):
        answer = self.call("status", {"Reports": [{"ID": allocation["ID"], "ClientStatus": status, **more}]})
        assert answer.status == 200
