"""The kernels of `patrol`. A cell is numbered row * size + column."""

from __future__ import annotations

from regret_envs.game import TERMINAL
from regret_envs.util.jit import Array, inline, kernel

DEFENDER, ATTACKER = 0, 1
STAY, NORTH, EAST, SOUTH, WEST, RAID = range(6)
OUTSIDE = -1

#: What the defender wins by a catch. Targets are worth 1 to MAX_VALUE.
CATCH, MAX_VALUE = 3, 9

# A row: the player; the steps finished; each seat's cell. Then, for each step and seat, a record: its action
# + 1, its cell after the step, the cell + 1 where it saw the other, and the age of the tracks that it found.
STEP, CELLS, RECORDS = 1, 2, 4
ACTION, CELL, SIGHTING, TRACKS, RECORD = range(5)

# The tensor: the seat; the step, the seat's cell and the cell where it last saw the other, one-hot; the value
# of its cell. Then a block for the latest step, which lets a network generalise, and one for each step: the
# action, one-hot, and these.
SEEN, SEEN_ROW, SEEN_COLUMN, FRESHNESS, BLOCK = range(6, 11)

#: size, horizon, sight, each cell's value
Rules = tuple[int, int, int, Array]


@inline
def _record(step: int, seat: int) -> int:
    return RECORDS + (2 * step + seat) * RECORD


@inline
def _raided(rows: Array, i: int, step: int) -> bool:
    return step >= 0 and bool(rows[i, _record(step, ATTACKER) + ACTION] == RAID + 1)


@kernel
def legal(rows: Array, rules: Rules, out: Array) -> None:
    size, horizon, _, values = rules
    for i in range(len(rows)):
        seat, step = rows[i, 0], rows[i, STEP]
        if seat < 0:
            continue
        cell = rows[i, CELLS + seat]
        if cell == OUTSIDE:
            out[i, NORTH] = out[i, EAST] = out[i, SOUTH] = out[i, WEST] = 1
        elif seat == ATTACKER and _raided(rows, i, step - 1):
            out[i, RAID] = 1
        else:
            out[i, STAY] = 1
            out[i, NORTH], out[i, SOUTH] = cell >= size, cell < size * (size - 1)
            out[i, WEST], out[i, EAST] = cell % size > 0, cell % size < size - 1
            out[i, RAID] = seat == ATTACKER and values[cell] > 0 and step + 2 <= horizon


@inline
def _moved(cell: int, action: int, size: int) -> int:
    down, right = (action == SOUTH) - (action == NORTH), (action == EAST) - (action == WEST)
    if cell != OUTSIDE:
        return cell + down * size + right
    row = size // 2 if down == 0 else (size - 1) * (down > 0)
    return row * size + (size // 2 if right == 0 else (size - 1) * (right > 0))


@kernel
def apply(rows: Array, actions: Array, rules: Rules, out: Array) -> None:
    size, horizon, sight, values = rules
    for i in range(len(rows)):
        seat, step = rows[i, 0], rows[i, STEP]
        rows[i, _record(step, seat) + ACTION] = actions[i] + 1
        rows[i, 0] = 1 - seat
        if seat == DEFENDER:
            continue
        guard_was, raider_was = rows[i, CELLS + DEFENDER], rows[i, CELLS + ATTACKER]
        guard = _moved(guard_was, rows[i, _record(step, DEFENDER) + ACTION] - 1, size)
        raider = _moved(raider_was, actions[i], size)
        near = abs(guard // size - raider // size) + abs(guard % size - raider % size) <= sight
        for mover in range(2):
            here, there = (guard, raider) if mover == DEFENDER else (raider, guard)
            record = _record(step, mover)
            rows[i, CELLS + mover] = rows[i, record + CELL] = here
            rows[i, record + SIGHTING] = there + 1 if near else 0
            for past in range(step):
                if rows[i, _record(past, 1 - mover) + CELL] == here:
                    rows[i, record + TRACKS] = step - past
        rows[i, STEP] = step + 1
        won = 0
        if guard == raider or (guard == raider_was and raider == guard_was):
            won = CATCH
        elif _raided(rows, i, step) and _raided(rows, i, step - 1):
            won = -values[raider]
        if won or step + 1 == horizon:
            rows[i, 0] = TERMINAL
            out[i, DEFENDER], out[i, ATTACKER] = won, -won


@inline
def _write_block(rows: Array, i: int, record: int, size: int, sight: int, out: Array, block: int) -> None:
    if rows[i, record + ACTION]:
        out[i, block + rows[i, record + ACTION] - 1] = 1
    here, there = rows[i, record + CELL], rows[i, record + SIGHTING] - 1
    if there >= 0:
        out[i, block + SEEN] = 1
        out[i, block + SEEN_ROW] = (there // size - here // size) / max(sight, 1)
        out[i, block + SEEN_COLUMN] = (there % size - here % size) / max(sight, 1)
    if rows[i, record + TRACKS]:
        out[i, block + FRESHNESS] = 1 / rows[i, record + TRACKS]


@kernel
def observe(rows: Array, seats: Array, rules: Rules, out: Array) -> None:
    size, horizon, sight, values = rules
    own = 2 + horizon + 1
    other = own + size * size
    latest = other + size * size + 1
    for i in range(len(rows)):
        seat, step = seats[i], rows[i, STEP]
        out[i, seat] = out[i, 2 + step] = 1
        cell, last_seen = rows[i, CELLS + seat], -1
        if cell != OUTSIDE:
            out[i, own + cell] = 1
            out[i, latest - 1] = values[cell] / MAX_VALUE
        for past in range(min(step + 1, horizon)):
            record = _record(past, seat)
            _write_block(rows, i, record, size, sight, out, latest + (past + 1) * BLOCK)
            if past == step - 1:
                _write_block(rows, i, record, size, sight, out, latest)
            if rows[i, record + SIGHTING]:
                last_seen = rows[i, record + SIGHTING] - 1
        if last_seen >= 0:
            out[i, other + last_seen] = 1
