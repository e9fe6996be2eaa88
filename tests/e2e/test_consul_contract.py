"""Real Consul passes the cases that the simulation's fake one is held to."""

import json

from harness import ROOT


def holds(expected, found):
    """Objects need only contain what is expected, and null stands for "absent"."""
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            holds(value, found.get(key)) for key, value in expected.items()
        )
    return expected == found


def test_real_consul_keeps_the_contract(consul):
    for name, steps in json.loads((ROOT / "tests/sim/consul_contract.json").read_text()).items():
        for step in steps:
            method, path = step["do"].split()
            response = consul.api.request(method, f"/v1/agent/{path}", step.get("body"))
            assert response.status == step.get("status", 200), (name, step, response.text)
            assert "expect" not in step or holds(step["expect"], response.json()), (name, step, response.text)
        for service in consul.services():
            consul.api.put(f"/v1/agent/service/deregister/{service}")
