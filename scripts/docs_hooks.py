"""Hooks for MkDocs: the README is the home page, and its table of pages gives the order of the manual."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def on_config(config: Any) -> None:
    listed = re.findall(r"\]\(docs/([\w-]+\.md)", "".join(re.findall(r"^\|.*", README, re.MULTILINE)))
    pages = dict.fromkeys([*listed, *sorted(page.name for page in (ROOT / "docs").glob("*.md"))])
    reference = [f"api/{package}.md" for package in ("regret_envs", "agents", "evaluation")]
    config.nav = [{"Home": "index.md"}, {"Manual": list(pages)}, {"API reference": reference}]
    config.nav.append({"Benchmarks": "benchmarks.md"})


def on_files(files: Any, config: Any) -> None:
    # The site holds only docs/, so a link to another part of the repository becomes plain text.
    home = re.sub(r"\[([^]]*)\]\((?!docs/|https?:|#)[^)]*\)", r"\1", README)
    files.append(File.generated(config, "index.md", content=home.replace("](docs/", "](")))
    tables = (ROOT / "benchmarks" / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "benchmarks.md", content=tables.replace("](../docs/", "](")))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("](../benchmarks/README.md", "](benchmarks.md")
