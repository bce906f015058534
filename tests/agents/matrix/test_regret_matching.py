"""Regret matching: its arithmetic, its guarantees, the agent, its opponents and the lesson."""

import copy
import json

import numpy as np
import pytest
from places import SAMPLES
from scipy.optimize import linprog

import agents
import evaluation
import regret_envs
from agents import FixedAgent, RegretMatcher, RegretMatchingAgent
from evaluation.cli import main
from evaluation.finding import find_agent
from regret_envs import RegretError, load_game, matrix_game

FORMS = {"plain": "cfr", "plus": "cfr+", "discounted": "dcfr", "predictive": "pcfr+"}
BIASED = FixedAgent([0.4, 0.3, 0.3])


def play(game, players, episodes=1, seed=0):
    """Every round's reward for each seat, in an ordinary AEC loop."""
    env, rng, rewards = regret_envs.env(game), np.random.default_rng(seed), []
    for _ in range(episodes):
        env.reset()
        for name in env.agent_iter():
            agent = players[env.possible_agents.index(name)]
            observation, reward, done, _, _ = env.last()
            agent.observe(observation, reward, done)
            env.step(None if done else agent.act(observation, rng))
            if not done and name == env.possible_agents[-1]:
                rewards.append(list(env.rewards.values()))
    return np.array(rewards)


def test_two_updates_by_hand():
    learner = RegretMatcher(3)
    assert learner.strategy == pytest.approx([1 / 3] * 3) == learner.average_strategy
    learner.update([0, 1, -1])
    assert learner.regrets.tolist() == [0, 1, -1] and learner.strategy.tolist() == [0, 1, 0]
    learner.update([1, -1, 0])
    assert learner.regrets.tolist() == [2, 1, 0] and learner.strategy == pytest.approx([2 / 3, 1 / 3, 0])
    assert learner.average_strategy == pytest.approx([1 / 6, 2 / 3, 1 / 6])
    learner.update([1, -1, 0], played=2)
    assert learner.regrets.tolist() == [3, 0, 0]


@pytest.mark.parametrize("variant", ["plain", "plus"])
@pytest.mark.parametrize("adversary", ["random", "spite", "reward the neglected", "switch"])
@pytest.mark.parametrize("actions", [2, 7])
def test_regret_stays_under_its_bound(variant, adversary, actions):
    rng, learner = np.random.default_rng(actions), RegretMatcher(actions, variant=variant)
    regrets, moves = np.zeros(actions), np.arange(actions)
    for t in range(1, 1001):
        mix = learner.strategy
        utilities = (
            5.0
            * {
                "random": rng.random(actions),
                "spite": moves != mix.argmax(),
                "reward the neglected": moves == mix.argmin(),
                "switch": moves == int(np.log2(t)) % actions,
            }[adversary]
            - 2
        )
        learner.update(utilities)
        regrets += utilities - mix @ utilities
        assert regrets.max() <= 5 * np.sqrt(actions * t)


@pytest.mark.parametrize(
    "bad",
    [[1, 2], [1, 2, 3, 4], [[1, 2, 3]], [1, np.nan, 0], [np.inf, 0, 0], ["1", "2", "3"], None, [1, [2], 3]],
)
def test_bad_utilities_leave_the_learner_as_it_was(bad):
    learner = RegretMatcher(3, variant="discounted")
    learner.update([1, 0, 2])
    before = copy.deepcopy(vars(learner))
    learner.regrets[:] = learner.strategy[:] = learner.average_strategy[:] = 7
    with pytest.raises(RegretError, match=r"[Uu]tilit"):
        learner.update(bad)
    np.testing.assert_equal(vars(learner), before)


@pytest.mark.parametrize("probs", [[0.5, 0.6, 0], [1.5, -0.5, 0], [np.nan, 1, 0], [], "abc", [0.5, 0.5]])
def test_a_bad_mix_is_refused(probs):
    with pytest.raises(RegretError, match="mix"):
        FixedAgent(probs).act(load_game("rps").initial_state().observation())
    with pytest.raises(RegretError, match="mix"):
        FixedAgent(probs, game="rps")


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(4, 6), (2, 5, 3), (3, 2, 4, 3)])
def test_self_play_is_cfr_on_one_round(form, shape):
    game = matrix_game(np.random.default_rng(1).normal(size=shape), layout="players")
    ours = RegretMatchingAgent(game, variant=form).learn(20)
    solver, state = agents.CFRAgent(game, variant=FORMS[form]).learn(20), game.initial_state()
    for _ in range(game.num_players):
        seen, state = state.observation(), state.child(0)
        assert ours.freeze().action_probs(seen) == pytest.approx(solver.action_probs(seen), abs=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_the_value_agrees_with_a_linear_program(form, seed):
    rng = np.random.default_rng(seed)
    table = rng.uniform(-1, 1, rng.integers(2, 30, 2))
    shifted = linprog(np.ones(len(table)), -(table.T + 2), -np.ones(table.shape[1]))
    game = matrix_game(table)
    frozen = RegretMatchingAgent(game, variant=form).learn(10**6, target=2e-4).freeze()
    assert evaluation.exploitability(game, frozen) <= 2e-4
    assert evaluation.expected_returns(game, frozen)[0] == pytest.approx(1 / shifted.fun - 2, abs=4e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", ["shapley", (3, 3, 4, 2)])
def test_joint_play_approaches_a_coarse_correlated_equilibrium(form, shape):
    cycle = np.array([[[1, 0, 0], [0, 1, 0], [0, 0, 1.1]], [[0, 1, 0], [0, 0, 1.2], [1, 0, 0]]])
    table = cycle if shape == "shapley" else np.random.default_rng(2).random(shape)
    agent = RegretMatchingAgent(matrix_game(table), variant=form, track_joint=True)
    joint = agent.learn(20_000).joint
    for seat, payoffs in enumerate(table):
        others = joint.sum(axis=seat, keepdims=True)
        axes = tuple(axis for axis in range(joint.ndim) if axis != seat)
        assert (payoffs * others).sum(axis=axes).max() - (payoffs * joint).sum() < 0.005
        assert joint.sum(axis=axes) == pytest.approx(agent.matchers[seat].average_strategy)


@pytest.mark.slow
@pytest.mark.parametrize("seat", [0, 1])
def test_it_learns_to_beat_the_biased_mix(seat):
    game = load_game("rps(rounds=20000, memory=1)")
    agent = RegretMatchingAgent(game)
    rewards = play(game, [agent, BIASED][:: 1 - 2 * seat])[:, seat]
    assert agent.freeze().mixes[seat][1] > 0.97
    assert rewards.mean() == pytest.approx(0.1, abs=0.02)
    assert (rewards > 0).mean() == pytest.approx(0.4, abs=0.012)


@pytest.mark.parametrize(("spec", "episodes"), [("rps(rounds=6)", 1), ("rps", 6), ("rps(rounds=2)", 3)])
@pytest.mark.parametrize("seat", [0, 1])
def test_each_round_counts_once_and_in_the_very_next(spec, episodes, seat):
    agent = RegretMatchingAgent(spec)
    rewards = play(spec, [agent, FixedAgent([1, 0, 0])][:: 1 - 2 * seat], episodes)
    assert rewards[1:, seat].tolist() == [1] * 5
    assert [matcher.updates for matcher in agent.matchers] == [6, 0][:: 1 - 2 * seat]
    agent.reset()
    assert agent.matchers[seat].strategy == pytest.approx([1 / 3] * 3)


def test_a_bandit_learns_from_its_reward_and_not_from_the_table():
    # The agent is made for a table that pays nothing, and plays one whose observations are the same.
    agent = RegretMatchingAgent(matrix_game(np.zeros((3, 3)), rounds=4000, memory=1), feedback="bandit")
    rewards = play("rps(rounds=4000, memory=1)", [agent, FixedAgent([0.6, 0.2, 0.2])])
    assert agent.freeze().mixes[0][1] > 0.85 and rewards[2000:, 0].mean() > 0.3


@pytest.mark.parametrize("feedback", ["full", "bandit"])
def test_a_round_of_another_game_leaves_the_agent_as_it_was(feedback):
    # Both games have tensors and masks of the same sizes.
    agent = RegretMatchingAgent(matrix_game(np.ones((2, 5))), feedback=feedback)
    seen = matrix_game(np.ones((5, 2))).initial_state().child(3).child(1).observation(0)
    with pytest.raises(RegretError, match="another game"):
        agent.observe(seen, 1.0, True)
    assert agent.matchers[0].updates == 0


@pytest.mark.parametrize("kind", [RegretMatchingAgent, agents.FictitiousPlayAgent, agents.BeatLastAgent])
def test_flat_observations_and_batches_give_the_same_play(kind):
    game = matrix_game([[0, 1, 2], [3, 2, 1]])
    agent, start = kind(game), game.initial_state()
    for seat in (0, 1):
        agent.observe(np.concatenate(list(start.child(0).child(1).observation(seat).values())), 0, True)
    seen = [np.concatenate(list(state.observation().values())) for state in (start, start.child(0))]
    assert agent.action_probs(np.array(seen)).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert [agent.action_probs(one).tolist() for one in seen] == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.slow
def test_bandit_self_play_approaches_equilibrium():
    game = matrix_game([[3, -1], [-2, 1]])
    frozen = RegretMatchingAgent(game, feedback="bandit").learn(200_000).freeze()
    assert frozen.mixes[0] == pytest.approx([3 / 7, 4 / 7], abs=0.03)
    assert frozen.mixes[1] == pytest.approx([2 / 7, 5 / 7], abs=0.03)


@pytest.mark.parametrize("feedback", ["full", "bandit"])
def test_learning_resumes_from_a_file_exactly(feedback, tmp_path):
    def make(seed=3):
        return RegretMatchingAgent(
            "blotto", variant="discounted", feedback=feedback, track_joint=True, seed=seed
        )

    make().learn(70).save(tmp_path / "agent")
    resumed, whole = agents.load_agent(tmp_path / "agent").learn(30), make().learn(100)
    np.testing.assert_array_equal(resumed.joint, whole.joint)
    assert np.array_equal(make(4).learn(100).joint, whole.joint) == (feedback == "full")


def test_the_opponents_play_as_they_are_named():
    for spec, episodes in [("rps(rounds=6, memory=1)", 1), ("rps", 6)]:
        rock, cycle = FixedAgent([1, 0, 0]), agents.CycleAgent(spec, ["rock", 2, "paper"])
        assert play(spec, [cycle, rock], episodes)[:, 0].tolist() == [0, -1, 1] * 2
        # The cycle goes on to the very move that beats its last, so each round after the first is a draw.
        assert not play(spec, [agents.CycleAgent(spec), agents.BeatLastAgent(spec)], episodes)[1:].any()
        assert play(spec, [rock, agents.BeatLastAgent(spec)], episodes)[1:, 1].tolist() == [1] * 5
    frozen = agents.BeatLastAgent("rps(rounds=3)").freeze()
    assert evaluation.best_response("rps(rounds=3)", frozen, 0).value == pytest.approx(2)


def test_fictitious_play_converges_in_a_zero_sum_game():
    game = matrix_game([[3, -1, 5], [-2, 1, 4]], rounds=2000, memory=1)
    agent = agents.FictitiousPlayAgent(game)
    play(game, [agent, agent])
    assert agent.freeze().mixes[1] == pytest.approx([2 / 7, 5 / 7, 0], abs=0.03)


@pytest.mark.parametrize(
    ("kind", "probs"),
    [
        ("fixed", [0.4, 0.3, 0.3]),
        ("regret_matching", [0, 1, 0]),
        ("mixes", [1 / 6, 2 / 3, 1 / 6]),
        ("cycle", [0, 0, 1]),
        ("beat_last", [0, 1, 0]),
        ("fictitious_play", [0, 1, 0]),
    ],
)
def test_stored_agents_open(kind, probs, tmp_path):
    """Each sample has played two rounds of rps against rock."""
    agents.load_agent(SAMPLES / f"{kind}-v1.safetensors").save(tmp_path / "again")
    seen = load_game("rps").initial_state().observation()
    assert agents.load_agent(tmp_path / "again").action_probs(seen) == pytest.approx(probs)


def test_agents_by_name():
    assert find_agent("fixed([0.5, 0.5, 0])", load_game("rps")).probs.tolist() == [0.5, 0.5, 0]
    for name, spec in [("regret_matching", "goofspiel"), ("fixed", "rps"), ("random(1)", "rps")]:
        with pytest.raises(RegretError):
            find_agent(name, load_game(spec))


@pytest.mark.slow
def test_the_lesson(tmp_path, capsys):
    assert (
        main(["demo", "rps", "--mix", "1/4", "1/4", "1/2", "--json", "--plot", str(tmp_path / "p.png")]) == 0
    )
    lesson = json.loads(capsys.readouterr().out)
    assert lesson["average_strategy"][0] > 0.9 and (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    game, regrets, total = load_game("rps"), np.zeros(3), 0
    for row in lesson["rounds"]:
        ours, theirs = map(game.action_names.index, row["moves"])
        total += game.payoffs[0, ours, theirs]
        assert row["regrets"] == regrets.tolist() and row["totals"] == [total, -total]
        regrets += game.payoffs[0, :, theirs] - game.payoffs[0, ours, theirs]
    assert main(["demo", "rps", "--no-plot", "--rounds", "3"]) == 0
    assert "best reply is paper" in capsys.readouterr().out
    assert main(["demo", "rps", "--no-plot", "--mix", "0.5,0.5"]) == 2
