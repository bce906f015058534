"""Random legal play, counted in decisions, with dealing and resets included. The AEC loop calls `last()` and
`step()`, and draws its action from the mask in the same way for every library. PettingZoo's and RLCard's
Leduc have blinds, so they are like ours and not equal to it. In the batch race both sides step 1,024 games,
build every observation and mask, and restart finished games; pgx's whole step is compiled by JAX, once with a
call for each step and once with 100 steps in one `scan`.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pettingzoo

import regret_envs
from benchmarks.harness import Race, Row, peer, seconds_each
from regret_envs.engines.playout import play_chance, sample
from regret_envs.policy import uniform

TITLE = "Environments"

DECISIONS, BATCH, STEPS = 2000, 1024, 100


def aec(env: Any) -> list[float]:
    choose = random.Random(0).choice

    def play() -> None:
        left = DECISIONS
        while left:
            env.reset()
            for _ in env.agent_iter():
                observation, _, done, _, _ = env.last()
                env.step(None if done else choose(observation["action_mask"].nonzero()[0].tolist()))
                if not (left := left - (not done)):
                    break

    return seconds_each(play, per=DECISIONS)


def rlcard_loop(rlcard: Any) -> list[float]:
    env, choose = rlcard.make("leduc-holdem"), random.Random(0).choice

    def play() -> None:
        state, _ = env.reset()
        for _ in range(DECISIONS):
            state, _ = env.reset() if env.is_over() else (state, 0)
            state, _ = env.step(choose(list(state["legal_actions"])))

    return seconds_each(play, per=DECISIONS)


def batch_contract() -> list[float]:
    game, rng = regret_envs.load_game("leduc"), np.random.default_rng(0)
    states, first = game.initial_batch(BATCH), game.initial_batch(1)

    def play() -> None:
        for _ in range(STEPS):
            states[(game.player(states) == regret_envs.TERMINAL).nonzero()[0]] = first
            play_chance(game, states, rng)
            game.observe(states, game.player(states))
            game.apply(states, sample(uniform(game.legal_mask(states)), rng.random(BATCH)))

    return seconds_each(play, per=BATCH * STEPS)


def pgx_batch(pgx: Any, *, scan: bool) -> list[float]:
    import jax
    from pgx.experimental import act_randomly, auto_reset

    env = pgx.make("leduc_holdem")
    advance = jax.vmap(auto_reset(env.step, env.init))

    def step(state: Any, key: Any) -> tuple[Any, Any]:
        acting, dealing = jax.random.split(key)
        state = advance(
            state, act_randomly(acting, state.legal_action_mask), jax.random.split(dealing, BATCH)
        )
        return state, state.observation

    keys = jax.random.split(jax.random.key(0), STEPS)
    start, each = jax.vmap(env.init)(jax.random.split(jax.random.key(1), BATCH)), list(keys)
    one, many = jax.jit(step), jax.jit(lambda state: jax.lax.scan(step, state, keys))

    def play() -> None:
        state = start
        for key in each:
            state, _ = one(state, key)
        jax.block_until_ready(state)

    return seconds_each((lambda: jax.block_until_ready(many(start))) if scan else play, per=BATCH * STEPS)


def run() -> Iterator[Row]:
    ours, rlcard, pgx = aec(regret_envs.env("leduc")), peer("rlcard"), peer("pgx")
    theirs = aec(pettingzoo.make("aec", "classic/leduc_holdem-v4")) if rlcard and peer("pygame") else []
    yield Race("AEC decision, Leduc", ours, "PettingZoo", theirs, at_least=4)
    yield Race("AEC decision, Leduc", ours, "RLCard's own loop", rlcard_loop(rlcard) if rlcard else [])
    ours = batch_contract()
    for scan, name in ((False, "pgx"), (True, "pgx, scanned")):
        yield Race(
            "batched decision, Leduc", ours, name, pgx_batch(pgx, scan=scan) if pgx else [], at_least=2
        )
