"""The mark that tells an estimate from an exact figure."""

from __future__ import annotations


class Estimate(float):
    """An exploitability that is not exact. It prints with a tilde to say so."""

    def __repr__(self) -> str:
        return f"~{float(self)!r}"

    __str__ = __repr__
