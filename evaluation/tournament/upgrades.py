"""Older tournament results, brought up to date as they are read."""

from __future__ import annotations

from typing import Any

from evaluation.intervals import t_quantile


def upgrade(document: dict[str, Any]) -> dict[str, Any]:
    """Fill in, in place, what the first results lacked, and return the document."""
    for game in document["games"]:
        if "payoff_range" not in game:
            game["payoff_range"] = [None, None]
            # These give a standard error of zero where all the samples agreed.
            for match in filter(lambda match: match["samples"] > 1, game["matches"]):
                least = 1 / match["samples"] / t_quantile(match["samples"])
                match["wins_stderr"] = [max(stderr, least) for stderr in match["wins_stderr"]]
        game.setdefault("bound_skipped", False)
        for part in (game, *game["matches"]):
            part.setdefault("big_blind", None)
    return document
