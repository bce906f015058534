"""Regret-based traces-exploration CFR."""
