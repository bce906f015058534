"""Patrol: a security game on a random grid, on a map with walls, or on a graph of named places."""
