"""The shape that a PsychoPy stimulus covers, as the keys of an area in display fractions."""

from math import ceil, cos, radians, sin
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.psychopy.placement import Scale

#: PsychoPy draws a curve with hundreds of corners. This many follow it within a pixel or two.
_MOST_CORNERS = 64
#: The corners of a square of side 1.
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
#: How far along a text's width or height each of PsychoPy's names lies. Any other is the middle.
_ALONG = {"left": 0.0, "bottom": 0.0, "baseline": 0.0, "right": 1.0, "top": 1.0}


def shape_of(stimulus: Any, pixels: Scale, radius_px: float | None = None) -> dict[str, Any]:
    """With `radius_px`, a circle around the stimulus's middle."""
    from psychopy.visual.circle import Circle
    from psychopy.visual.target import TargetStim

    if isinstance(stimulus, TargetStim):
        stimulus = stimulus.outer
    corners = _corners_px(stimulus)
    low, high = corners.min(axis=0), corners.max(axis=0)
    if radius_px is None and isinstance(stimulus, Circle):
        distances = np.hypot(*(corners - (low + high) / 2).T)
        # A circle may be stretched, and the corners of a filled one may come in any order.
        if np.ptp(distances) < 1:
            radius_px = float(distances.max())
    if radius_px is None:
        points = [pixels.to_fractions(x, y) for x, y in _outline(corners).tolist()]
        return {"shape": "polygon", "points": points}
    x, y = pixels.to_fractions(*((low + high) / 2).tolist())
    return {"shape": "circle", "x": x, "y": y, "radius": radius_px * pixels.unit_width}


def _corners_px(stimulus: Any) -> NDArray[np.float64]:
    """In pixels from the window's centre, in the order that suits drawing."""
    from psychopy.visual.text import TextStim
    from psychopy.visual.textbox2 import TextBox2

    if isinstance(stimulus, TextStim):
        return _text_corners_px(stimulus)
    # Reading this also moves a text box's own box to where it will be drawn.
    corners = np.asarray(getattr(stimulus, "verticesPix", ()), float)
    if isinstance(stimulus, TextBox2):
        corners = np.asarray(stimulus.box.verticesPix, float)
    if not corners.size:
        kind = type(stimulus).__name__
        raise UserError(f"this {kind} has no outline; make the area from a Rect in its place")
    return corners.reshape(-1, corners.shape[-1])[:, :2]


def _text_corners_px(text: Any) -> NDArray[np.float64]:
    """A text is aligned within the width at which it wraps, and that width is anchored."""
    from psychopy.tools.monitorunittools import convertToPix

    width, height = text.boundingBox
    wrap = convertToPix(np.array([text.wrapWidth, 0.0]), np.zeros(2), text.units, text.win)[0]
    left = (wrap - width) * _ALONG.get(text.alignText, 0.5)
    left -= wrap * _ALONG.get(text.anchorHoriz, 0.5)
    bottom = -height * _ALONG.get(text.anchorVert, 0.5)
    corners = _SQUARE * (width, height) + (left, bottom)
    corners *= (-1 if text.flipHoriz else 1, -1 if text.flipVert else 1)
    turn = radians(text.ori)
    clockwise = np.array([(cos(turn), -sin(turn)), (sin(turn), cos(turn))])
    return np.asarray(corners @ clockwise + text.posPix)


def _outline(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.spatial import ConvexHull, QhullError

    try:
        order = ConvexHull(corners).vertices
    except QhullError:
        raise UserError("a line or a point covers no area; give a radius") from None
    return np.asarray(corners[order[:: ceil(len(order) / _MOST_CORNERS)]])
