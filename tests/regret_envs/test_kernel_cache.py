"""The cache of compiled kernels follows every source that goes into a kernel, and survives damage."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

CALLEE = """
from regret_envs.util.jit import inline
FACTOR = {factor}

@inline
def add(x):
    return x + {term}
"""
CALLER = """
from callee import FACTOR, add
from regret_envs.util.jit import kernel

@kernel
def run(x):
    return add(x) * FACTOR
"""
SCRIPT = """
import errno, os, sys
if len(sys.argv) > 1:
    def full(*_): raise OSError(errno.ENOSPC, "No space left on device")
    os.fsync = full
from caller import run
print(run(1), sum(run.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (tmp_path / "caller.py").write_text(CALLER)

    def run(term, factor, *flags):
        (tmp_path / "callee.py").write_text(CALLEE.format(term=term, factor=factor))
        done = subprocess.run([sys.executable, "-B", "-c", SCRIPT, *flags], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return tuple(map(int, done.stdout.split()))

    return run


def test_the_cache_is_used_only_while_it_is_right(run, tmp_path):
    assert run(1, 1, "disk full") == (2, 0)
    assert [run(1, 1), run(1, 1), run(2, 3)] == [(2, 0), (2, 1), (9, 0)]
    (file,) = tmp_path.glob("__pycache__/*.nbc")
    file.write_bytes(file.read_bytes()[:200])
    assert [run(2, 3), run(2, 3)] == [(9, 0), (9, 1)]
