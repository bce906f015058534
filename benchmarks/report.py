"""Stores each benchmark's rows, and writes the manual's performance page and its chart from them."""

from __future__ import annotations

import dataclasses
import inspect
import json
import math
import os
import platform
import re
import statistics
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, Race, Row

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
IMAGES = ROOT / "docs" / "images"

#: These open the page, and the others follow by name.
_FIRST = (
    "solving",
    "cfr",
    "hardware",
    "environments",
    "startup",
    "public_tree",
    "public_tree_threads",
    "sampling_speed",
    "samplers",
    "samplers_neural",
    "nfsp",
    "retre_time",
    "resolving",
    "large_game_study",
    "blueprint",
    "retre_large",
    "retre_study",
)
#: The races that open the page, as a benchmark and the start of a row's name. Every lost race joins them.
_HEADLINES = (
    ("solving", "solve"),
    ("cfr", "CFR+ iteration, Leduc"),
    ("cfr", "exploitability, Leduc"),
    ("environments", "A move in"),
    ("environments", "AEC decision"),
    ("public_tree", "`turn`"),
    ("public_tree", "`flop`"),
    ("sampling_speed", "RETRE to 0.01, `poker(ranks=8"),
    ("samplers", "external sampling"),
    ("samplers_neural", "Deep CFR"),
)
#: A ratio nearer to 1 than this is a tie.
_TIE = 1.25

_PACKAGES = ("numba", "numpy", "torch", "open_spiel", "LiteEFG", "pgx", "pettingzoo", "rlcard", "scipy")

_INTRODUCTION = """\
# Performance

`make bench` runs the short races against every peer that installs, and writes this page. Start the others by
name, with the command given under each. A cell is the median of the repeats or seeds, with the least and the
most in brackets. Everything runs on one thread unless the row says otherwise. Except under "Starting", times
leave out starting Python and loading or compiling kernels, which takes about a second once they are cached.

"Times faster" is the peer's cost divided by ours, so below 1 we lose. The machine is a virtual one with other
work on it, so trust the ratios more than the times, and read a ratio within a quarter of 1 as a tie. The
[glossary](glossary.md) defines the terms.
"""


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {d.name.lower().replace("-", "_"): d.version for d in metadata.distributions()}
    versions = ", ".join(
        f"{name} {installed[name.lower()]}" for name in _PACKAGES if name.lower() in installed
    )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    processor = model[1] if model else platform.machine()
    return f"{processor}, {cores} cores; Python {platform.python_version()}, {versions}"


def _commit() -> str:
    try:
        done = subprocess.run(
            ["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, capture_output=True, text=True
        )
    except OSError:
        return ""
    return done.stdout.strip()


def store(name: str, title: str, method: str, rows: Sequence[Row]) -> None:
    """Keep a benchmark's rows, unless a missing peer or input would erase races that are stored."""
    path, raced = RESULTS / f"{name}.json", sum(isinstance(row, Race) and bool(row.theirs) for row in rows)
    if path.exists() and raced < sum(bool(row.get("theirs")) for row in json.loads(path.read_text())["rows"]):
        print(f"Not stored, since {path.name} has more races. Delete that file to store this run.")
        return
    records = [dataclasses.asdict(row) for row in rows]
    document = {"title": title, "method": inspect.cleandoc(method), "machine": _machine(), "rows": records}
    document["commit"] = _commit()
    RESULTS.mkdir(exist_ok=True)
    path.write_text(json.dumps(document, indent=1, default=float) + "\n")


def _number(value: float) -> str:
    if abs(value) >= 1000 and abs(value) < 1e6:
        return f"{float(f'{value:.3g}'):,.0f}"
    return f"{value:.3g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _summary(values: Sequence[float], unit: str) -> str:
    middle, scale = statistics.median(values), 1.0
    if unit == "s":
        steps = ((1.0, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns"))
        scale, unit = next((step for step in steps if middle * step[0] >= 1), steps[-1])
    low, high = _number(min(values) * scale), _number(max(values) * scale)
    return f"{_number(middle * scale)} {unit}".strip() + (f" ({low} to {high})" if low != high else "")


def _verdict(row: Row, value: float) -> str:
    if math.isnan(value):
        return ""
    if row.at_least is not None:
        return f"at least {_number(row.at_least)}: {'met' if value >= row.at_least else '**missed**'}"
    if row.at_most is not None:
        return f"at most {_number(row.at_most)}: {'met' if value <= row.at_most else '**missed**'}"
    return ""


def _ratio(race: Race) -> str:
    return f"{'over ' if race.stopped else ''}{_number(race.ratio)}"


def cells(row: Row) -> list[str]:
    work = f"{row.work}. {row.note}" if row.note else row.work
    if isinstance(row, Figure):
        return [work, _summary(row.values, row.unit), _verdict(row, statistics.median(row.values))]
    theirs = _summary(row.theirs, row.unit) if row.theirs else "not installed"
    ratio = _ratio(row) if row.at_most is None else f"costs {_number(row.ratio)} times as much"
    return [
        work,
        _summary(row.ours, row.unit),
        row.peer,
        theirs,
        ratio if row.theirs else "",
        _verdict(row, row.ratio),
    ]


def _table(header: list[str], rows: Sequence[Row]) -> list[str]:
    """The rows without their verdicts, which only a run prints."""
    return _markdown(header, [cells(row)[:-1] for row in rows])


def _markdown(header: list[str], rows: Sequence[list[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["\n".join(f"| {' | '.join(line)} |" for line in lines)] if rows else []


def _headlines(documents: dict[str, dict[str, Any]]) -> list[tuple[str, Race]]:
    """The races that open the page, with the titles of their sections. The losses come last."""
    found = []
    for name, document in documents.items():
        chosen = tuple(start for benchmark, start in _HEADLINES if benchmark == name)
        for row in document["rows"]:
            raced = isinstance(row, Race) and row.theirs and row.at_most is None
            if raced and (row.ratio < 1 or row.work.startswith(chosen)):
                found.append((document["title"], row))
    return sorted(found, key=lambda pair: pair[1].ratio < 1)


def _headline(title: str, race: Race) -> list[str]:
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    outcome = ", a loss" if race.ratio < 1 / _TIE else ", a tie" if race.ratio < _TIE else ""
    against = f"{race.peer}, stopped before the goal" if race.stopped else race.peer
    return [f"[{title}](#{anchor})", race.work, against, _ratio(race) + outcome]


def _load() -> dict[str, dict[str, Any]]:
    names = sorted(path.stem for path in RESULTS.glob("*.json"))
    names.sort(key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))
    documents = {name: json.loads((RESULTS / f"{name}.json").read_text()) for name in names}
    for document in documents.values():
        document["rows"] = [(Race if "peer" in row else Figure)(**row) for row in document["rows"]]
    return documents


def write_page() -> None:
    documents = _load()
    if not documents:
        return
    machine = statistics.mode(document["machine"] for document in documents.values())
    headlines = _headlines(documents)
    table = _markdown(["section", "work", "against", "times faster"], [_headline(*one) for one in headlines])
    parts = [_INTRODUCTION.strip(), *table, f"Measured on: {machine}."]
    if headlines:
        _chart([race for _, race in headlines])
        parts.append("![Times faster than each peer](images/speed.png)")
    for name, document in documents.items():
        elsewhere = "" if document["machine"] == machine else f" Measured on: {document['machine']}."
        elsewhere += f" The code was that of commit {document['commit']}." if document.get("commit") else ""
        parts += [
            f"## {document['title']}",
            document["method"],
            f"Command: `python -m benchmarks {name}`.{elsewhere}",
        ]
        races = [row for row in document["rows"] if isinstance(row, Race)]
        parts += _table(["work", "ours", "against", "theirs", "times faster"], races)
        parts += _table(["measure", "result"], [r for r in document["rows"] if isinstance(r, Figure)])
    (ROOT / "docs" / "performance.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _chart(races: Sequence[Race]) -> None:
    from matplotlib.figure import Figure as Canvas

    canvas = Canvas(figsize=(11, 1 + 0.26 * len(races)), layout="constrained")
    axes = canvas.subplots()
    labels = [f"{race.work} / {race.peer}".replace("`", "") for race in races]
    ratios = [race.ratio for race in races]
    colours = ["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in ratios]
    bars = axes.barh(range(len(races)), [ratio - 1 for ratio in ratios], left=1, color=colours, log=True)
    axes.bar_label(bars, [_ratio(race) for race in races], padding=3, fontsize=8)
    axes.set_yticks(range(len(races)), labels, fontsize=8)
    axes.set(
        xlabel="times faster", xlim=(min(*ratios, 1) / 3, max(ratios) * 4), ylim=(len(races) - 0.4, -0.6)
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    IMAGES.mkdir(exist_ok=True)
    canvas.savefig(IMAGES / "speed.png", dpi=100)
