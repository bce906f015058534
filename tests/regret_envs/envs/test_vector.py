import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from sparring import Prefers, Tiring, Toll
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, sb3_vec_env, vector_env


def first_returns(envs, learner, each, seed=0):
    """The returns of each environment's first episodes. A cut-off in time would favour short ones."""
    rng, returns = np.random.default_rng(seed), [[0.0] for _ in range(envs.num_envs)]
    observations, _ = envs.reset(seed=seed)
    while min(map(len, returns)) <= each:
        assert envs.observation_space.contains(observations)
        actions, moving = np.zeros(envs.num_envs, int), envs.action_masks().any(axis=1)
        if moving.any():
            actions[moving] = learner.act(observations[moving], rng)
        observations, rewards, done, _, _ = envs.step(actions)
        for own, reward, ended in zip(returns, rewards, done, strict=True):
            own[-1] += reward
            own += [0.0] * int(ended)
        if envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            observations, _ = envs.reset(options={"reset_mask": done})
    return np.array([own[:each] for own in returns]).ravel()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("spec", ["leduc", "kuhn(players=3)", "goofspiel", Toll()], ids=str)
def test_mean_return_is_the_exact_value(spec, mode):
    game = regret_envs.load_game(spec)
    rival, learner = agents.CFRAgent(game).learn(2), agents.RandomAgent(game)
    returns = first_returns(vector_env(game, 2000, opponent=rival, autoreset_mode=mode), learner, 5)
    exact = evaluation.play_match(game, [learner] + [rival] * (game.num_players - 1)).mean[0]
    assert abs(returns.mean() - exact) < 4 * returns.std() / np.sqrt(len(returns))


def test_a_seed_fixes_everything():
    runs = [first_returns(vector_env("leduc", 16), agents.RandomAgent("leduc"), 4, s) for s in (1, 1, 2)]
    assert runs[0].tolist() == runs[1].tolist() != runs[2].tolist()


def test_next_step_mode_shows_the_end_and_then_ignores_one_action():
    envs = RecordEpisodeStatistics(vector_env(Toll(), 8, opponent=Prefers(0), seat=1, illegal="error"))
    envs.reset(seed=0)
    observations, rewards, done, _, info = envs.step(np.ones(8, int))
    assert done.all() and set(rewards) == {11, 13} and not observations[:, -2:].any()
    assert info["episode"]["r"].tolist() == rewards.tolist()
    _, rewards, done, _, info = envs.step(np.ones(8, int))
    assert not done.any() and not rewards.any() and info["action_mask"].tolist() == [[1, 0]] * 8


def test_same_step_mode_keeps_the_last_observation():
    envs = vector_env("kuhn", 64, opponent=Prefers(1), seat=0, autoreset_mode="SameStep")
    before, _ = envs.reset(seed=0)
    after, _, done, _, info = envs.step(np.arange(64) % 2)
    assert done.tolist() == info["_final_obs"].tolist() == [False, True] * 32
    last = np.stack(info["final_obs"][done])
    assert not last[:, -2:].any() and after[:, -2:].all()
    assert (last[:, :-2] >= before[done, :-2]).all()


def test_the_opponent_is_asked_in_whole_batches():
    sizes = []

    def uniform(observation):
        sizes.append(len(observation["action_mask"]))
        return observation["action_mask"] / observation["action_mask"].sum(axis=1, keepdims=True)

    envs = vector_env("leduc", 1000, opponent=agents.FunctionAgent(uniform, batched=True), seat=0)
    envs.reset(seed=0)
    envs.step(np.ones(1000, int))
    assert sizes == [1000]


def test_a_swap_waits_for_each_episode_to_end():
    envs = vector_env(Toll(), 400, opponent=Prefers(1), seat=1, autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.set_opponent({Prefers(0): 1, Prefers(1): 3})
    assert set(envs.step(np.zeros(400, int))[1]) == {1 - 2 - 7, 3 - 2 - 7}
    _, rewards, _, _, info = envs.step(np.zeros(400, int))
    assert ((rewards > 10) == (info["final_info"]["opponent"] == 0)).all()
    assert (rewards > 10).mean() == pytest.approx(0.25, abs=0.07)


def test_illegal_actions():
    lowest, loss, error = (vector_env("leduc", 4, seat=0, illegal=r) for r in ("lowest", "loss", "error"))
    for envs in (lowest, loss, error):
        envs.reset(seed=0)
    actions = np.array([1, 2, 0, 1])
    with pytest.raises(RegretError, match="environment 2: Action 0 is illegal"):
        error.step(actions)
    moved = lowest.step(actions)
    assert moved[0].tolist() == error.step([1, 2, 1, 1])[0].tolist()
    assert moved[4]["illegal"].tolist() == [False, False, True, False] and actions[2] == 0
    _, rewards, done, _, _ = loss.step(actions)
    assert (rewards[2], done[2]) == (-13, True)


@pytest.mark.parametrize("make", [vector_env, sb3_vec_env])
def test_bad_input(make):
    envs = make("leduc", 3)
    with pytest.raises(RegretError, match="reset"):
        envs.step([1, 1, 1])
    envs.reset()
    for actions, message in [
        ([1, 1], r"shape \(3,\).*shape \(2,\)"),
        ([[1], [1], [1]], r"shape \(3, 1\)"),
        ([1.0, 1.0, 1.5], "float64"),
        ([1, 3, 1], "environment 1, is out of range"),
        ([1, [1], 1], "one integer"),
    ]:
        with pytest.raises(RegretError, match=message):
            envs.step(actions)
    for size, keywords, message in [
        (0, {}, "at least 1"),
        (10**10, {}, "at most"),
        (2, {"opponent": Tiring(1)}, "adapts"),
        (2, {"opponent": agents.RandomAgent("kuhn")}, "is for kuhn"),
        (2, {"seat": 2}, "from 0 to 1"),
    ]:
        with pytest.raises(RegretError, match=message):
            make("leduc", size, **keywords)


def test_a_finished_game_must_be_reset_when_autoreset_is_off():
    envs = vector_env("kuhn", 2, seat=1, autoreset_mode="Disabled")
    envs.reset(seed=0)
    envs.step([1, 1])
    with pytest.raises(RegretError, match="reset_mask"):
        envs.step([1, 1])


def test_the_sb3_environment_is_the_same_game_as_same_step_mode():
    ours, theirs = vector_env("leduc", 32, autoreset_mode="SameStep"), sb3_vec_env("leduc", 32)
    theirs.seed(7)
    assert ours.reset(seed=7)[0].tolist() == theirs.reset().tolist()
    rng, totals = np.random.default_rng(0), np.zeros(32)
    for _ in range(20):
        assert np.stack(theirs.env_method("action_masks")).tolist() == ours.action_masks().tolist()
        actions = rng.integers(3, size=32)
        observations, rewards, done, _, info = ours.step(actions)
        *same, infos = theirs.step(actions)
        assert [x.tolist() for x in same] == [observations.tolist(), rewards.tolist(), done.tolist()]
        totals += rewards
        for row in np.flatnonzero(done):
            assert infos[row]["terminal_observation"].tolist() == info["final_obs"][row].tolist()
            assert infos[row]["episode"]["r"] == totals[row]
        totals[done] = 0


def test_the_sb3_environment_works_under_wrappers_and_in_evaluate_policy():
    envs = VecNormalize(sb3_vec_env(Toll(), 100, seat=1), norm_obs=False)
    assert envs.has_attr("action_masks") and not envs.has_attr("lives")
    envs.env_method("set_opponent", Prefers(0))
    envs.seed(0)
    returns, _ = evaluate_policy(agents.RandomAgent(Toll()), envs, 400, return_episode_rewards=True)
    assert set(returns) == {11, 13}
    with pytest.raises(RegretError, match="Leave out indices"):
        envs.env_method("set_opponent", Prefers(1), indices=[0])
