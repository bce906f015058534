"""The kernels of `patrol`, on any site."""

from __future__ import annotations

from regret_envs.game import TERMINAL
from regret_envs.util.jit import Array, inline, kernel

DEFENDER, ATTACKER = 0, 1
OUTSIDE = -1

# A row: the player; the steps finished; each seat's place. Then, for each step and seat, a record: its action
# + 1, its place after the step, the place + 1 where it saw the other, and the age of any tracks it found.
STEP, PLACES, RECORDS = 1, 2, 4
ACTION, PLACE, SIGHTING, TRACKS, RECORD = range(5)

# The tensor: the seat; the step, the seat's place and the place where it last saw the other, one-hot; the
# value of its place. Then a block for the latest step, which lets a network generalise, and one for each
# step: the action, one-hot, and these.
SEEN, SEEN_ROW, SEEN_COLUMN, FRESHNESS, SIGNS = range(5)

# The columns of `moves` are the actions, and its last row is OUTSIDE. The columns of `facts` are these.
ROW, COLUMN, RAID_LENGTH = range(3)
# The columns of `stakes`: what a raid costs the defender and gives the attacker, and the tensor's value.
LOSS, GAIN, SHOWN = range(3)

#: horizon; sight; the raid action; what offsets in the tensor are divided by; the reward for a catch; moves;
#: facts; stakes; and `Site.within(sight)`, which is empty on a grid with no walls
Rules = tuple[int, int, int, int, float, Array, Array, Array, Array]


@inline
def _record(step: int, seat: int) -> int:
    return RECORDS + (2 * step + seat) * RECORD


@inline
def _raided(rows: Array, i: int, step: int, raid: int) -> bool:
    return step >= 0 and bool(rows[i, _record(step, ATTACKER) + ACTION] == raid + 1)


@kernel
def legal(rows: Array, rules: Rules, out: Array) -> None:
    horizon, _, raid, _, _, moves, facts, _, _ = rules
    for i in range(len(rows)):
        seat, step = rows[i, 0], rows[i, STEP]
        if seat < 0:
            continue
        place = rows[i, PLACES + seat]
        if seat == ATTACKER and _raided(rows, i, step - 1, raid):
            out[i, raid] = 1
            continue
        for action in range(moves.shape[1]):
            out[i, action] = moves[place, action] >= 0
        out[i, raid] = seat == ATTACKER and place >= 0 and 0 < facts[place, RAID_LENGTH] <= horizon - step


@inline
def _in_sight(one: int, other: int, sight: int, facts: Array, near: Array) -> bool:
    if len(near):
        return bool((near[one, other >> 3] >> (other & 7)) & 1)
    down, right = facts[one, ROW] - facts[other, ROW], facts[one, COLUMN] - facts[other, COLUMN]
    return bool(abs(down) + abs(right) <= sight)


@kernel
def apply(rows: Array, actions: Array, rules: Rules, out: Array) -> None:
    horizon, sight, raid, _, catch, moves, facts, stakes, near = rules
    for i in range(len(rows)):
        seat, step = rows[i, 0], rows[i, STEP]
        rows[i, _record(step, seat) + ACTION] = actions[i] + 1
        rows[i, 0] = 1 - seat
        if seat == DEFENDER:
            continue
        guard_was, raider_was = rows[i, PLACES + DEFENDER], rows[i, PLACES + ATTACKER]
        guard = moves[guard_was, rows[i, _record(step, DEFENDER) + ACTION] - 1]
        raider = moves[raider_was, actions[i]]
        seen = _in_sight(guard, raider, sight, facts, near)
        for mover in range(2):
            here, there = (guard, raider) if mover == DEFENDER else (raider, guard)
            record = _record(step, mover)
            rows[i, PLACES + mover] = rows[i, record + PLACE] = here
            rows[i, record + SIGHTING] = there + 1 if seen else 0
            for past in range(step):
                if rows[i, _record(past, 1 - mover) + PLACE] == here:
                    rows[i, record + TRACKS] = step - past
        rows[i, STEP] = step + 1
        if guard == raider or (guard == raider_was and raider == guard_was):
            rows[i, 0], out[i, DEFENDER], out[i, ATTACKER] = TERMINAL, catch, 0 - catch
        elif actions[i] == raid and _raided(rows, i, step + 1 - facts[raider, RAID_LENGTH], raid):
            rows[i, 0], out[i, DEFENDER], out[i, ATTACKER] = (
                TERMINAL,
                0 - stakes[raider, LOSS],
                stakes[raider, GAIN],
            )
        elif step + 1 == horizon:
            rows[i, 0] = TERMINAL


@inline
def _write_block(rows: Array, i: int, record: int, rules: Rules, out: Array, block: int) -> None:
    _, _, _, span, _, moves, facts, _, _ = rules
    if rows[i, record + ACTION]:
        out[i, block + rows[i, record + ACTION] - 1] = 1
    here, there, signs = rows[i, record + PLACE], rows[i, record + SIGHTING] - 1, block + moves.shape[1]
    if there >= 0:
        out[i, signs + SEEN] = 1
        out[i, signs + SEEN_ROW] = (facts[there, ROW] - facts[here, ROW]) / span
        out[i, signs + SEEN_COLUMN] = (facts[there, COLUMN] - facts[here, COLUMN]) / span
    if rows[i, record + TRACKS]:
        out[i, signs + FRESHNESS] = 1 / rows[i, record + TRACKS]


@kernel
def observe(rows: Array, seats: Array, rules: Rules, out: Array) -> None:
    """It sets no entry twice, and reads none, as `state_keys` needs."""
    horizon, _, _, _, _, moves, facts, stakes, _ = rules
    own, block = 2 + horizon + 1, moves.shape[1] + SIGNS
    other = own + len(facts)
    latest = other + len(facts) + 1
    for i in range(len(rows)):
        seat, step = seats[i], rows[i, STEP]
        out[i, seat] = out[i, 2 + step] = 1
        place, last_seen = rows[i, PLACES + seat], -1
        if place != OUTSIDE:
            out[i, own + place] = 1
            out[i, latest - 1] = stakes[place, SHOWN]
        for past in range(min(step + 1, horizon)):
            record = _record(past, seat)
            _write_block(rows, i, record, rules, out, latest + (past + 1) * block)
            if past == step - 1:
                _write_block(rows, i, record, rules, out, latest)
            if rows[i, record + SIGHTING]:
                last_seen = rows[i, record + SIGHTING] - 1
        if last_seen >= 0:
            out[i, other + last_seen] = 1
