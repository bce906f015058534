"""Scores the uniform policy twice in one of nashbench's games. Run it with the Python that has nashbench."""

import json
import sys
import time

import nashbench

game, seconds = nashbench.make(sys.argv[1]), []
for _ in range(2):
    started = time.process_time()
    exploitability = nashbench.exploitability(game, nashbench.uniform_random)
    seconds.append(time.process_time() - started)
print(json.dumps({"first": seconds[0], "later": seconds[1], "exploitability": float(exploitability)}))
