"""Races against the peers, and long learning runs. `python -m benchmarks --help` lists them."""
