"""The traces, which are the part of the game that a pass keeps."""

from __future__ import annotations

from regret_envs.util.jit import Array, kernel


@kernel
def lay_traces(sets: Array, moves: Array, weights: Array, picked: Array, traverser: int, top_k: bool) -> None:
    """Each new set's strategy, by regret matching or else evenly over its picks, and the moves to expand.

    The published form keeps only the picks, for every seat. The converging form keeps the strategy's support,
    and the picks of the traverser alone.
    """
    first = 0
    for i in range(len(sets)):
        last, total, picks = first + sets[i]["count"], 0.0, 0
        for move in range(first, last):
            weights[move] = max(weights[move], 0.0) if picked[move] or not top_k else 0.0
            total, picks = total + weights[move], picks + picked[move]
        exploring = top_k or sets[i]["seat"] == traverser
        for move in range(first, last):
            if total > 0:
                prob = weights[move] / total
            else:
                prob = picked[move] / picks if picks else 1 / (last - first)
            moves[move]["strategy"] = prob
            moves[move]["explore"] = prob > 0 or (exploring and picked[move] != 0)
        first = last
