"""Measuring agents: exact values and exploitability, matches and tournaments."""

from evaluation.exact import best_response, expected_returns, exploitability, nash_conv

__all__ = ["best_response", "expected_returns", "exploitability", "nash_conv"]
