"""Counterfactual regret minimisation on the compiled tree."""
