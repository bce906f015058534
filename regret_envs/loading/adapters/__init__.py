"""Games written by other people: in plain Python, for OpenSpiel, or for PettingZoo."""
