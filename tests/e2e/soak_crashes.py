"""500 rounds of `kill -9` against each registry. MUSTER_SEED and MUSTER_ROUNDS choose another run."""

import os

import pytest

from crash_rounds import Crashes

SEED = int(os.environ.get("MUSTER_SEED", 2))
ROUNDS = int(os.environ.get("MUSTER_ROUNDS", 500))


@pytest.mark.timeout(120 + 5 * ROUNDS)
def test_hundreds_of_crashes_lose_and_double_nothing(muster, registry, app):
    print(f"\nseed {SEED}, with {'Consul' if registry.is_consul else 'the built-in catalog'}")
    Crashes(muster, registry, app, SEED).run(ROUNDS)
