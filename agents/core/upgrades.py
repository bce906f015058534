"""Older agent files, brought up to date as they are read, so that agents need know only today's format."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.util.jit import Array


def from_format_1(header: dict[str, Any], tensors: dict[str, Array]) -> tuple[Any, Any, Any]:
    """A file's options, state and counters. Its state is flat: plain values and counters, beside arrays."""
    options, state = header["settings"], header["state"] | tensors
    if header["kind"] in ("table", "best_response"):
        state |= _sparse_rows(state["probs"])
    form = [options.get(name) for name in ("traversal", "selection", "variant")]
    if header["kind"] == "retre" and form == ["full", "support", None]:
        options |= {"variant": "quadratic"}  # It was the default for this form.
    return options, state, header["state"]


def _sparse_rows(table: Array) -> dict[str, Array]:
    rows, actions = np.nonzero(table)
    starts = np.searchsorted(rows, np.arange(len(table) + 1)).astype(np.int64)
    return {"starts": starts, "actions": actions.astype(np.int32), "probs": table[rows, actions]}
