"""Agent files: old ones keep opening, bad ones are named, and a failed save loses nothing."""

import json
import os
import pickle

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from places import SAMPLES

import agents
from agents import CFRAgent, load_agent
from agents.core import registry, storage
from evaluation import expected_returns, nash_conv
from regret_envs import RegretError, load_game
from regret_envs.util.keys import observation_keys

pytestmark = pytest.mark.slow

#: What each sample's agent scored, and how long it had learned, when the file was written.
WRITTEN = {
    f"{name}-{version}": facts
    for version in ("v1", "v2")
    for name, facts in json.loads((SAMPLES / f"solvers-{version}.json").read_text()).items()
}


def header_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["regret_envs"])


def test_every_kind_has_a_sample():
    assert {header_of(path)["kind"] for path in SAMPLES.glob("*.safetensors")} == {
        registry.built_in_name(kind)
        for entry in registry.BUILT_IN.values()
        if isinstance(kind := entry.load(), type)
    }


@pytest.mark.parametrize("name", WRITTEN)
def test_a_sample_plays_as_it_did_and_learns_on(name):
    agent, written = load_agent(SAMPLES / f"{name}.safetensors"), WRITTEN[name]
    if "blueprint_against_random" in written:  # A re-solver's file holds no solutions, only what it refines.
        assert nash_conv(agent.game, agent) < 0.6 * nash_conv(agent.game, agent.blueprint)
        agent, written = agent.blueprint, {"against_random": written["blueprint_against_random"]}
    value = expected_returns(agent.game, [agent, agents.RandomAgent()])[0]
    assert value == pytest.approx(written["against_random"], abs=1e-6)
    if "iterations" in written:
        assert agent.learn(2).iterations == written["iterations"] + 2


@pytest.mark.parametrize(
    "spec", json.loads((SAMPLES / "keys-v1.json").read_text()).items(), ids=lambda s: s[0]
)
def test_the_rules_and_keys_that_files_depend_on_are_unchanged(spec):
    game, (actions, keys, returns) = load_game(spec[0]), spec[1]
    state, found = game.initial_state(), []
    for action in actions:
        if state.player >= 0:
            found.append(int(observation_keys(*(part[None] for part in state.observation().values()))[0]))
        state = state.child(action)
    assert (found, state.returns().tolist()) == (keys, returns)


@pytest.fixture
def saved(tmp_path):
    CFRAgent("kuhn").learn(50).save(tmp_path / "agent")
    return tmp_path / "agent"


def test_every_truncation_and_flipped_byte_is_refused_or_harmless(saved):
    whole, score = saved.read_bytes(), nash_conv("kuhn", load_agent(saved))
    for size in range(0, len(whole), 13):
        saved.write_bytes(whole[:size])
        with pytest.raises(RegretError, match="truncated"):
            load_agent(saved)
    refused = 0
    for place in range(0, len(whole), 3):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert nash_conv("kuhn", load_agent(saved)) == score
        except RegretError:
            refused += 1
    assert refused > 0.9 * len(whole) / 3


def test_foreign_and_newer_files(saved):
    header = header_of(saved)
    for content, message in [
        (pickle.dumps([1]), "not an agent file"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "no agent"),
        (safetensors.numpy.save({}, {"regret_envs": json.dumps(header | {"format": 3})}), "Upgrade"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(RegretError, match=message):
            load_agent(saved)
    storage.write(saved, "os:system", None, storage.Contents({}, {}, {}))
    with pytest.raises(RegretError, match="no class is registered"):
        load_agent(saved)
    with pytest.raises(FileNotFoundError, match="no agent file"):
        load_agent(saved.with_name("missing"))


def test_another_game_of_the_same_shape_is_refused(tmp_path):
    CFRAgent("leduc").save(tmp_path / "agent")
    with pytest.raises(RegretError, match="made for leduc, not for"):
        load_agent(tmp_path / "agent", "leduc(bets=(1,2))")


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(RegretError, match="No space left"):
        CFRAgent("leduc").save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_code_cannot_be_saved(tmp_path):
    with pytest.raises(RegretError, match="tabulate"):
        agents.FunctionAgent(lambda observation: [1, 0]).save(tmp_path / "agent")
