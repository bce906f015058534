"""What every agent shares: `Agent`, `Learner`, the registry, regret rules and agent files."""
