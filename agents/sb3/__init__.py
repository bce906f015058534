"""Stable-Baselines3 models as agents, and tuned baselines."""
