"""A game compiled to sequence form, and the exact passes over it."""

from regret_envs.tree.compiler import get_tree
from regret_envs.tree.tree import Tree

__all__ = ["Tree", "get_tree"]
