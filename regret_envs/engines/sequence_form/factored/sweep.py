"""The depth-first sweep over a game's lines: once to find its information sets, and later to pay them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.sequence_form.factored.records import ENDING, MAX_DEPTH, Graph, Links, Stack, Store
from regret_envs.game import ONCE_ACTIONS
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import mix
from regret_envs.util.simd import count_bits

#: Why a sweep returned.
DONE, PAUSED, STACK_FULL, TOO_DEEP, NEW_WORLD = range(5)

#: The parts of a sweep share out the lines of this depth.
_SHARED_DEPTH = 5
#: A sweep pauses after this many moves, so that Ctrl-C is noticed.
_STEPS = 1 << 22
#: Unsigned, as every index here is, since numba checks whether a signed one is negative.
_ONE, _TWO = np.uint64(1), np.uint64(2)


class Discovery(NamedTuple):
    """What the first sweep writes."""

    found: Array
    histories: Array
    store: Store


class Flow(NamedTuple):
    """What a later sweep works on: it adds each wanted seat's counterfactual values, given the reach."""

    reach: Array
    values: Array
    wanted: tuple[bool, bool]
    part: int
    parts: int


@inline
def _list_of(frames: Array, frame: Any, seat: int) -> Any:
    """The frame that holds a seat's list."""
    return frames[frame.second_list if seat else frame.first_list]


@inline
def _size(frames: Array, frame: Any, seat: int) -> int:
    held = _list_of(frames, frame, seat)
    return int(np.int64(held.stop - held.start) >> 1)


@inline
def _witness(graph: Graph, stack: Stack, depth: Any, entry: Any, new: Discovery) -> None:
    """Write down the information set after an entry, with one history that leads to it."""
    frames, entries, progress = stack.frames, stack.entries, stack.progress[0]
    seat, written, found = (
        graph.worlds[frames[depth].world].player,
        progress.written,
        new.found[progress.found],
    )
    found.parent, found.seat, found.taken, found.level = entry.sequence, seat, entry.taken, 0
    own, other = entry, entries[_list_of(frames, frames[depth], 1 - seat).start]
    for when in range(np.int64(depth), 0, -1):
        if graph.worlds[frames[when].world].player < 0:
            bundle = graph.bundles[graph.moves[frames[when].move - _ONE].bundle]
            new.histories[written] = graph.actions[bundle.first].action
            written += 1
        while own.when == when:
            new.histories[written] = own.action
            own, written, found.level = entries[own.before], written + 1, found.level + 1
        while other.when == when:
            new.histories[written] = other.action
            other, written = entries[other.before], written + 1
    found.end, progress.written, progress.found = written, written, progress.found + 1


@inline
def _find_link(sets: Links, entry: Any, sight: int) -> bool:
    """Point an entry at its information set. Sets mostly come in the order in which they were linked."""
    link = start = entry.link if entry.link else sets.heads[entry.sequence]
    while sets.links[link].sight != sight:
        link = sets.links[link].sibling
        if link == start:
            entry.link = link
            return False
    entry.link = link
    return True


@inline
def _add_link(sets: Links, progress: Any, entry: Any, sight: int, actions: int) -> None:
    link = sets.links[progress.sets]
    link.sight, link.first, link.stride, link.sibling = sight, progress.sequences, 1, progress.sets
    if entry.link:
        link.sibling, sets.links[entry.link].sibling = sets.links[entry.link].sibling, progress.sets
    else:
        sets.heads[entry.sequence] = progress.sets
    entry.link, progress.sets, progress.sequences = (
        progress.sets,
        progress.sets + 1,
        progress.sequences + actions,
    )


@inline
def _sequence_after(entry: Any, action: Any, once: int) -> Any:
    """Actions that the entry has taken already have no place among its information set's sequences."""
    rank = action.rank - count_bits(entry.taken & once & action.bit - 1)
    return np.uint32(entry.first + np.uint64(rank) * entry.stride)


@inline
def _extend(
    graph: Graph, entries: Array, place: Any, bundle: Any, once: int, depth: Any, top: Any, traced: bool
) -> Any:
    """Append what a bundle's actions make of one entry. Returns the new top."""
    entry = entries[place]
    for index in range(bundle.first, bundle.end):
        action, child = graph.actions[index], entries[top]
        child.sequence, child.taken, child.link = (
            _sequence_after(entry, action, once),
            entry.taken | action.bit,
            0,
        )
        if traced:
            child.before, child.action, child.when = place, action.action, depth
        top += _TWO * np.uint64(entry.taken & action.bit == 0)
    return top


@inline
def _look_up(graph: Graph, sets: Links, stack: Stack, depth: Any, new: Discovery | None) -> int:
    """Find the information set after each entry of the mover's list. If it stops, it can be called again."""
    frames, entries, progress = stack.frames, stack.entries, stack.progress[0]
    world = graph.worlds[frames[depth].world]
    held, sight, once, loop = (
        _list_of(frames, frames[depth], world.player),
        world.sight,
        world.once,
        world.loop,
    )
    if loop < 0 and held.seen == sight:
        return DONE
    held.seen, place, top, children = -1, np.uint64(held.start), np.uint64(held.stop), 0
    while place < top:
        entry = entries[place]
        known = _find_link(sets, entry, sight)
        if new is not None:
            actions = np.int64(world.options) - count_bits(entry.taken & once)
            children += actions
            if np.int64(top) + 2 * (children + np.int64(world.options)) >= len(entries):
                return STACK_FULL
            if not known:
                longest = progress.written + np.int64(depth) + 2 * ONCE_ACTIONS
                if progress.found == len(new.found) or longest > len(new.histories):
                    return PAUSED
                _witness(graph, stack, depth, entry, new)
                _add_link(sets, progress, entry, sight, actions)
        entry.first, entry.stride = sets.links[entry.link].first, sets.links[entry.link].stride
        if loop >= 0:
            top = _extend(graph, entries, place, graph.bundles[loop], once, depth, top, new is not None)
        place += _TWO
    held.closed, held.children, held.seen = top, children, sight if loop < 0 else -1
    return DONE


@inline
def _push(graph: Graph, stack: Stack, depth: Any, move: Any, traced: bool) -> bool:
    """Make the frame after a move. Returns whether any history fits it.

    The frame has no right range of moves if it is an ending, or if its world is not in the graph yet.
    """
    frame, child, bundle = stack.frames[depth], stack.frames[depth + _ONE], graph.bundles[move.bundle]
    world, target = (
        graph.worlds[frame.world],
        graph.worlds[min(np.uint32(move.target), np.uint32(len(graph.worlds) - 1))],
    )
    start = top = np.uint64(0)
    if world.player >= 0:
        held = _list_of(stack.frames, frame, world.player)
        start = top = np.uint64(held.closed)
        place = np.uint64(held.start)
        while place < start:
            top = _extend(graph, stack.entries, place, bundle, world.once, depth, top, traced)
            place += _TWO
    child.first_list = depth + _ONE if world.player == 0 else frame.first_list
    child.second_list = depth + _ONE if world.player == 1 else frame.second_list
    child.world, child.move, child.end = move.target, target.first, target.end
    child.start, child.stop, child.seen = start, top, -1
    child.chance, child.owed = frame.chance * bundle.chance, 0.0
    if traced:
        child.stored, child.ways = -1, frame.ways * (bundle.end - bundle.first if world.player < 0 else _ONE)
    return bool(world.player < 0 or top > start)


@inline
def _keep_ending(stack: Stack, frame: Any, bundle: Any, store: Store) -> None:
    """Store the pair of lists at an ending, or give up storing if there is no room."""
    progress = stack.progress[0]
    pair, room = progress.pairs, len(store.sequences) - np.int64(store.starts[progress.lists])
    if pair == len(store.pairs) or room < len(stack.entries):
        progress.pairs = -1
        return
    for seat in range(2):
        held = _list_of(stack.frames, frame, seat)
        if held.stored < 0:
            start, size = np.int64(store.starts[progress.lists]), _size(stack.frames, frame, seat)
            for nth in range(size):
                store.sequences[start + nth] = stack.entries[np.int64(held.start) + 2 * nth].sequence
            held.stored, progress.lists = progress.lists, progress.lists + 1
            store.starts[progress.lists] = start + size
        store.pairs[pair, seat] = held.stored
        store.returns[pair, seat] = frame.chance * (bundle.pays_second if seat else bundle.pays_first)
    progress.pairs = pair + 1


@kernel
def discover(graph: Graph, sets: Links, stack: Stack, new: Discovery) -> int:
    """Go on finding information sets, counting histories, and storing endings while there is room."""
    frames, progress = stack.frames, stack.progress[0]
    for _ in range(_STEPS):
        if not 0 < progress.depth <= MAX_DEPTH:
            return TOO_DEEP if progress.depth else DONE
        depth = np.uint64(progress.depth)
        frame = frames[depth]
        if frame.world >= len(graph.worlds):
            return NEW_WORLD
        world = graph.worlds[frame.world]
        if frame.move == world.first and world.player < 0:
            progress.nodes += frame.ways * _size(frames, frame, 0) * _size(frames, frame, 1) * world.options
        elif frame.move == world.first:
            cause = _look_up(graph, sets, stack, depth, new)
            if cause != DONE:
                return cause
            children = _list_of(frames, frame, world.player).children
            progress.nodes += frame.ways * children * _size(frames, frame, 1 - world.player)
        if frame.move == frame.end:
            progress.depth -= 1
            continue
        move, frame.move = graph.moves[frame.move], frame.move + _ONE
        if (move.target != ENDING or progress.pairs >= 0) and _push(graph, stack, depth, move, True):
            if move.target == ENDING:
                _keep_ending(stack, frames[depth + _ONE], graph.bundles[move.bundle], new.store)
            else:
                progress.depth += 1
    return PAUSED


@inline
def _end(graph: Graph, stack: Stack, frame: Any, bundle: Any, flow: Flow) -> None:
    """Pay for a move that ends the game. The list that a seat's move makes is used up as it is made."""
    world, chance = graph.worlds[frame.world], frame.chance * bundle.chance
    seat, once = max(world.player, 0), world.once
    held, other = _list_of(stack.frames, frame, seat), _list_of(stack.frames, frame, 1 - seat)
    adds, sums = (flow.wanted[1], flow.wanted[0]) if seat else flow.wanted
    own_pay, other_pay = (
        (bundle.pays_second, bundle.pays_first) if seat else (bundle.pays_first, bundle.pays_second)
    )
    gain, reach = chance * own_pay * other.reach * adds, 0.0
    if world.player < 0:
        held.owed += gain
        reach = held.reach * sums
    place, stop = np.uint64(held.start), np.uint64(held.closed * np.uint32(world.player >= 0))
    while place < stop:
        entry = stack.entries[place]
        for index in range(bundle.first, bundle.end):
            action = graph.actions[index]
            if not entry.taken & action.bit:
                sequence = _sequence_after(entry, action, once)
                if sums:
                    reach += flow.reach[sequence]
                if gain != 0:
                    flow.values[sequence] += gain
        place += _TWO
    other.owed += chance * other_pay * reach


@kernel
def pay(graph: Graph, sets: Links, stack: Stack, flow: Flow) -> int:
    """Go on adding one part of the endings' values. A list gets what it is owed when its frame is left."""
    frames, entries, progress = stack.frames, stack.entries, stack.progress[0]
    depth = np.uint64(progress.depth)
    for _ in range(_STEPS):
        frame = frames[depth]
        if frame.move == frame.end:
            place, owed = np.uint64(frame.start), frame.owed
            while owed != 0 and place < frame.stop:
                flow.values[entries[place].sequence] += owed
                place += _TWO
            if depth == 0:
                return DONE
            depth -= _ONE
            continue
        world, move = graph.worlds[frame.world], graph.moves[frame.move]
        if frame.move == world.first and world.player >= 0:
            _look_up(graph, sets, stack, depth, None)
        frame.move += _ONE
        if depth == _SHARED_DEPTH:
            progress.shared += 1
            if np.int64(mix(progress.shared) >> _ONE) % flow.parts != flow.part:
                continue
        if move.target == ENDING:
            if depth >= _SHARED_DEPTH or flow.part == 0:
                _end(graph, stack, frame, graph.bundles[move.bundle], flow)
        elif _push(graph, stack, depth, move, False):
            child, seat = frames[depth + _ONE], world.player
            own_wanted, other_wanted = (flow.wanted[1], flow.wanted[0]) if seat else flow.wanted
            place, reach = np.uint64(child.start), 0.0
            while other_wanted and place < child.stop:
                reach += flow.reach[entries[place].sequence]
                place += _TWO
            child.reach = reach
            # Nothing is owed below a line that no seat reaches. Higher up, all parts meet the same lines.
            reached = reach != 0 or seat < 0 or depth < _SHARED_DEPTH
            if reached or (own_wanted and _list_of(frames, frame, 1 - seat).reach != 0):
                depth += _ONE
    progress.depth = depth
    return PAUSED
