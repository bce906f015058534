"""Packs dense blocks of payoffs for the product, storing those that are multiples of one pattern once."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.payoffs import Blocks
from regret_envs.util.jit import Array, kernel
from regret_envs.util.simd import LANES

#: Blocks share a pattern if, once scaled to a largest entry of 1, no entry differs by more than this share.
_ROUNDING = 1e-15


@kernel
def _find_patterns(values: Array, scale: Array, sketch: Array) -> None:
    """Scale each flat block in place to a largest entry of 1, and sum it with irregular weights."""
    for block in range(len(values)):
        largest, first = 0.0, 0.0
        for value in values[block]:
            largest = max(largest, abs(value))
            first = first if first else value
        scale[block] = largest if first > 0 else -largest
        if largest:
            for i in range(values.shape[1]):
                values[block, i] /= scale[block]
                sketch[block] += values[block, i] * ((i * i * 7919 + i * 104729) % 1000003)


@kernel
def _split_unlike(values: Array, model: Array) -> None:
    for block in range(len(values)):
        for i in range(values.shape[1]):
            if abs(values[block, i] - values[model[block], i]) > _ROUNDING * abs(values[block, i]):
                model[block] = block


def families_of(ends: Array, public_sequences: Array) -> Array:
    """The `families` of blocks over declared hands, whose sequences share a number if their moves do."""
    return np.transpose(public_sequences[np.maximum(ends.max(axis=2), np.arange(2))])


def pack_blocks(
    ends: Array, values: Array, families: Array, new_sequence: Array, kinds: Array | slice = slice(None)
) -> Blocks:
    """Pack blocks whose sequences are numbered in order of discovery.

    Args:
        ends: [blocks, 2, hands]: each seat's sequence for each hand, or 0 where there is none.
        values: [blocks, seats, hands, hands], with only the first seat if the second gets the opposite. They
            are overwritten.
        families: [2, blocks]: labels that are equal wherever two blocks share one of that seat's sequences,
            other than the empty one. Threads never split a family.
        new_sequence: Each sequence's place in the layout.
        kinds: Which of `values` each block has, if there is not one for each.
    """
    count, hands, seats = len(ends), ends.shape[2], values.shape[1]
    values = values.reshape(-1, hands * hands)
    scale: Array = np.zeros(len(values))
    sketch = np.zeros(len(values))
    _find_patterns(values, scale, sketch)
    _, first, like = np.unique(sketch.astype(np.float32), return_index=True, return_inverse=True)
    model = first[like]
    _split_unlike(values, model)
    kept, pattern = np.unique(model, return_inverse=True)
    scale, pattern = scale.reshape(-1, seats)[kinds].T, pattern.reshape(-1, seats)[kinds].T
    if len(scale) == 1:
        scale, pattern = np.concatenate((scale, -scale)), pattern.repeat(2, axis=0)

    panels = -(-hands // LANES)
    patterns = np.zeros((2, len(kept), panels, hands, LANES))
    dense = values[kept].reshape(-1, hands, hands)
    for seat, by_column in enumerate((dense.transpose(0, 2, 1), dense)):
        for panel in range(panels):
            part = by_column[:, :, panel * LANES : (panel + 1) * LANES]
            patterns[seat, :, panel, :, : part.shape[2]] = part

    # A hand that cannot reach a block has zeros there, and points at the seat's empty sequence.
    ends = np.maximum(ends, np.arange(2)[:, None]).transpose(1, 0, 2)
    places = new_sequence[ends]
    sides = []
    for seat in range(2):
        family = np.unique(families[seat], return_inverse=True)[1]
        last = np.zeros(count, np.uint32)
        np.maximum.at(last, family, places[seat].max(axis=1))
        order = np.argsort(last[family], kind="stable")
        place = last[family][order]
        run = np.append(np.searchsorted(place, place), count).astype(np.uint32)
        numbers = pattern[seat, order].astype(np.uint32)
        sides.append((places[seat, order], places[1 - seat, order], numbers, scale[seat, order], run, place))
    rows, columns, pattern, scale, run, place = (np.stack(column) for column in zip(*sides, strict=True))
    return Blocks(rows, columns, pattern, scale, run, place, patterns)
