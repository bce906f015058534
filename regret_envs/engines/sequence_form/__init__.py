"""A game compiled to sequence form, and the exact passes over it."""

from regret_envs.engines.sequence_form.cache import compiled_tree, get_tree, walkable_tree
from regret_envs.engines.sequence_form.tree import Tree

__all__ = ["Tree", "compiled_tree", "get_tree", "walkable_tree"]
