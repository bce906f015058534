"""A researcher's own package, with one game and one learner. It uses only public names."""
