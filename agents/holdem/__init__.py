"""The agents and the solvers that are only for hold'em."""
