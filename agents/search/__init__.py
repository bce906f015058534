"""Carrying the strategy of a small game to the real one, and solving again during play."""
