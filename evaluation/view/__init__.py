"""Pages on which a person can look through a strategy. Each is one file that needs nothing else."""
