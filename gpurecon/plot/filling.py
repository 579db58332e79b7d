"""One snapshot before and after its gaps were filled, and the standard error."""

from __future__ import annotations

from typing import Any

import numpy as np

from .canvas import canvas_of
from .drawing import draw, is_signed, limits
from .style import new_axes
from .subject import Subject

_WIDTH = 6.5


def filling_figure(field: Any, std: Any, was_filled: Any, title: str) -> Any:
    """A matplotlib figure, from the DataArrays of one snapshot."""
    subject = Subject.alone(field, None, "real")
    canvas, label = canvas_of(subject.layout, 0, None, 0), subject.label(field)
    after, errors, is_filled = (subject.flat(array, 0) for array in (field, std, was_filled))
    centred = is_signed(after[canvas.shown])
    shared: dict[str, Any] = {} if canvas.is_line else limits(after[canvas.shown], centred=centred)
    axes = new_axes(3, canvas.size(_WIDTH))
    before = np.where(is_filled > 0, np.nan, after)
    draw(axes[0], canvas, before, f"Before, {title}", label, centred=centred, has_data=~np.isnan(after), **shared)
    draw(axes[1], canvas, after, "After", label, centred=centred, **shared)
    draw(axes[2], canvas, errors, "Standard error", label, cmap="magma_r", vmin=0)
    return axes[0].figure
