"""Agents for matrix games: regret matching, and opponents for it."""
