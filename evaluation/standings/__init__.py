"""From the matches of a round robin to its ranks and ratings."""
