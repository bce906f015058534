"""Smaller games that stand for a large one: fewer actions, and information sets merged into buckets."""
