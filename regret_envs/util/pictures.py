"""A matplotlib figure as the pixels that `rgb_array` rendering gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.util.jit import Array


def pixels_of(figure: Any) -> Array:
    """uint8[height, width, 3], drawn without a window."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])
