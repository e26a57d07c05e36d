"""Renders pendulums, with a gauge for each parameter."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from paired.domains.pendulum.physics import Physics

_WIDTH, _HEIGHT = 176, 232
_SCALE = 2  # The supersampling factor, for antialiasing.
_PIVOT = 88
_PIXELS_PER_METER, _MAX_ROD_PIXELS = 50, 76
_LABELS = Physics("mass", "length", "gravity", "torque")
_BACKGROUND_COLOR, _TEXT_COLOR, _GUIDE_COLOR = "#f4f6f9", "#1d2433", "#d5dae3"
_ROD_COLOR, _BALANCED_COLOR, _TORQUE_COLOR = "#0072b2", "#009e73", "#d55e00"


def render_pendulums(
    levels: ArrayLike,
    angle: ArrayLike = 2.4,
    torque: ArrayLike = 0.0,
    is_balanced: ArrayLike = False,
) -> np.ndarray:
    """Renders a batch of pendulums.

    Args:
        levels: [B, 4].
        angle: [B] or scalar, in radians.
        torque: [B] or scalar, in N m.
        is_balanced: bool [B] or scalar. A balanced rod is green.

    Returns:
        uint8 [B, H, W, 3].
    """
    rows = np.asarray(levels)
    poses = (np.broadcast_to(value, len(rows)).tolist() for value in (angle, torque, is_balanced))
    scenes = zip(map(Physics._make, rows.tolist()), *poses, strict=True)
    return np.stack([_render_pendulum(*scene) for scene in scenes])


def _render_pendulum(level: Physics, angle: float, torque: float, is_balanced: bool) -> np.ndarray:
    image = _render_gauges(level).copy()
    canvas = ImageDraw.Draw(image)
    rod_pixels = min(level.length * _PIXELS_PER_METER, _MAX_ROD_PIXELS)
    radius = min(5 * math.sqrt(level.mass), 10)
    tip = _PIVOT - rod_pixels * math.sin(angle), _PIVOT - rod_pixels * math.cos(angle)
    color = _BALANCED_COLOR if is_balanced else _ROD_COLOR

    canvas.ellipse(
        _compute_bounding_box(_PIVOT, _PIVOT, rod_pixels), outline=_GUIDE_COLOR, width=_SCALE
    )
    canvas.line(
        _scale_coordinates(_PIVOT, _PIVOT, _PIVOT, _PIVOT - rod_pixels), _GUIDE_COLOR, _SCALE
    )
    if sweep := -150 * torque / level.max_torque:  # Pillow's degrees run clockwise from the right.
        start, end = sorted((-90, sweep - 90))
        canvas.arc(_compute_bounding_box(_PIVOT, _PIVOT, 17), start, end, _TORQUE_COLOR, 3 * _SCALE)
    canvas.line(_scale_coordinates(_PIVOT, _PIVOT, *tip), color, round(2 * radius * _SCALE))
    for x, y in ((_PIVOT, _PIVOT), tip):
        canvas.ellipse(_compute_bounding_box(x, y, radius), color)
    canvas.ellipse(_compute_bounding_box(_PIVOT, _PIVOT, 2), _BACKGROUND_COLOR)
    return np.asarray(image.reduce(_SCALE))


@functools.lru_cache(maxsize=64)
def _render_gauges(level: Physics) -> Image.Image:
    """Renders the background. A gauge is half full at `Pendulum-v1`'s value."""
    image = Image.new("RGB", (_WIDTH * _SCALE, _HEIGHT * _SCALE), _BACKGROUND_COLOR)
    canvas, font = ImageDraw.Draw(image), ImageFont.load_default(11 * _SCALE)
    for row, (label, value, default) in enumerate(zip(_LABELS, level, Physics(), strict=True)):
        y = 2 * _PIVOT + 6 + 13 * row
        canvas.text((10 * _SCALE, y * _SCALE), label, _TEXT_COLOR, font, "lm")
        canvas.rectangle(_scale_coordinates(54, y - 2, 134, y + 2), _GUIDE_COLOR)
        canvas.rectangle(
            _scale_coordinates(54, y - 2, 54 + 40 * min(value / default, 2), y + 2), _ROD_COLOR
        )
        canvas.text(((_WIDTH - 10) * _SCALE, y * _SCALE), f"{value:.3g}", _TEXT_COLOR, font, "rm")
    return image


def _compute_bounding_box(x: float, y: float, radius: float) -> list[float]:
    return _scale_coordinates(x - radius, y - radius, x + radius, y + radius)


def _scale_coordinates(*coordinates: float) -> list[float]:
    return [_SCALE * value for value in coordinates]
