"""The kernel of a traversal: down from a batch of entries to their children, and back up with their values.

It works through a stack of batches, depth first, so memory follows the depth and not the width. It returns
whenever it needs something from Python, and carries on from there when it is called again.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.core.streams import draw
from agents.sampling.node_cache import FETCHED, LINKS, NODES, ODDS, STATES, Nodes
from agents.sampling.records import SamplingScheme
from regret_envs.game import CHANCE, TERMINAL
from regret_envs.util.jit import Array, inline, kernel
from regret_envs.util.keys import mix
from regret_envs.util.vectors import index_at, prefetch

#: Why `advance` returned: the stack is empty, some nodes are not cached, some information sets are new, an
#: array is too short, or a while has passed.
DONE, SIMULATE, PLAN, GROW, BREATHE = range(5)

#: The stages of a batch.
_RESOLVE, _IDENTIFY, _LIST_MOVES, _LIST_TRIED, _EXPAND, _ASCEND = range(6)

#: A batch of entries. Once it is expanded, its children are the entries from `children` on.
TASK = np.dtype(
    [(name, np.int64) for name in ("stage", "start", "stop", "children", "depth")] + [("share", np.float64)]
)

#: The entries of `Progress.counts`. `MISSING` nodes are wanted from the simulator, and the sets from
#: `PLANNED` on are new. The last four are the room that a `GROW` asks for.
TASKS, ENTRIES, SETS, MOVES, VISITED, MISSING, PLANNED, ROOM = range(8)

#: Along a path of hundreds of moves, importance weights would overflow. An estimate that large is all noise,
#: so capping it loses nothing.
_MAX_WEIGHT, _MAX_VALUE = 1e100, 1e150

_NODES_BETWEEN_BREATHS = 1_000_000

#: How many entries ahead a loop fetches what it will need first, and what that leads to.
_FAR, _NEAR = np.uint64(32), np.uint64(16)


class Progress(NamedTuple):
    """All of a traversal's state."""

    tasks: Array
    entries: Array
    sets: Array
    moves: Array
    #: [entries, seats + 1]: in a full traversal each seat's own reach, and with an origin, in the last
    #: column, the traverser's rewards so far.
    paths: Array
    buckets: Array  #: int32: a hash table of the sets, at most half full
    missing: Array  #: int32[3, batch]: for each wanted node, its link, its action, and its parent's state
    counts: Array
    streams: Array


class Fresh(NamedTuple):
    """What the simulator says of the missing nodes of a batch."""

    players: Array
    rewards: Array
    places: Array  #: each node's row in `keys` and `masks`, or in `probs`
    keys: Array
    masks: Array
    probs: Array


@inline
def _resolve(at: Progress, cache: Nodes, start: int, stop: int, seat: int) -> int:
    """Look each entry up in the cache, and list the nodes that are missing, each once."""
    entries, missing, count = at.entries, at.missing, 0
    for i in range(np.uint64(start), np.uint64(stop)):
        if i + _FAR < np.uint64(stop):
            prefetch(cache.children, entries[i + _FAR]["link"])
            soon = cache.children[max(entries[i + _NEAR]["link"], 0)]
            prefetch(cache.nodes, soon)
        entry = entries[i]
        node = cache.children[entry["link"]] if entry["link"] >= 0 else -1
        if node >= 0:
            known = cache.nodes[node]
            entry["node"], entry["fresh"], entry["player"] = node, -1, known["player"]
            entry["links"], entry["key"] = known["first"], known["key"]
            # Node 0 is the root, whose rewards are zeros.
            entry["value"] = cache.rewards[node * known["paid"], seat]
        elif node < -1:
            entry["fresh"] = -2 - node
        else:
            if entry["link"] >= 0:
                cache.children[entry["link"]] = -2 - count
            entry["fresh"], missing[0, count] = count, entry["link"]
            missing[1, count] = at.moves[entry["move"]]["action"] if entry["move"] >= 0 else ~entry["move"]
            missing[2, count] = -1 if entry["parent"] < 0 else _state_of(entries, entry["parent"], cache)
            count += 1
    return count


@kernel
def fetch_ahead(at: Progress, cache: Nodes, most: int) -> None:
    """Add the uncached children of the oldest nodes to those that are wanted, up to `most` in all."""
    missing, count, parent = at.missing, at.counts[MISSING], cache.used[FETCHED]
    while parent < cache.used[NODES] and count + cache.nodes[parent]["count"] <= most:
        node = cache.nodes[parent]
        for link in range(node["first"], node["first"] + node["count"]):
            if cache.children[link] == -1:
                missing[0, count], missing[1, count] = link, cache.actions[link]
                missing[2, count] = ~node["state"]
                count += 1
        parent += 1
    at.counts[MISSING], cache.used[FETCHED] = count, parent


@inline
def _state_of(entries: Array, i: int, cache: Nodes) -> int:
    """An entry's state: its place in its own fresh batch, or ~place among the cache's."""
    return int(entries[i]["fresh"] if entries[i]["fresh"] >= 0 else ~cache.nodes[entries[i]["node"]]["state"])


@kernel
def plan_admission(at: Progress, fresh: Fresh, one_in: int, admitted: Array, wanted: Array) -> None:
    """In about one batch of so many, choose the nodes whose parents are cached, and count their room."""
    lottery = mix(at.streams[0] + at.streams[CHANCE] + np.uint64(at.counts[VISITED]))
    for i in range(len(admitted)):
        admitted[i] = at.missing[0, i] >= 0 and lottery % np.uint64(one_in) == 0
        if admitted[i]:
            player, place, count = fresh.players[i], fresh.places[i], 0
            for action in range(fresh.masks.shape[1] if player >= 0 else 0):
                count += fresh.masks[place, action] != 0
            for outcome in range(fresh.probs.shape[1] if player == CHANCE else 0):
                count += fresh.probs[place, outcome] > 0
            wanted[NODES], wanted[LINKS] = wanted[NODES] + 1, wanted[LINKS] + count
            wanted[ODDS] += count if player == CHANCE else 0
            wanted[STATES] += player != TERMINAL


@inline
def _find_ending(cache: Nodes, rewards: Array) -> tuple[np.uint64, bool]:
    """The slot of an ending with these rewards, and whether the ending that is there has them."""
    code = np.uint64(0)
    for seat in range(len(rewards)):
        code = mix(code ^ np.float64(rewards[seat]).view(np.uint64))
    slot = code & np.uint64(len(cache.endings) - 1)
    equal = cache.endings[slot] >= 0
    for seat in range(len(rewards) if equal else 0):
        equal &= cache.rewards[cache.endings[slot], seat] == rewards[seat]
    return slot, equal


@kernel
def admit(at: Progress, cache: Nodes, fresh: Fresh, admitted: Array, seat: int) -> None:
    """Add the chosen nodes to the cache, and tell the batch's entries what the simulator said."""
    used, task = cache.used, at.tasks[at.counts[TASKS] - 1]
    for i in range(len(admitted)):
        link = at.missing[0, i]
        if link >= 0:
            cache.children[link] = used[NODES] if admitted[i] else -1
        if admitted[i] and fresh.players[i] == TERMINAL:
            slot, equal = _find_ending(cache, fresh.rewards[i])
            if equal:
                cache.children[link] = cache.endings[slot]
                continue
            cache.endings[slot] = used[NODES]
        if admitted[i]:
            node, player, place = cache.nodes[used[NODES]], fresh.players[i], fresh.places[i]
            node["player"], node["first"], node["odds"], node["state"] = (
                player,
                used[LINKS],
                used[ODDS],
                used[STATES],
            )
            node["key"] = fresh.keys[place] if player >= 0 else np.uint64(0)
            node["paid"] = False
            for other in range(fresh.rewards.shape[1]):
                cache.rewards[used[NODES], other] = fresh.rewards[i, other]
                node["paid"] |= fresh.rewards[i, other] != 0
            for action in range(
                fresh.masks.shape[1] if player >= 0 else fresh.probs.shape[1] if player == CHANCE else 0
            ):
                if fresh.masks[place, action] != 0 if player >= 0 else fresh.probs[place, action] > 0:
                    cache.children[used[LINKS]], cache.actions[used[LINKS]] = -1, action
                    used[LINKS] += 1
                    if player == CHANCE:
                        cache.odds[used[ODDS]] = fresh.probs[place, action]
                        used[ODDS] += 1
            node["count"] = used[LINKS] - node["first"]
            used[NODES], used[STATES] = used[NODES] + 1, used[STATES] + (player != TERMINAL)
    for i in range(task["start"], task["stop"]):
        entry = at.entries[i]
        if entry["fresh"] >= 0:
            entry["node"] = cache.children[entry["link"]] if entry["link"] >= 0 else -1
            entry["links"] = cache.nodes[entry["node"]]["first"] if entry["node"] >= 0 else -1
            deciding = fresh.players[entry["fresh"]] >= 0
            entry["key"] = fresh.keys[fresh.places[entry["fresh"]]] if deciding else np.uint64(0)
            entry["player"], entry["value"] = (
                fresh.players[entry["fresh"]],
                fresh.rewards[entry["fresh"], seat],
            )


@inline
def _bucket_of(at: Progress, key: np.uint64) -> np.uint64:
    wrap = np.uint64(len(at.buckets) - 1)
    bucket = key & wrap
    while at.buckets[bucket] >= 0 and at.sets[at.buckets[bucket]]["key"] != key:
        bucket = (bucket + np.uint64(1)) & wrap
    return bucket


@kernel
def index_sets(at: Progress) -> None:
    """Fill an empty `buckets`."""
    for i in range(at.counts[SETS]):
        at.buckets[_bucket_of(at, at.sets[i]["key"])] = i


@inline
def _identify(at: Progress, start: int, stop: int) -> bool:
    """Give each decision its information set. Returns False if the sets need more room."""
    entries, sets, counts, wrap = at.entries, at.sets, at.counts, np.uint64(len(at.buckets) - 1)
    for i in range(np.uint64(start), np.uint64(stop)):
        if i + _FAR < np.uint64(stop):
            prefetch(at.buckets, entries[i + _FAR]["key"] & wrap)
            prefetch(sets, at.buckets[entries[i + _NEAR]["key"] & wrap])
        entry = entries[i]
        if entry["player"] < 0:
            continue
        bucket = _bucket_of(at, entry["key"])
        if at.buckets[bucket] < 0:
            if counts[SETS] == min(len(sets), len(at.buckets) // 2):
                counts[ROOM + SETS] = counts[SETS] + 1
                return False
            new, at.buckets[bucket] = sets[counts[SETS]], counts[SETS]
            new["key"], new["seat"], new["entry"] = entry["key"], entry["player"], i
            new["row"], new["visits"] = -1, 0
            new["weight"] = new["value"] = new["reach"] = 0.0
            counts[SETS] += 1
        entry["infoset"] = at.buckets[bucket]
    return True


@inline
def _list_moves(at: Progress, cache: Nodes, fresh: Fresh) -> bool:
    """Give the new sets their moves. Returns False if those need more room, and can then start again."""
    entries, sets, moves, first = at.entries, at.sets, at.moves, at.counts[MOVES]
    for i in range(np.uint64(at.counts[PLANNED]), np.uint64(at.counts[SETS])):
        if i + _NEAR < np.uint64(at.counts[SETS]):
            soon = entries[sets[i + _NEAR]["entry"]]
            prefetch(cache.nodes, soon["node"])
            prefetch(cache.actions, soon["links"])
        new, entry = sets[i], entries[sets[i]["entry"]]
        cached = entry["node"] >= 0
        count = cache.nodes[entry["node"]]["count"] if cached else fresh.masks.shape[1]
        if first + count > len(moves):
            at.counts[ROOM + MOVES] = first + count
            return False
        own = moves[first:]
        if cached:
            for nth in range(np.uint64(count)):
                own[nth]["action"] = index_at(cache.actions, entry["links"] + np.int64(nth))
        else:
            mask, count = fresh.masks[fresh.places[entry["fresh"]]], 0
            for action in range(len(mask)):
                own[np.uint64(count)]["action"], count = action, count + (mask[action] != 0)
        for nth in range(np.uint64(count)):
            own[nth]["baseline"] = own[nth]["mass"] = own[nth]["gain"] = 0.0
        new["state"] = ~cache.nodes[entry["node"]]["state"] if cached else entry["fresh"]
        new["first"], new["count"], first = first, count, first + count
    at.counts[MOVES] = first
    return True


@inline
def _list_tried(at: Progress) -> None:
    for i in range(at.counts[PLANNED], at.counts[SETS]):
        first, tried = at.sets[i]["first"], 0
        for move in range(first, first + at.sets[i]["count"]):
            at.moves[first + tried]["nth_tried"] = move
            tried += at.moves[move]["explore"] > 0
        at.sets[i]["tried"] = tried
    at.counts[PLANNED] = at.counts[SETS]


@inline
def _trace_lines(at: Progress) -> None:
    """Give each new set its `line`, from that of the last decision before it."""
    for i in range(at.counts[PLANNED], at.counts[SETS]):
        entry, line = at.entries[at.sets[i]["entry"]], np.uint64(0)
        while entry["move"] < 0 and entry["parent"] >= 0:
            entry = at.entries[entry["parent"]]
        if entry["move"] >= 0:
            before = at.entries[entry["parent"]]["infoset"]
            line = mix(at.sets[max(before, ~before)]["line"] + np.uint64(at.moves[entry["move"]]["action"]))
        at.sets[i]["line"] = line


@inline
def _count_children(
    at: Progress, outcomes: int, start: int, stop: int, seat: int, full: bool
) -> tuple[int, int]:
    """The most children that the entries can have, and how many of those the traverser's branching adds."""
    most = added = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        player = at.entries[i]["player"]
        if player == seat or (full and player >= 0):
            tried = at.sets[at.entries[i]["infoset"]]["tried"]
            most, added = most + max(tried, 1), added + (tried - 1 if player == seat else 0)
        elif player != TERMINAL:
            most += outcomes if full else 1
    return most, added


@inline
def _add_child(
    entries: Array, size: int, parent: int, link: int, move: int, scale: float, weight: float
) -> int:
    child = entries[np.uint64(size)]
    child["parent"], child["link"], child["move"] = parent, link, move
    child["scale"], child["weight"] = scale, weight
    return size + 1


@inline
def _deal(at: Progress, cache: Nodes, fresh: Fresh, i: int, full: bool, size: int) -> int:
    """Add the children of a chance node: all of them, or one that is drawn."""
    entry, number = at.entries[i], 0.0 if full else draw(at.streams, CHANCE)
    cached, link, chosen, chosen_link = entry["node"] >= 0, -1, 0, -1
    for nth in range(cache.nodes[entry["node"]]["count"] if cached else fresh.probs.shape[1]):
        if cached:
            link = cache.nodes[entry["node"]]["first"] + nth
            prob, outcome = (
                cache.odds[cache.nodes[entry["node"]]["odds"] + nth],
                index_at(cache.actions, link),
            )
        else:
            prob, outcome = fresh.probs[fresh.places[entry["fresh"]], nth], nth
        if prob > 0 and full:
            size = _add_child(at.entries, size, i, link, ~outcome, prob, entry["weight"] * prob)
        elif prob > 0:
            chosen, chosen_link, number = outcome, link, number - prob
            if number < 0:
                break
    return size if full else _add_child(at.entries, size, i, chosen_link, ~chosen, 1.0, entry["weight"])


@inline
def _pick_move(moves: Array, first: int, last: int, exploring: bool, number: float) -> tuple[int, float]:
    chosen, chance = first, 1.0
    for move in range(first, last):
        prob = moves[move]["explore"] if exploring else moves[move]["strategy"]
        if prob > 0:
            chosen, chance, number = move, prob, number - prob
            if number < 0:
                break
    return chosen, chance


@inline
def _decide(at: Progress, i: int, seat: int, scheme: SamplingScheme, branching: float, size: int) -> int:
    """Add the children of a decision: those that are explored, or one that is drawn."""
    entries, moves, entry = at.entries, at.moves, at.entries[i]
    player, weight, infoset = entry["player"], entry["weight"], at.sets[entry["infoset"]]
    own, first, cached = player == seat, infoset["first"], entry["node"] >= 0
    links = entry["links"] - first
    counted = not own or branching >= 1 or draw(at.streams, seat) < branching
    if scheme.full:
        infoset["reach"] = at.paths[i, player]
    if not counted:
        entry["infoset"] = ~entry["infoset"]
    if (counted and not scheme.single) if own else scheme.full:
        for nth in range(first, first + infoset["tried"]):
            move = moves[nth]["nth_tried"]
            chance = moves[move]["explore"]
            if chance >= 1 or draw(at.streams, player) < chance:
                scale, link = 1.0 if chance == 1 else 1 / chance, links + move if cached else -1
                share = scale if own else moves[move]["strategy"]
                size = _add_child(entries, size, i, link, move, scale, weight * share)
        return size
    exploring = own and counted
    move, chance = _pick_move(moves, first, first + infoset["count"], exploring, draw(at.streams, player))
    weight = min(weight / chance, _MAX_WEIGHT) if exploring else weight
    return _add_child(entries, size, i, links + move if cached else -1, move, 1 / chance, weight)


@inline
def _inherit(at: Progress, i: int, full: bool, origin: float) -> None:
    """What an entry takes from its parent: the returns so far, and the seats' reach."""
    entry = at.entries[i]
    parent, paths, seats = entry["parent"], at.paths, at.paths.shape[1] - 1
    if not np.isnan(origin):
        paths[i, seats] = entry["value"] + (paths[parent, seats] if parent >= 0 else 0.0)
        entry["value"] = paths[i, seats] - origin if entry["player"] == TERMINAL else 0.0
    if full and entry["player"] != TERMINAL:
        for other in range(seats):
            paths[i, other] = paths[parent, other] if parent >= 0 else 1.0
        if entry["move"] >= 0:
            paths[i, at.entries[parent]["player"]] *= at.moves[entry["move"]]["strategy"]


@inline
def _fetch_choices(at: Progress, i: np.uint64, stop: np.uint64) -> None:
    """For a loop that expands entry i, start to fetch the sets and the moves of later ones."""
    if i + _FAR < stop:
        far, near = at.entries[i + _FAR], at.entries[i + _NEAR]
        prefetch(at.sets, far["infoset"])
        prefetch(at.moves, near["move"])
        prefetch(at.moves, at.sets[near["infoset"] if near["player"] >= 0 else 0]["first"])


@inline
def _ascend(at: Progress, start: int, stop: int, child: int, end: int, baselines: bool) -> None:
    """Add each entry's estimated value to its reward, and credit its information set and its moves.

    A move's value is its baseline, corrected by scale * (child's value - baseline) if it was expanded, which
    is unbiased for any baseline (Schmid et al. 2019).
    """
    entries, sets, moves = at.entries, at.sets, at.moves
    edge = np.uint64(child)
    for i in range(np.uint64(start), np.uint64(stop)):
        if i + _NEAR < np.uint64(stop):
            prefetch(sets, entries[i + _NEAR]["infoset"])
        entry, value = entries[i], 0.0
        if entry["player"] == TERMINAL:
            continue
        counted, weight = entry["player"] >= 0 and entry["infoset"] >= 0, entry["weight"]
        if baselines and entry["player"] >= 0:
            infoset = sets[entry["infoset"] if counted else ~entry["infoset"]]
            for move in range(infoset["first"], infoset["first"] + infoset["count"]):
                value += moves[move]["strategy"] * moves[move]["baseline"]
        while edge < np.uint64(end) and entries[edge]["parent"] == np.int64(i):
            prefetch(moves, entries[min(edge + _NEAR, np.uint64(end - 1))]["move"])
            scale, below = entries[edge]["scale"], entries[edge]["value"]
            if entry["player"] == CHANCE:
                value += scale * below
            else:
                taken = moves[np.uint64(entries[edge]["move"])]
                correction = scale * (below - taken["baseline"])
                value += taken["strategy"] * correction
                if counted:
                    taken["mass"] += weight * scale
                    taken["gain"] += weight * correction
            edge += np.uint64(1)
        value = min(max(value, -_MAX_VALUE), _MAX_VALUE)
        if counted:
            infoset = sets[entry["infoset"]]
            infoset["visits"] += 1
            infoset["weight"] += weight
            infoset["value"] += weight * value
        entry["value"] += value


@kernel
def start_roots(at: Progress, count: int, link: int, share: float) -> None:
    """Put a batch of roots on the empty stack."""
    for i in range(count):
        _add_child(at.entries, i, -1, link, -1, 1.0, 1.0)
    task = at.tasks[0]
    task["stage"], task["start"], task["stop"], task["depth"], task["share"] = _RESOLVE, 0, count, 0, share
    at.counts[TASKS], at.counts[ENTRIES] = 1, count


@kernel
def advance(
    at: Progress, cache: Nodes, fresh: Fresh, seat: int, scheme: SamplingScheme, origin: float, outcomes: int
) -> int:
    """Work until something is needed, and say what.

    `origin` is NaN if values are the rewards still to come.
    """
    counts, step, pause_at = at.counts, at.missing.shape[1], at.counts[VISITED] + _NODES_BETWEEN_BREATHS
    while counts[TASKS]:
        task = at.tasks[counts[TASKS] - 1]
        start, stop = task["start"], task["stop"]
        if task["stage"] == _RESOLVE:
            if counts[VISITED] > pause_at:
                return BREATHE
            counts[VISITED], task["stage"] = counts[VISITED] + stop - start, _IDENTIFY
            counts[MISSING] = _resolve(at, cache, start, stop, seat)
            if counts[MISSING]:
                return SIMULATE
        elif task["stage"] == _IDENTIFY:
            if not _identify(at, start, stop):
                return GROW
            task["stage"] = _LIST_MOVES
        elif task["stage"] == _LIST_MOVES:
            if not _list_moves(at, cache, fresh):
                return GROW
            task["stage"] = _LIST_TRIED
            if counts[PLANNED] < counts[SETS]:
                return PLAN
        elif task["stage"] == _LIST_TRIED:
            if scheme.lines:
                _trace_lines(at)
            _list_tried(at)
            task["stage"] = _EXPAND
        elif task["stage"] == _EXPAND:
            most, added = _count_children(at, outcomes, start, stop, seat, scheme.full)
            first = size = counts[ENTRIES]
            counts[ROOM + ENTRIES], counts[ROOM + TASKS] = first + most, counts[TASKS] + most // step + 1
            if counts[ROOM + ENTRIES] > len(at.entries) or counts[ROOM + TASKS] > len(at.tasks):
                return GROW
            branching, inheriting = (
                scheme.growth * task["share"] / max(added, 1e-9),
                scheme.full or not np.isnan(origin),
            )
            for i in range(start, stop):
                _fetch_choices(at, np.uint64(i), np.uint64(stop))
                if inheriting:
                    _inherit(at, i, scheme.full, origin)
                if at.entries[i]["player"] >= 0:
                    size = _decide(at, i, seat, scheme, branching, size)
                elif at.entries[i]["player"] == CHANCE:
                    size = _deal(at, cache, fresh, i, scheme.full, size)
            task["stage"], task["children"], counts[ENTRIES] = _ASCEND, first, size
            for low in range(first, size, step):
                below, high = at.tasks[counts[TASKS]], min(low + step, size)
                below["stage"], below["start"], below["stop"], below["depth"] = (
                    _RESOLVE,
                    low,
                    high,
                    task["depth"] + 1,
                )
                below["share"] = task["share"] * (high - low) / (size - first)
                counts[TASKS] += 1
        else:
            _ascend(at, start, stop, task["children"], counts[ENTRIES], scheme.baselines)
            counts[ENTRIES], counts[TASKS] = task["children"], counts[TASKS] - 1
    return DONE


@inline
def new_infosets(at: Progress) -> tuple[Array, Array]:
    """The sets and the moves that a `PLAN` asks about."""
    sets = at.sets[at.counts[PLANNED] : at.counts[SETS]]
    return sets, at.moves[sets[0]["first"] : at.counts[MOVES]]


@kernel
def first_empty(masks: Array) -> int:
    """The first mask that has no legal action, or -1."""
    for row in range(len(masks)):
        action = 0
        while action < masks.shape[1] and not masks[row, action]:
            action += 1
        if action == masks.shape[1]:
            return row
    return -1
