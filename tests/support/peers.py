"""Other libraries that examples use, and that the newest Python may have no wheels for."""

import pytest

PEERS = ("pyspiel", "tensordict", "tianshou", "torchrl")


def skip_if_a_peer_is_missing(stderr):
    for name in PEERS:
        if stderr.rstrip().endswith(f"ModuleNotFoundError: No module named '{name}'"):
            pytest.skip(f"{name} is not installed")
