import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sparring import Prefers, Tiring, Toll, diarist
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, gym_env
from regret_envs.loading.registry import BUILT_IN


def episode(env, agent, rng=None, seed=None):
    observation, info = env.reset(seed=seed)
    steps, done = [], False
    while not done:
        observation, reward, done, _, info = env.step(agent.act(observation, rng))
        steps.append((observation.tolist(), reward, info["seat"], info["opponent"]))
    return steps


def rewards(env, action, seed=None):
    agent = Prefers(action)
    agent.game = env.game
    return [step[1] for step in episode(env, agent, seed=seed)]


@pytest.mark.parametrize("name", BUILT_IN)
def test_passes_both_checkers(name):
    env = gymnasium.make(f"regret_envs/{name}-v0")
    check_env(env.unwrapped)
    sb3_check_env(env)


def test_the_mask_is_the_same_in_all_three_places():
    env = gymnasium.make("regret_envs/leduc-v0", ranks=5, seat=0)
    observation, info = env.reset(seed=0)
    assert env.unwrapped.game.spec == "leduc(ranks=5)"
    assert observation[-3:].tolist() == info["action_mask"].tolist() == [0, 1, 1]
    assert env.unwrapped.action_masks().tolist() == [False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["leduc", "kuhn(players=3)", "goofspiel"])
def test_mean_return_is_the_exact_value(spec):
    game = regret_envs.load_game(spec)
    rival, learner = agents.CFRAgent(game).learn(5), agents.RandomAgent(game)
    env, rng = gym_env(game, opponent=rival), np.random.default_rng(0)
    returns = [sum(step[1] for step in episode(env, learner, rng, seed)) for seed in [0] + [None] * 2000]
    exact = evaluation.play_match(game, [learner] + [rival] * (game.num_players - 1)).mean[0]
    assert abs(np.mean(returns) - exact) < 4 * np.std(returns) / np.sqrt(len(returns))


def test_one_seed_fixes_deal_seat_pool_and_opponent():
    def run(seed):
        env = gym_env("leduc", opponent=[agents.RandomAgent(), Tiring(3)])
        rng, learner = np.random.default_rng(0), agents.RandomAgent("leduc")
        return [episode(env, learner, rng, first) for first in [seed] + [None] * 30]

    assert run(1) == run(1) != run(2)


def test_rewards_of_other_turns_reach_the_learner():
    first, second = (gym_env(Toll(), opponent=Prefers(1), seat=seat) for seat in (0, 1))
    assert {tuple(rewards(first, 1, seed)) for seed in range(20)} == {(-1 + 2 - 5, 7), (-3 + 2 - 5, 7)}
    assert {tuple(rewards(second, 1, seed)) for seed in range(20)} == {(1 - 2 + 5 - 7,), (3 - 2 + 5 - 7,)}


@pytest.mark.parametrize("illegal", ["lowest", "loss", "error"])
def test_a_game_that_ends_first_gives_one_dummy_step(illegal):
    env = gym_env(Toll(), opponent=Prefers(0), seat=1, illegal=illegal)
    for seed in range(5):
        _, info = env.reset(seed=seed)
        assert info["action_mask"].tolist() == [1, 0]
        _, reward, done, _, info = env.step(1)
        assert (reward in (11, 13), done, info["illegal"]) == (True, True, False)


def test_illegal_actions():
    lowest, legal, loss, error = (
        gym_env("leduc", seat=0, illegal=rule) for rule in ("lowest", "error", "loss", "error")
    )
    for env in (lowest, legal, loss, error):
        env.reset(seed=3)
    moved, expected = lowest.step(0), legal.step(1)
    assert moved[0].tolist() == expected[0].tolist()
    assert moved[4]["illegal"] and not expected[4]["illegal"]
    assert loss.step(0)[1:3] == (-13, True)
    with pytest.raises(RegretError, match=r"illegal here.*1 \(check\)"):
        error.step(0)
    assert error.step(1)[0].tolist() == expected[0].tolist()


def test_a_pool_is_drawn_by_weight_and_can_be_swapped():
    env = gym_env(Toll(), seat=1, opponent={Prefers(0): 1, Prefers(1): 3, Tiring(1): 0})
    env.reset(seed=0)
    quits = [rewards(env, 0)[0] > 10 for _ in range(800)]
    assert np.mean(quits) == pytest.approx(0.25, abs=0.05)
    env.set_opponent(Prefers(0))
    assert all(rewards(env, 0)[0] > 10 for _ in range(20))


def test_an_adaptive_opponent_learns_as_a_copy_until_the_next_seed():
    given = Tiring(2)
    env = gym_env(Toll(), seat=1, opponent=given)
    quits = [rewards(env, 0, seed)[0] > 10 for seed in (0, None, None, None, 0, None, None)]
    assert quits == [False, False, True, True, False, False, True]
    assert given.episodes == 0


def test_an_adaptive_opponent_is_told_its_rewards_and_has_a_copy_for_each_seat():
    diary = []
    env = gym_env(Toll(), opponent=diarist(diary))
    total = sum(sum(rewards(env, 1, seed)) for seed in [0] + [None] * 19)
    assert sum(reward for _, reward, _ in diary) == -total
    assert sum(done for *_, done in diary) == 20
    assert len({who for who, *_ in diary}) == 2


@pytest.mark.slow
def test_works_with_its_opponent_in_subprocesses():
    rival = agents.CFRAgent("leduc").learn(20)
    envs = SubprocVecEnv([lambda: gym_env("leduc", opponent=rival)], start_method="spawn")
    local = gym_env("leduc", opponent=rival)
    try:
        envs.seed(5)
        assert envs.reset()[0].tolist() == local.reset(seed=5)[0].tolist()
        for step in range(60):
            if step == 30:
                envs.env_method("set_opponent", agents.RandomAgent())
                local.set_opponent(agents.RandomAgent())
            assert envs.env_method("action_masks")[0].tolist() == local.action_masks().tolist()
            _, reward, done, _, _ = local.step(2)
            assert envs.step(np.array([2]))[1][0] == reward
            if done:
                local.reset()
    finally:
        envs.close()


def test_our_agents_work_in_evaluate_policy():
    env = gym_env("kuhn")
    env.reset(seed=0)
    agent = agents.CFRAgent("kuhn").learn(100)
    mean, spread = evaluate_policy(agent, Monitor(env), 1500, deterministic=False)
    exact = evaluation.play_match("kuhn", [agent, agents.RandomAgent()]).mean[0]
    assert abs(mean - exact) < 5 * spread / np.sqrt(1500)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seat": 2}, "seat.*from 0 to 1"),
        ({"seat": -1}, "seat.*from 0 to 1"),
        ({"opponent": agents.RandomAgent("kuhn")}, "is for kuhn"),
        ({"opponent": lambda observation: 0}, "FunctionAgent"),
        ({"opponent": []}, "at least one agent"),
        ({"opponent": [(agents.RandomAgent(), -1)]}, "weight"),
        ({"illegal": "lose"}, "Did you mean 'loss'"),
        ({"rank": 4}, "Did you mean 'ranks'"),
    ],
)
def test_bad_arguments(keywords, message):
    with pytest.raises(RegretError, match=message):
        gym_env("leduc", **keywords)


def test_bad_calls():
    env = gym_env("kuhn", seat=1)
    with pytest.raises(RegretError, match="reset"):
        env.step(0)
    env.reset(seed=0)
    for action in (2, -1, 0.5, None, [0, 1]):
        with pytest.raises(RegretError, match=r"out of range|must be an integer"):
            env.step(action)
    assert env.step(1)[2]
    with pytest.raises(RegretError, match="is over"):
        env.step(0)


@pytest.mark.parametrize("name", BUILT_IN)
def test_make_vec_env_takes_the_id_of_a_game_with_or_without_pictures(name):
    envs = make_vec_env(f"regret_envs/{name}-v0", 2, seed=0, env_kwargs={"seat": 1})
    assert envs.reset().shape == (2, *gym_env(name).observation_space.shape)
    assert [info["seat"] for info in envs.reset_infos] == [1, 1]
