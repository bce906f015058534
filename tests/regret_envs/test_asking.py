"""What an agent may answer: a fixed function of its observation, in any precision."""

import numpy as np
import pytest
import torch

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, load_game

LEDUC = load_game("leduc")
SPOT = load_game("holdem", board="Ks8d5c2h3s", pot=20, stack=40, ranges=("QQ+,AK", "77-44,KQ"))


def sampler(epsilon):
    """It plays the last legal action, or with probability `epsilon` any, and returns its choice one-hot."""
    rng = np.random.default_rng(0)

    def reply(observation):
        legal = np.flatnonzero(observation["action_mask"])
        action = rng.choice(legal) if rng.random() < epsilon else legal[-1]
        return np.arange(len(observation["action_mask"])) == action

    return agents.FunctionAgent(reply)


def softmax_agent(network, finish=lambda probs: probs):
    def probs(observation):
        tensors = torch.from_numpy(observation["observation"]).to(next(network.parameters()).dtype)
        illegal = torch.from_numpy(observation["action_mask"]) == 0
        return finish(network(tensors).masked_fill(illegal, -torch.inf).softmax(dim=-1))

    return agents.FunctionAgent(probs, batched=True)


@pytest.fixture
def network():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        size = LEDUC.observation_size
        yield torch.nn.Sequential(torch.nn.Linear(size, 16), torch.nn.Dropout(0.2), torch.nn.Linear(16, 3))


MEASURES = {
    "exploitability": evaluation.exploitability,
    "tabulate": agents.tabulate,
    "exact match": lambda game, agent: evaluation.play_match(game, [agent, agents.RandomAgent()]),
    "aivat": lambda game, agent: evaluation.play_match(game, [agent, agent], 20, method="aivat"),
}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("game", ["rps", LEDUC, SPOT], ids=["rps", "leduc", "holdem"])
@pytest.mark.parametrize("epsilon", [1, 0.1])
def test_an_agent_that_samples_its_reply_is_not_measured_as_a_fixed_policy(measure, game, epsilon):
    with pytest.raises(RegretError, match=r"no fixed function.*probabilities that it draws from"):
        MEASURES[measure](game, sampler(epsilon))


def test_an_agent_that_samples_its_reply_plays_a_sampled_match_as_its_mix_does():
    raiser = sampler(0)
    exact = evaluation.play_match(LEDUC, [agents.RandomAgent(), raiser]).mean[0]
    assert evaluation.play_match(LEDUC, [sampler(1), raiser], 4000).mean[0] == pytest.approx(exact, abs=0.3)


@pytest.mark.parametrize(
    ("game", "options"),
    [(SPOT, {"sizes": (1,)}), (SPOT, {"sizes": (1,), "buckets": 3}), (LEDUC, {"buckets": 2})],
    ids=["sizes", "both", "buckets"],
)
def test_lifting_does_not_hide_that_an_agent_samples(game, options):
    agent = sampler(1)
    agent.game = regret_envs.abstract(game, **options)
    with pytest.raises(RegretError, match="no fixed function"):
        evaluation.exploitability(game, agents.lift(agent))


def test_dropout_is_noticed(network):
    with pytest.raises(RegretError, match="eval mode"):
        evaluation.exploitability(LEDUC, softmax_agent(network))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("finish", [lambda probs: probs, lambda probs: probs.detach().float().numpy()])
def test_half_precision_scores_as_single_precision_does(network, dtype, finish):
    agent = softmax_agent(network.eval(), finish)
    wanted = pytest.approx(evaluation.exploitability(LEDUC, agent), abs=0.02)
    with torch.autocast("cpu", dtype):
        assert evaluation.exploitability(LEDUC, agent) == wanted
    network.to(dtype)
    assert evaluation.exploitability(LEDUC, agent) == wanted


def test_a_subclass_may_answer_in_bfloat16():
    class Thirds(agents.Agent):
        def batch_probs(self, tensors, masks):
            return torch.full(masks.shape, 1 / 3, dtype=torch.bfloat16, requires_grad=True)

    assert evaluation.exploitability("rps", Thirds()) == pytest.approx(0)
    assert Thirds().action_probs(load_game("rps").initial_state()) == pytest.approx(1 / 3, abs=0.002)


@pytest.mark.parametrize("probs", [[0.333, 0.333, 0.333], [0.5, 0.25, 0.125]])
def test_a_sum_that_rounding_does_not_explain_is_refused(probs):
    with pytest.raises(RegretError, match="do not sum to 1"):
        evaluation.exploitability("rps", agents.FunctionAgent(lambda observation: probs))


@pytest.mark.parametrize(
    ("name", "options"), [("mmd", {"batch_size": 64}), ("deep_cfr", {"steps": 3, "policy_steps": 5})]
)
def test_a_caller_s_autocast_does_not_reach_our_networks(name, options):
    def score():
        return evaluation.exploitability("kuhn", agents.make(name, "kuhn", **options).learn(2))

    with torch.autocast("cpu", torch.bfloat16):
        inside = score()
    assert inside == score()


def test_an_agent_without_a_game_never_guesses_where_a_flat_mask_starts():
    observation, info = regret_envs.gym_env(LEDUC).reset(seed=0)
    with pytest.raises(RegretError, match=r"RandomAgent\(game\)"):
        agents.RandomAgent().action_probs(observation)
    mask = info["action_mask"]
    assert agents.RandomAgent(LEDUC).action_probs(observation).tolist() == (mask / mask.sum()).tolist()
    assert mask[agents.RandomAgent().predict(observation, action_masks=mask)[0]]
