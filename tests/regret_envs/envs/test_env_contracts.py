"""What PettingZoo, Gymnasium and their users expect beyond the libraries' own checkers."""

import copy
import os
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import aec_to_parallel
from pettingzoo.utils.wrappers import MultiEpisodeEnv

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, env, gym_env, load_game, parallel_env, sb3_vec_env, vector_env
from regret_envs.util.files import write_atomically

GAME = "kuhn(cards=200)"
MAKERS = {
    "aec": lambda: env(GAME),
    "gym": lambda: gym_env(GAME),
    "vector": lambda: vector_env(GAME, 2),
    "sb3": lambda: sb3_vec_env(GAME, 2),
}


def deals(table, seed=None):
    """The first observations of some episodes."""
    seen = []
    for seed_now in (seed, None, None, None, None):
        if isinstance(table, pettingzoo.AECEnv):
            table.reset(seed=seed_now)
            seen.append(table.state().tolist())
        elif hasattr(table, "step_async"):
            if seed_now is not None:
                table.seed(seed_now)
            seen.append(table.reset().tolist())
        else:
            seen.append(table.reset(seed=seed_now)[0].tolist())
    return seen


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda table: pickle.loads(pickle.dumps(table))])
def test_copies_deal_alike_only_if_seeded(kind, clone):
    table = MAKERS[kind]()
    assert deals(clone(table)) != deals(clone(table))
    deals(table)
    assert deals(clone(table)) != deals(clone(table))
    deals(table, seed=1)
    assert deals(clone(table)) == deals(table)


def test_an_unseeded_copy_finishes_the_hand_identically():
    table = env("leduc(ranks=200)")
    table.reset()
    boards = set()
    for one in [copy.deepcopy(table), pickle.loads(pickle.dumps(table)), table]:
        one.step(1), one.step(1)
        boards.add(one.state().tobytes())
    assert len(boards) == 1


@pytest.mark.parametrize("size", [None, 3])
def test_after_an_opponent_raises_only_reset_goes_on(size):
    faults = [ZeroDivisionError]

    def bet(observation):
        if faults:
            raise faults.pop()
        return [0, 1]

    keywords = {"opponent": agents.FunctionAgent(bet), "seat": 0}
    table = gym_env("kuhn", **keywords) if size is None else vector_env("kuhn", size, **keywords)
    action = 1 if size is None else np.ones(size, int)
    table.reset(seed=0)
    with pytest.raises(ZeroDivisionError):
        table.step(action)
    with pytest.raises(RegretError, match=r"Call reset\(\)"):
        table.step(action)
    table.reset()
    assert np.all(np.abs(table.step(action)[1]) == 2)


def test_opponents_never_guess_where_a_mask_starts():
    games = load_game("kuhn(cards=4)"), load_game("rps")
    assert len({game.observation_size + game.num_actions for game in games}) == 1
    for game in games:
        for table in (vector_env(game, 4, opponent=agents.RandomAgent(), seat=1), gym_env(game, seat=1)):
            table.set_opponent(agents.RandomAgent())
            assert table.reset(seed=0)[1]["action_mask"].all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("spec", ["goofspiel", "patrol", "rps(rounds=3)"])
def test_aec_to_parallel_is_our_parallel_form(spec, flat):
    theirs, ours = aec_to_parallel(env(spec, flat=flat)), parallel_env(spec, flat=flat)
    agent, rng = agents.RandomAgent(spec), np.random.default_rng(0)
    np.testing.assert_equal(theirs.reset(seed=0), result := ours.reset(seed=0))
    while ours.agents:
        actions = {name: agent.act(seen, rng) for name, seen in result[0].items()}
        np.testing.assert_equal(theirs.step(actions), result := ours.step(actions))
    parallel_api_test(aec_to_parallel(env(spec)), 20)
    assert not env("kuhn").metadata["is_parallelizable"]


def test_a_foreign_environment_of_many_episodes_plays_them_all():
    game = load_game(MultiEpisodeEnv(env("rps"), 5))
    players = [agents.FixedAgent([0, 1, 0]), agents.FixedAgent([1, 0, 0])]
    assert evaluation.play_match(game, players, 10).mean[0] == 5


def test_an_id_with_v_in_its_name():
    pettingzoo.register("aec", "me/cat_vs_dog-v0", regret_envs.env, kwargs={"game": "rps"})
    try:
        for name in ("me/cat_vs_dog-v0", "cat_vs_dog_v0"):
            assert load_game(f"pettingzoo:{name}").num_actions == 3
    finally:
        del pettingzoo.aec_registry["me/cat_vs_dog-v0"]


@pytest.mark.parametrize(
    ("name", "mode", "kind"), [("kuhn", "ansi", str), ("patrol", "rgb_array", np.ndarray)]
)
def test_frames_are_collected(name, mode, kind):
    table = gymnasium.make(f"regret_envs/{name}-v0", render_mode=f"{mode}_list")
    table.reset(seed=0), table.step(0)
    assert [type(frame) for frame in table.render()] == [kind, kind]


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode)[:2])
def test_a_step_limit_truncates_as_gymnasiums_own_does(mode):
    keywords = {"rounds": 5, "max_episode_steps": 2, "seat": 0, "opponent": agents.FixedAgent([1, 0, 0])}
    ours = gymnasium.make_vec("regret_envs/rps-v0", 2, autoreset_mode=mode, **keywords)
    theirs = gymnasium.make_vec("regret_envs/rps-v0", 2, "sync", {"autoreset_mode": mode}, **keywords)
    ours.reset(seed=0), theirs.reset(seed=0)
    for _ in range(7):
        one, other = ours.step(np.array([1, 2])), theirs.step(np.array([1, 2]))
        np.testing.assert_equal(one[:4], other[:4])
        np.testing.assert_equal(list(one[4].get("final_obs", [])), list(other[4].get("final_obs", [])))


def test_vector_resets(capsys):
    table = vector_env(GAME, 2, render_mode="human")
    assert deals(table, [1, None])[0][0] == deals(table, [1, None])[0][0]
    table.reset(seed=[None, None])
    capsys.readouterr()
    info = table.reset(options={"reset_mask": np.array([False, True])})[1]
    assert info["_action_mask"].tolist() == info["_seat"].tolist() == [False, True]
    table.step(np.zeros(2, int))
    assert capsys.readouterr().out.count("player_0") == 4


@pytest.mark.parametrize("kind", ["gym", "vector"])
def test_an_assigned_generator_decides_the_deals(kind):
    table, runs = MAKERS[kind](), []
    for seed in (5, 5, 6):
        table.np_random = np.random.default_rng(seed)
        runs.append(deals(table))
    assert runs[0] == runs[1] != runs[2]


def test_a_file_that_another_program_holds_is_blamed_and_kept(tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError(13, "Access is denied")

    (path := tmp_path / "table.csv").write_text("old")
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(RegretError, match="open in another program, such as Excel"):
        write_atomically(path, b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
