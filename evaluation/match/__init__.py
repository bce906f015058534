"""Matches between agents, exact or sampled."""
