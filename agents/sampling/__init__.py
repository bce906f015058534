"""Solvers that sample a game, and the traversal and table that they share."""
