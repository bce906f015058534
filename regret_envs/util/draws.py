"""Uniform floats from hashed bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.util.jit import inline


def uniform_draws(bits: Any) -> Any:
    """Turn well-mixed uint64 values into floats that are uniform on [0, 1), by their top 53 bits."""
    return (bits >> np.uint64(11)) * 2.0**-53


#: `uniform_draws` for one value, inside a kernel.
uniform_draw = inline(uniform_draws)
