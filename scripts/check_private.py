"""Fails if a private name of the three packages is used from outside the folder that defines it.

It looks at imports, at attributes, and at strings such as those given to `getattr`. A subclass may use what
it inherits, through `self`, `cls` or `super()`. Ruff's SLF001 knows nothing of folders.
"""

from __future__ import annotations

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PACKAGES = ("regret_envs", "agents", "evaluation")


#: These are public, though they begin with an underscore.
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


def is_private(name: object) -> bool:
    return (
        isinstance(name, str) and bool(re.fullmatch(r"_+[^\W_]\w*(?<!__)", name)) and name not in NAMED_TUPLE
    )


def is_own(node: ast.Attribute) -> bool:
    return ast.unparse(node.value) in ("self", "cls", "super()")


def bound_in(body: list[ast.stmt]) -> Iterator[str]:
    """The names that a module or a class defines directly."""
    for statement in body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield statement.name
        else:
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            yield from (node.id for node in names if isinstance(node.ctx, ast.Store))


def members(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield from bound_in(node.body)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own(node):
            yield node.attr


def faults(root: Path) -> Iterator[str]:
    paths = [
        path.relative_to(root) for package in PACKAGES for path in sorted((root / package).rglob("*.py"))
    ]
    trees = {path: ast.parse((root / path).read_text(encoding="utf-8")) for path in paths}
    homes: dict[object, set[Path]] = defaultdict(set)
    module_homes: dict[object, set[Path]] = defaultdict(set)
    for path, tree in trees.items():
        for table, names in ((homes, members(tree)), (module_homes, bound_in(tree.body))):
            for name in filter(is_private, names):
                table[name].add(path.parent)
    for path, tree in trees.items():
        nodes = list(ast.walk(tree))
        imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        fragments = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] in PACKAGES:
                source = Path(*str(node.module).split("."))
                folder = source if (root / source).is_dir() else source.parent
                used = {alias.name: {folder} for alias in node.names if is_private(alias.name)}
            elif isinstance(node, ast.Attribute) and not is_own(node):
                in_module = module_homes[node.attr] if ast.unparse(node.value) in imported else set()
                used = {node.attr: homes[node.attr] | in_module}
            elif isinstance(node, ast.Constant) and is_private(node.value) and node not in fragments:
                used = {str(node.value): homes[node.value]}
            else:
                continue
            for name, folders in used.items():
                if folders and path.parent not in folders:
                    yield f"{path}:{node.lineno}: {name} is private to {', '.join(sorted(map(str, folders)))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1]))) or None)
