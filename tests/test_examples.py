import os
import subprocess
import sys
from pathlib import Path

import pytest
from peers import skip_if_a_peer_is_missing

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_an_example_runs(script, tmp_path):
    environment = os.environ | {"EXAMPLES_QUICK": "1"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    skip_if_a_peer_is_missing(done.stderr)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip()
