"""The name under which `evaluation` finds the training environment."""

from agents.sb3.loop import PracticeEnv

__all__ = ["PracticeEnv"]
