"""Runs benchmarks, each in a process of its own, and rewrites the manual's tables from the results."""

from __future__ import annotations

import argparse
import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import report

_ONE_THREAD = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"], "1"),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
    "JAX_PLATFORMS": "cpu",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def find_benchmarks() -> dict[str, bool]:
    """Each benchmark's name, and whether it is a long run. Found without importing any."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        assigned = [
            node.targets[0] for node in ast.parse(path.read_text()).body if isinstance(node, ast.Assign)
        ]
        names = {target.id for target in assigned if isinstance(target, ast.Name)}
        if "TITLE" in names:
            found[path.stem] = "LONG" in names
    return found


def run_here(name: str) -> None:
    module = importlib.import_module(f"benchmarks.{name}")
    rows = []
    for row in module.run():
        print(" | ".join(report.cells(row)), flush=True)
        rows.append(row)
    report.store(name, module.TITLE, module.__doc__ or "", rows)


def main() -> int:
    known = find_benchmarks()
    quick = [name for name, long in known.items() if not long]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"by default {', '.join(quick)}; the long runs are {', '.join(n for n in known if known[n])}",
    )
    parser.add_argument("--page", action="store_true", help="only rewrite the page from the stored results")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]}")
    if args.here:
        run_here(*args.names)
        return 0
    failed = []
    for name in [] if args.page else args.names or quick:
        print(f"\n== {name}", flush=True)
        command = [sys.executable, "-m", "benchmarks", "--here", name]
        if subprocess.run(command, env=os.environ | _ONE_THREAD, cwd=report.ROOT).returncode:
            failed.append(name)
    report.write_page()
    if failed:
        print(f"Failed, so the page keeps their earlier results: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
