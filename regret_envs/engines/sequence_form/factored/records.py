"""The records that a sweep reads and writes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from regret_envs.util.jit import Array

#: The most moves in a line.
MAX_DEPTH = 10_000
#: The target of a move that ends the game.
ENDING = -1


def _record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


WORLD = _record(
    once=np.int64,  # a bit for each legal action that a seat may take only once
    player=np.int32,
    sight=np.int32,  # a number for what the seat to move sees
    options=np.uint32,  # how many actions or outcomes there are
    loop=np.int32,  # the bundle that leads back to this world, or -1
    first=np.uint32,  # the range of its other moves
    end=np.uint32,
)
MOVE = _record(target=np.int32, bundle=np.uint32)
#: All the actions or outcomes that lead from a world to the same world or ending.
BUNDLE = _record(
    first=np.uint32,  # the range of its actions
    end=np.uint32,
    chance=np.float64,  # 1 for a seat's
    pays_first=np.float64,  # the seats' returns, if it ends the game
    pays_second=np.float64,
)
#: `rank` is its place among its world's actions, and `bit` is 0 if it may be repeated.
ACTION = _record(bit=np.int64, action=np.int32, rank=np.int32)

#: A line so far. It holds the list that the last move made: the mover's sequences that fit the line.
FRAME = _record(
    world=np.uint32,
    move=np.uint32,  # the next to follow
    end=np.uint32,
    first_list=np.uint32,  # the frames that hold seat 0's list and seat 1's
    second_list=np.uint32,
    start=np.uint32,  # the range of its own list's entries
    stop=np.uint32,
    closed=np.uint32,  # where the entries stop that its seat goes on to make without leaving a world
    seen=np.int32,  # the sight for which the entries' information sets were last looked up
    stored=np.int32,  # the list's number in the store, or -1
    children=np.int64,  # how many actions those sets have in all
    chance=np.float64,  # chance's reach
    ways=np.float64,  # how many of chance's paths the line stands for
    reach=np.float64,  # the sum over the list
    owed=np.float64,  # what endings have paid each of its entries so far
)
ENTRY = _record(
    taken=np.int64,  # the bits of the actions in its sequence
    sequence=np.uint32,
    link=np.uint32,  # the information set that was last found after it, or 0
    first=np.uint32,  # that set's first sequence, and the distance between its sequences
    stride=np.uint32,
    before=np.uint32,  # the entry that it extends, by which action, and in which frame
    action=np.int32,
    when=np.int32,
)
#: An information set. Those that follow one sequence form a ring.
LINK = _record(sight=np.int32, sibling=np.uint32, first=np.uint32, stride=np.uint32)
#: A new information set. One of its histories is written backwards, up to `end`.
FOUND = _record(taken=np.int64, parent=np.int32, seat=np.int32, level=np.int32, end=np.int32)
#: How far a sweep has come. `pairs` is -1 once the store is full.
PROGRESS = _record(
    nodes=np.float64,
    **dict.fromkeys(("depth", "shared", "sets", "sequences", "found", "written", "lists", "pairs"), np.int64),
)


class Graph(NamedTuple):
    """A game's worlds. Bundles that are alike are stored once, and endings that pay nothing are left out."""

    worlds: Array
    moves: Array
    bundles: Array
    actions: Array


class Links(NamedTuple):
    """An information set is known by its seat's last sequence, and by what the seat sees of the world."""

    heads: Array  #: for each sequence, one of the sets that follow it, or 0
    links: Array


class Stack(NamedTuple):
    """A sweep's own stack, with which it can stop at any line and go on later."""

    frames: Array
    entries: Array  #: seat 0's lists fill the even places, and seat 1's the odd ones
    progress: Array  #: one record

    @classmethod
    def at_root(cls, graph: Graph, roots: Array, room: int) -> Stack:
        """Frames 0 and 1 hold the seats' empty sequences, and play starts from frame 1."""
        stack = cls(np.zeros(MAX_DEPTH + 2, FRAME), np.zeros(room, ENTRY), np.zeros(1, PROGRESS))
        first = {"start": [0, 1], "stop": [2, 3], "second_list": 1, "seen": -1, "stored": -1}
        first |= {"move": [0, graph.worlds[0]["first"]], "end": [0, graph.worlds[0]["end"]]}
        for name, values in (first | dict.fromkeys(("chance", "ways", "reach"), 1)).items():
            stack.frames[name][:2] = values
        for name, value in {"nodes": 1, "depth": 1, "sets": 1, "sequences": 2}.items():
            stack.progress[name] = value
        stack.entries["sequence"][:2] = roots[:2]
        return stack


class Store(NamedTuple):
    """The lists that meet at each ending that pays."""

    sequences: Array
    starts: Array  #: each list's first sequence, and then the total
    pairs: Array  #: [n, 2]: seat 0's list and seat 1's
    returns: Array  #: [n, 2], weighted by chance


def records(kind: np.dtype, **columns: Array) -> Array:
    """An array of records, from its columns."""
    rows = np.zeros(len(next(iter(columns.values()))), kind)
    for name, column in columns.items():
        rows[name] = column
    return rows
