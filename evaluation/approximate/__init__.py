"""Lower bounds on exploitability, for games that are too large to score exactly."""
