"""Someone else's environment cannot be copied or compiled, and still trains, plays and enters tournaments."""

import pytest
from sparring import Prefers, Tiring, without_timings

import agents
import regret_envs
from evaluation import Recipe, Tournament, play_match

pytestmark = pytest.mark.slow

RANDOM = agents.RandomAgent()


@pytest.fixture(scope="module")
def game():
    """Three rounds, whose actions are rock, paper and scissors."""
    return regret_envs.load_game("pettingzoo:rps_v2", max_cycles=3)


def test_matches(game):
    assert play_match(game, [Prefers(1), Prefers(0)], 20).mean.tolist() == [3, -3]
    # Scissors for one episode in each seat, and then rock.
    assert play_match(game, [Tiring(1), Prefers(0)], 8, repetitions=2).mean[0] == -3 / 4


def test_environments(game):
    env = regret_envs.gym_env(game, opponent=Prefers(0))
    envs = regret_envs.vector_env(game, 4, opponent=Prefers(0), autoreset_mode="SameStep")
    env.reset(seed=0)
    envs.reset(seed=0)
    assert [env.step(1)[1:3] for _ in range(3)] == [(1, False), (1, False), (1, True)]
    assert sum(envs.step([0, 1, 2, 1])[1] for _ in range(6)).tolist() == [0, 6, -6, 6]
    with pytest.raises(regret_envs.RegretError, match="declares none"):
        regret_envs.gym_env(game, illegal="loss")


def test_a_baseline_learns_in_a_tournament_here_and_in_workers(game):
    learner = Recipe("ppo", timesteps=2000, opponent=Prefers(0), n_envs=16, n_steps=12, batch_size=64)
    tournament = Tournament(game, {"ppo": learner, "rock": Prefers(0)}, episodes=100, bound_nodes=0)
    result = tournament.run()
    assert result.cross_play().loc["ppo", "rock"] > 2 and "recall is unverified" in str(result)
    assert without_timings(tournament.run(workers=2).to_dict()) == without_timings(result.to_dict())
