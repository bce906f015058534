"""No output replaces an input or an earlier training, and a file system's faults lose nothing."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import agents
from agents import CFRAgent, load_agent
from evaluation import Tournament
from evaluation.cli import main
from regret_envs import RegretError, abstract, export_game, load_game
from regret_envs.util import files


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "_RETRY_SECONDS", (0, 0))


def regret(line):
    return main(line.split())


def test_a_trained_agent_is_replaced_only_on_request(capsys):
    assert regret("train leduc --iterations 7 --out a") == regret("train kuhn --iterations 3 --out b") == 0
    for line in ("train kuhn --out a", "train --resume b --out a"):
        assert regret(line) == 2
        assert "--resume a, replace it by --force" in capsys.readouterr().err
    assert regret("train leduc --agent a2c --opponent a --out ./a --force") == 2
    assert regret("train --resume a --out ./a --iterations 1") == 0 and load_agent("a").iterations == 8
    assert regret("train kuhn --iterations 2 --out a --force") == 0 and load_agent("a").iterations == 2
    assert sorted(os.listdir()) == ["a", "b"]


def test_without_a_file_the_command_says_so_before_it_trains(monkeypatch, capsys):
    said = []
    monkeypatch.setattr(CFRAgent, "learn", lambda *_, **__: said.append(capsys.readouterr().err))
    assert regret("train kuhn") == 0 and "will not be saved" in said[0]


def test_a_checkpoint_keeps_another_training_and_replaces_its_own():
    CFRAgent("leduc").learn(9, checkpoint="a.safetensors")
    with pytest.warns(UserWarning, match=r"now in a\.1\.safetensors"):
        agent = CFRAgent("kuhn").learn(2, checkpoint="a.safetensors", checkpoint_seconds=0)
    agent.learn(1, checkpoint="a.safetensors")
    load_agent("a.safetensors").learn(1).learn(1, checkpoint="a.safetensors")
    assert {name: load_agent(name).iterations for name in os.listdir()} == {
        "a.safetensors": 5,
        "a.1.safetensors": 9,
    }


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_an_error_in_a_callback_loses_no_training(error):
    def fail(agent):
        raise error

    with pytest.raises(error):
        CFRAgent("kuhn").learn(99, checkpoint="a", callback=fail, every=7)
    assert load_agent("a").iterations == 7


def test_a_step_that_fails_halfway_does_not_replace_the_checkpoint(monkeypatch):
    agent, step_many = CFRAgent("kuhn").learn(3, checkpoint="a"), CFRAgent.step_many

    def fail(self, count):
        done = step_many(self, 1)
        if self.iterations == 5:
            raise ValueError
        return done

    monkeypatch.setattr(CFRAgent, "step_many", fail)
    with pytest.raises(ValueError):
        agent.learn(9, checkpoint="a")
    assert load_agent("a").iterations == 3


def test_a_training_that_is_refused_saves_nothing():
    with pytest.raises(RegretError):
        agents.MCCFRAgent(load_game("goofspiel", cards=13)).learn(1, record=True, checkpoint="a")
    assert os.listdir() == []


def test_no_output_replaces_an_input():
    inputs = {"reserve.txt": "D.A\n...\n", "targets.csv": "name,row,column,value\nx,0,1,1\ny,1,2,2\n"}
    for name, text in inputs.items():
        Path(name).write_text(text)
    game = "patrol(map='reserve.txt',targets='targets.csv',horizon=2)"
    assert regret(f"train {game} --iterations 2 --out a.html") == 0
    for line in (
        f"train {game} --out reserve.txt --force",
        "roster a.html --out targets.csv",
        "analyze a.html --out targets.csv",
        "view a.html --out a.html",
    ):
        assert regret(line) == 2, line
    result = Tournament("kuhn", {"a": "random", "b": "random"}).run()
    table = agents.tabulate("kuhn", agents.RandomAgent())
    for number, write in enumerate((table.save, table.to_csv, result.to_csv, result.to_json, result.to_html)):
        with pytest.raises(RegretError, match="may be an input"):
            write("targets.csv")
        write(f"{number}")
        write(f"{number}")
    assert regret("roster a.html --out routes.csv") == regret("roster a.html --out routes.csv") == 0
    assert {name: Path(name).read_text() for name in inputs} == inputs and load_agent("a.html")


def test_a_game_is_not_exported_over_its_own_file():
    export_game("rps", "rps.nfg")
    with pytest.raises(RegretError, match="was read from"):
        export_game(load_game("./rps.nfg"), "rps.nfg")
    export_game("kuhn", "kuhn.efg")
    with pytest.raises(RegretError, match="was read from"):
        export_game(abstract("kuhn.efg", actions=lambda observation: [0]), "kuhn.efg")


def test_the_draft_of_a_killed_save_is_removed_and_a_live_one_is_not():
    script = (
        "import sys; from regret_envs.util.files import write_atomically\n"
        "write_atomically('big', lambda p: (p.write_bytes(b'half'), print(flush=True), sys.stdin.read()))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as p:
        p.stdout.readline()
        CFRAgent("kuhn").save("a")
        assert len(os.listdir()) == 2
        p.kill()
    CFRAgent("kuhn").save("a")
    assert os.listdir() == ["a"]


def refusing(monkeypatch, times):
    replace, refusals = os.replace, iter(range(times))

    def guarded(draft, target):
        if Path(target).name == "a" and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(draft, target)

    monkeypatch.setattr(os, "replace", guarded)


def test_a_refused_replace_does_not_end_a_training(monkeypatch):
    refusing(monkeypatch, 4)
    with pytest.warns(UserWarning, match="learning goes on"):
        CFRAgent("kuhn").learn(5, checkpoint="a", checkpoint_seconds=0)
    refusing(monkeypatch, 99)
    with pytest.raises(RegretError, match=r"The agent is in a\.1"):
        load_agent("a").learn(5, checkpoint="a")
    assert (load_agent("a").iterations, load_agent("a.1").iterations) == (5, 10)


def test_a_mount_without_modes_or_locks_takes_agents_and_tournaments(monkeypatch):
    def refuse(number):
        def call(*_, **__):
            raise OSError(number, os.strerror(number))

        return call

    monkeypatch.setattr(os, "chmod", refuse(errno.EPERM))
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse(errno.ENOLCK))
    with pytest.raises(RegretError, match="Another training"):
        CFRAgent("kuhn").learn(
            1, checkpoint="a", callback=lambda _: CFRAgent("kuhn").learn(1, checkpoint="a")
        )
    load_agent("a").learn(3, checkpoint="a")
    assert os.listdir() == ["a"]
    assert Tournament("kuhn", {"a": "a", "b": "random"}).run(out="results").work_done == 3


def test_a_baseline_is_saved_when_its_callback_fails(tmp_path):
    def fail(agent):
        raise KeyError("mine")

    agent = agents.make("maskable_ppo", "kuhn")
    with pytest.raises(KeyError, match="mine"):
        agent.learn(10**6, callback=fail, checkpoint=tmp_path / "ppo.safetensors")
    assert agents.load_agent(tmp_path / "ppo.safetensors").timesteps == agent.timesteps > 0
