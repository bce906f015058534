"""Real processes, real kills and a real cluster on loopback."""

import asyncio
import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import pytest
from sparring import Prefers, Tiring, without_timings

import agents
from evaluation import Recipe, Tournament, TournamentResult, exploitability
from evaluation.cli import main
from evaluation.jobs import borrowed
from evaluation.tournament.folder import Folder
from evaluation.tournament.stages import Stages
from regret_envs import RegretError

pytestmark = pytest.mark.slow

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "processes": True,
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False},
}

BOTS = """
import os, time
import agents

class Gated(agents.Agent):
    "Plays uniformly. While the file `gate` exists, it waits in the second match that it plays."

    def batch_probs(self, tensors, masks):
        if len(masks) > 20 and not hasattr(self, "begun"):
            self.begun = True
            os.makedirs(f"matches/{time.time_ns()} {os.getpid()}")
            while os.path.exists("gate") and len(os.listdir("matches")) > 1:
                time.sleep(0.01)
        return masks / masks.sum(axis=1, keepdims=True)
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def outcome(result):
    return without_timings(result.to_dict())


class DiesOnce(Prefers):
    """Kills the worker that it is in, in a match, unless its mark has been left."""

    def __init__(self, mark):
        super().__init__(1)
        self.mark = str(mark)

    def batch_probs(self, tensors, masks):
        if len(masks) > 20 and not os.path.exists(self.mark):
            open(self.mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().batch_probs(tensors, masks)


class Hangs(Tiring):
    def batch_probs(self, tensors, masks):
        return sum(itertools.count())  # This holds the GIL, so only a kill can end it.


class Crashes(Tiring):
    def batch_probs(self, tensors, masks):
        os._exit(7)


def mixed(mark, **more):
    entrants = {
        "lambda": agents.FunctionAgent(lambda _: [0.3, 0.7]),
        "adapts": Tiring(30),
        "dies once": DiesOnce(mark),
        "mccfr": Recipe("mccfr", iterations=3, seeds=2),
    }
    return Tournament("kuhn", entrants | more, episodes=200, repetitions=2)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


def test_local_workers_give_the_same_results_though_one_is_killed(tmp_path):
    tournament = mixed(tmp_path / "mark")
    spread = tournament.run(workers=2)
    assert (tmp_path / "mark").exists() and not spread.failures
    assert outcome(spread) == outcome(tournament.run())
    with ThreadPoolExecutor(3) as threads:
        assert outcome(tournament.run(executor=threads)) == outcome(spread)
    with pytest.raises(RegretError, match="takes no more work"):
        tournament.run(executor=threads)


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(cluster, tmp_path):
    tournament = mixed(tmp_path / "mark", ppo=Recipe("ppo", timesteps=2048))
    with cluster.get_client() as client:
        spread = tournament.run(executor=client)
    assert (tmp_path / "mark").exists() and not spread.failures
    assert outcome(spread) == outcome(tournament.run())


def test_the_command_sends_a_cluster_code_that_it_does_not_have(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "far_away.py").write_text(
        "import agents\nMIX = [0.2, 0.8]\ndef make():\n    return agents.FunctionAgent(lambda _: MIX)\n"
    )
    words = ["tournament", "kuhn", "random", "far_away:make", "--episodes", "100", "--json"]
    documents = []
    for more in ([], ["--scheduler", cluster.scheduler_address]):
        assert main(words + more) == 0
        documents.append(without_timings(json.loads(capsys.readouterr().out)))
    assert documents[0] == documents[1]


@pytest.mark.parametrize("where", ["workers", "cluster", "pool"])
def test_an_agent_that_hangs_fails_only_its_own_pairings(where, request):
    tournament = Tournament("kuhn", {"hangs": Hangs(1), "random": "random", "bets": Prefers(1)})
    if where == "workers":
        result = tournament.run(workers=2, timeout=3)
    elif where == "pool":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = tournament.run(executor=pool, timeout=3)
    else:
        with request.getfixturevalue("cluster").get_client() as client:
            result = tournament.run(executor=client, timeout=3)
    assert [failure["players"] for failure in result.failures] == [["bets", "hangs"], ["hangs", "random"]]
    assert "time limit of 3 s" in str(result)
    assert result.standings().dropna(subset="rank").name.tolist() == ["bets", "random"]


def test_an_agent_that_always_kills_its_worker_fails():
    result = Tournament("kuhn", {"crashes": Crashes(1), "random": "random"}).run(workers=2)
    assert "worker died 3 times" in result.failures[0]["reason"]


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import agents, evaluation\nprint('started')\n"
        "class Mine(agents.RandomAgent): pass\n"
        "print(evaluation.Tournament('kuhn', {'a': Mine(), 'b': Mine()}).run(workers=2).failures)\n"
    )
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("started\n[]\n", "")


def test_after_kill_9_the_same_command_resumes_to_the_same_results(tmp_path):
    (tmp_path / "bots.py").write_text(BOTS)
    (tmp_path / "gate").touch()
    entry = "import sys, evaluation.cli as cli; sys.exit(cli.main())"
    agent_words = ["random", "bots:Gated", "fixed([0.1, 0.9])", "fixed([0.6, 0.4])"]
    command = [sys.executable, "-c", entry, "tournament", "kuhn", *agent_words, "--episodes", "500"]

    def run(*more):
        return subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True)

    resumable = ["--out", "broken", "--timeout", "600", "--version", "bots:Gated=1"]
    driver = subprocess.Popen([*command, *resumable], cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        log = tmp_path / "matches"
        wait_for(lambda: log.exists() and len(os.listdir(log)) == 2)
        worker = psutil.Process(int(max(os.listdir(log)).split()[-1]))
        second = run(*resumable)
        assert second.returncode == 2 and "Another run is writing" in second.stderr
    finally:
        driver.kill()
        driver.wait()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    (tmp_path / "gate").unlink()
    assert "5 pieces of work done, and 5 reused" in run(*resumable).stdout
    unbroken = without_timings(json.loads(run("--json").stdout))
    assert outcome(TournamentResult.load(tmp_path / "broken")) == unbroken


def test_importing_an_agents_library_is_not_its_time(tmp_path, monkeypatch):
    (library := tmp_path / "site-packages").mkdir()
    (library / "heavy.py").write_text(
        "import os, time, agents\n"
        f"time.sleep(3 * (os.getpid() != {os.getpid()}))\n"
        "class Bot(agents.RandomAgent): pass\n"
    )
    monkeypatch.syspath_prepend(library)
    result = Tournament("kuhn", {"heavy": "heavy:Bot", "random": "random"}).run(timeout=2)
    assert (result.failures, result.work_done) == ([], 3)


class Raises(Tiring):
    def batch_probs(self, tensors, masks):
        raise self.stamina


def test_an_agents_cancelled_error_fails_only_its_own_matches():
    entrants = {"cancels": Raises(asyncio.CancelledError), "random": "random", "bets": Prefers(1)}
    with ThreadPoolExecutor(1) as thread:
        for result in (Tournament("kuhn", entrants).run(), Tournament("kuhn", entrants).run(executor=thread)):
            assert [failure["culprit"] for failure in result.failures] == ["cancels"] * 2
            assert result.standings().dropna(subset="rank").name.tolist() == ["bets", "random"]


def test_on_a_cluster_an_agent_that_keeps_crashing_fails_alone(cluster):
    entrants = (
        {"crashes": Crashes(1), "a": Tiring(1)},
        {"interrupts": Raises(KeyboardInterrupt), "a": Tiring(1)},
    )
    with cluster.get_client() as client:
        crashed, interrupted = (Tournament("kuhn", field).run(executor=client) for field in entrants)
    assert "worker died" in crashed.failures[0]["reason"]
    assert interrupted.failures[0]["culprit"] == "interrupts"


def test_a_cluster_whose_workers_do_not_come_back_ends_the_run(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(borrowed, "NO_WORKERS_SECONDS", 0.5)
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as one,
        one.get_client() as client,
    ):
        # A nanny that has been told to close restarts nothing, as if the worker had been started without one.
        one.workers[0].status = distributed.core.Status.closing_gracefully
        with pytest.raises(RegretError, match="lost all its workers"):
            Tournament("kuhn", {"crashes": Crashes(1), "a": Tiring(1)}).run(executor=client)


def test_a_job_has_one_torch_thread_and_the_user_keeps_theirs(tmp_path):
    (tmp_path / "script.py").write_text(
        "import agents, evaluation\n"
        "def policy(_):\n    import torch\n    assert torch.get_num_threads() == 1\n    return [0.5, 0.5]\n"
        "tournament = evaluation.Tournament('kuhn', {'a': agents.FunctionAgent(policy), 'b': 'random'})\n"
        "print(tournament.run(workers=2).failures)\n"
        "import torch\nprint(tournament.run().failures, torch.get_num_threads())\n"
    )
    threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    run = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=os.environ | threads, capture_output=True, text=True
    )
    assert run.stdout == f"[]\n[] {min(2, os.cpu_count())}\n", run.stderr


class HangsOnceMeasured(agents.RandomAgent):
    """Answers for as long as its mark is not there. The driver leaves that when it has measured it."""

    def __init__(self, mark):
        super().__init__()
        self.mark = mark

    def batch_probs(self, tensors, masks):
        if self.mark.exists():
            time.sleep(60)
        return super().batch_probs(tensors, masks)


def test_the_time_limit_covers_an_exact_holdem_match(tmp_path, monkeypatch):
    matches = Stages.matches
    monkeypatch.setattr(Stages, "matches", lambda *a, **k: (tmp_path / "mark").touch() or matches(*a, **k))
    game = "holdem(board='2c7d9hKsQs', pot=10, stack=10, ranges=('AA,KK', 'JJ,AKs'))"
    result = Tournament(game, {"hangs": HangsOnceMeasured(tmp_path / "mark"), "random": "random"}).run(
        timeout=3
    )
    assert [(f["stage"], f["reason"]) for f in result.failures] == [
        ("match", "It passed the time limit of 3 s.")
    ]


SLOW = """
import os, time, agents

class Slow(agents.CFRAgent):
    def step(self):
        with open("steps", "a") as log:
            log.write("x")
        if self.iterations == 5 and os.path.exists("gate"):
            os.rename("gate", "waiting")
            while not self.should_stop():
                time.sleep(0.01)
        return super().step()
"""


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("SIGINT", "--workers=1"),
        ("SIGINT", "--workers=2"),
        ("SIGTERM", "--workers=2"),
        ("SIGHUP", "--timeout=99"),
    ],
)
def test_a_training_that_is_interrupted_goes_on_where_it_was(name, flag, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "gate").touch()
    (tmp_path / "study.toml").write_text(
        'game = "kuhn"\nout = "out"\n'
        'entrants = ["random", { train = "slow:Slow", iterations = 9, version = 1 }]'
    )
    # A shell may start the tests with Ctrl-C and SIGHUP ignored.
    entry = (
        "import signal as s, evaluation.cli as c; s.signal(2, s.default_int_handler); "
        "s.signal(1, s.SIG_DFL); c.main()"
    )
    command = [sys.executable, "-c", entry, "tournament", "study.toml", flag]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, process_group=0
    ) as driver:
        wait_for((tmp_path / "waiting").exists)
        # A closing terminal signals every process of the command.
        (os.killpg if name == "SIGHUP" else os.kill)(driver.pid, getattr(signal, name))
        said = driver.stderr.read()
    assert said.endswith("the same command resumes\nregret: interrupted\n") and "Traceback" not in said
    (tmp_path / "steps").unlink()
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    # Six of the nine were done, and a process's first iteration is a rehearsal.
    assert (tmp_path / "steps").read_text() == "x" * (1 + 3) and not (tmp_path / "out/unfinished").exists()
    found = TournamentResult.load(tmp_path / "out").standings().exploitability.min()
    assert found == pytest.approx(exploitability("kuhn", agents.CFRAgent("kuhn").learn(9)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Only a forked worker inherits the lock")
def test_a_forked_worker_does_not_keep_a_dead_drivers_lock(tmp_path):
    script = (
        "import os, sys; from evaluation.tournament.folder import Folder\n"
        "with Folder(sys.argv[1]):\n"
        "    if not os.fork():\n        print(flush=True); sys.stdin.read()\n"
        "    os._exit(0)\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as driver:
        assert driver.stdout.readline() == b"\n" and driver.wait() == 0
        with Folder(tmp_path):
            pass
