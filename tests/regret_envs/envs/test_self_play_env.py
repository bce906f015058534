"""`self_play_env`, `seat_transitions`, and what the PettingZoo environments do with an illegal action."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils import aec_to_parallel
from sparring import Toll

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, load_game, seat_transitions, self_play_env


class Lottery(Toll):
    """As `Toll`, but the episode ends before any move if the toll is 3."""

    name = fingerprint = "lottery"

    def apply(self, states, actions):
        over = (states[:, 0] == 0) & (actions == 1)
        rewards = super().apply(states, actions)
        states[over, 0] = 4
        return rewards


def roll(env, agent, count, seed=0):
    rng, steps = np.random.default_rng(seed), []
    observation, info = env.reset(seed=seed)
    for time in range(count):
        step = {"observation": observation, "player": info["player"], "action": agent.act(observation, rng)}
        step["name"] = time * env.num_envs + np.arange(env.num_envs)
        observation, step["rewards"], step["terminated"], truncated, info = env.step(step["action"])
        assert not truncated.any()
        steps.append(step)
    return steps


def episodes_of(steps, row):
    """One game's finished episodes, each as a list of steps."""
    ends = [0] + [time + 1 for time, step in enumerate(steps) if step["terminated"][row]]
    return [steps[start:end] for start, end in itertools.pairwise(ends)]


@pytest.mark.parametrize("spec", ["leduc", "kuhn(players=3)", "goofspiel", Toll(), Lottery()], ids=str)
def test_mean_returns_are_the_exact_values(spec):
    game = load_game(spec)
    agent = agents.RandomAgent() if isinstance(game, Toll) else agents.CFRAgent(game).learn(2)
    steps = roll(self_play_env(game, 1500), agent, 32)
    # Each game's first episodes, since a cut-off in time would favour short ones.
    episodes = [(row, episode) for row in range(1500) for episode in episodes_of(steps, row)[:3]]
    returns = np.array([sum(step["rewards"][row] for step in episode) for row, episode in episodes])
    assert len(returns) == 4500
    error = np.abs(returns.mean(axis=0) - evaluation.expected_returns(game, agent))
    assert (error < 4 * returns.std(axis=0) / np.sqrt(4500)).all()


def test_seeds_copies_and_the_node_count():
    def deals(env, seed):
        return [
            step["observation"]["observation"].tolist() for step in roll(env, agents.RandomAgent(), 6, seed)
        ]

    env = self_play_env("leduc", 8)
    assert deals(env, 1) == deals(self_play_env("leduc", 8), 1) != deals(env, 2)
    twin = pickle.loads(pickle.dumps(env))
    assert twin.reset()[0]["observation"].tolist() == env.reset()[0]["observation"].tolist()
    env = self_play_env("kuhn", 5, flat=True)
    assert env.single_observation_space.contains(env.reset()[0][0])
    env.step([0] * 5), env.step([0] * 5)
    assert env.nodes_touched == 5 * (3 + 2 + 3)  # a root and two cards, two checks, and a new deal


def test_what_is_returned_is_the_caller_s_own():
    env = self_play_env("leduc", 4)
    observation, info = env.reset(seed=0)
    observation["action_mask"][:] = info["action_mask"][:] = info["player"][:] = 1
    with pytest.raises(RegretError, match=r"environment 2: Action 0 is illegal.*check"):
        env.step([1, 1, 0, 1])
    assert env.step([1] * 4)[4]["player"].tolist() == [1] * 4


@pytest.mark.parametrize("actions", [[1], [1, 3], [1, -1], [1.0, 1.0], None, [[1], [1]]])
def test_bad_actions(actions):
    env = self_play_env("leduc", 2, illegal="lowest")
    with pytest.raises(RegretError, match="reset"):
        env.step([1, 1])
    env.reset()
    with pytest.raises(RegretError, match=r"out of range|one integer"):
        env.step(actions)


def test_illegal_actions_in_a_batch():
    env = self_play_env("leduc", 2, illegal="lowest")
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    observation, _, _, _, info = env.step([0, 2])
    assert observation["observation"].tolist() == twin.step([1, 2])[0]["observation"].tolist()
    assert info["illegal"].tolist() == [True, False]
    env = self_play_env("leduc", 2, illegal="loss")
    env.reset(seed=0), env.step([1, 2])
    _, rewards, terminated, _, info = env.step([0, 0])
    assert (rewards.tolist(), terminated.tolist()) == ([[13, -13], [1, -1]], [True, True])
    assert (info["illegal"].tolist(), info["player"].tolist()) == ([True, False], [0, 0])


@pytest.mark.parametrize("spec", ["leduc(players=3)", Toll()], ids=str)
def test_transitions_are_those_of_a_plain_loop_however_the_steps_are_cut(spec):
    steps, expected = roll(self_play_env(spec, 7), agents.RandomAgent(), 60), {}
    for row in range(7):
        for episode, seat in itertools.product(episodes_of(steps, row), range(3)):
            turns = [time for time, step in enumerate(episode) if step["player"][row] == seat]
            for turn, following in itertools.pairwise([*turns, None]):
                paid = [step["rewards"][row, seat] for step in episode]
                start, then = 0 if turn == turns[0] else turn, episode[following or turn]
                expected[episode[turn]["name"][row]] = (
                    *(seat, sum(paid[start:following]), sum(paid[start:]), following is None),
                    *(then["name"][row], then["observation"]["observation"][row].tolist()),
                )
    for size in (60, 7, 1):
        found, waiting = [], []
        for start in range(0, 60, size):
            moves, waiting = seat_transitions(waiting + steps[start : start + size])
            then = np.where(moves["next"] < 0, moves["name"], moves["name"][moves["next"]])
            columns = [moves[name] for name in ("player", "reward", "return", "terminated")]
            rows = zip(*columns, then, moves["next_observation"]["observation"].tolist(), strict=True)
            found += zip(moves["name"], rows, strict=True)
        assert len(found) == len(expected) > 300
        assert dict(found) == expected
        assert len(waiting) < 20


STEP = {"player": [0], "rewards": [[0, 0]], "terminated": [False]}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "one or more"),
        ([{"player": [0]}], "'rewards' is missing"),
        ([STEP | {"rewards": [0]}], "shape"),
        ([STEP | {"player": [2]}], "seats"),
        ([STEP | {"value": [1, 2]}], "one row"),
        ([STEP | {"reward": [1]}], "computed"),
        ([STEP, STEP | {"value": [1]}], "same keys"),
    ],
)
def test_bad_steps(steps, message):
    with pytest.raises(RegretError, match=message):
        seat_transitions(steps)


def test_an_agent_acts_on_a_vector_environment_with_its_defaults():
    envs, agent = regret_envs.vector_env("leduc", 3), agents.CFRAgent("leduc").learn(5)
    observations, _ = envs.reset(seed=0)
    finished = []
    for seed in range(60):
        assert agent.predict(observations)[0].shape == (3,)
        observations, _, terminated, _, info = envs.step(agent.act(observations, seed))
        assert not info["illegal"].any()
        finished.append(terminated.sum())
    assert {0, 1, 2, 3} <= set(finished)


def test_illegal_actions_in_turns():
    env = regret_envs.env("leduc", illegal="lowest")
    env.reset(seed=0), env.step(0)
    assert env.game_state.information_state().endswith("check")
    assert [info["illegal"] for info in env.infos.values()] == [True, False]
    with pytest.raises(RegretError, match="out of range"):
        env.step(3)
    env = regret_envs.env("leduc(players=3)", illegal="loss")
    env.reset(seed=0), env.step(1), env.step(0)
    low, paid = env.game.payoff_range[0], []
    for _ in env.agent_iter():
        paid.append(env.last()[1])
        env.step(None)
    assert paid == [-low / 2, low, -low / 2]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(("second", "returns"), [((0, 0), (-1, 1)), ((1, 1), (1, -1)), ((0, 1), (-1, -1))])
def test_illegal_actions_in_a_round(wrapped, second, returns):
    game = load_game("goofspiel")
    env = regret_envs.parallel_env(game, illegal="loss")
    env = aec_to_parallel(regret_envs.env(game, illegal="loss")) if wrapped else env
    env.reset(seed=0)
    first = env.step({"player_0": 0, "player_1": 1})[1]
    _, rewards, terminated, _, infos = env.step(dict(zip(env.agents, second, strict=True)))
    assert [first[a] + rewards[a] for a in first] == [game.payoff_range[1] * r for r in returns]
    assert [info["illegal"] for info in infos.values()] == [r < 0 for r in returns]
    assert all(terminated.values())
    assert not env.agents


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("illegal", ["lowest", "loss"])
def test_pettingzoo_s_checks_pass_with_each_rule(illegal):
    api_test(regret_envs.env("leduc", illegal=illegal, final_mask="ones"), 20)
    parallel_api_test(regret_envs.parallel_env("goofspiel", illegal=illegal), 20)


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL")
@pytest.mark.parametrize("flat", [False, True])
def test_torchrl_s_check_passes(flat):
    torchrl = pytest.importorskip("torchrl.envs")
    for seed in range(4):
        env = regret_envs.env("kuhn", flat=flat, final_mask="ones")
        torchrl.check_env_specs(torchrl.PettingZooWrapper(env, use_mask=True, seed=seed), seed=seed)
