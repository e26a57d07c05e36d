"""Encodes images as PNG, and recorded episodes as GIF."""

import collections
import io
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from paired.core.image_grid import tile_images
from paired.rendering.recorder import RecordedEpisode

MAX_FRAMES = 300
_MAX_TOTAL_PIXELS = 120_000_000  # Pillow keeps all frames in memory, at one byte per pixel.
_PIXELS_PER_CHUNK = 4_000_000  # Bounds the memory of frames that are not yet quantized.
_PALETTE_SIZE = 64
_PALETTE_FRAME_COUNT = 5
_GAP_PIXELS = 8
_MIN_FRAME_MS, _MAX_FRAME_MS, _TARGET_DURATION_MS = 80, 600, 3000
_FIRST_FRAME_MS, _LAST_FRAME_MS = 600, 1500


def encode_png(images: Sequence[np.ndarray], column_count: int | None = None) -> bytes:
    """Encodes uint8 `images` [H, W, 3], of any sizes, as one grid."""
    grid = _create_grid(images, column_count)
    if grid.getcolors(256):  # A palette is then lossless, and halves the file size.
        grid = grid.quantize(256)
    file = io.BytesIO()
    grid.save(file, "PNG", optimize=True)
    return file.getvalue()


def encode_final_frames(
    episodes: Sequence[RecordedEpisode], column_count: int | None = None
) -> bytes:
    """Encodes the last frame of each episode as one PNG grid."""
    images = [episode.render_frames(np.array([episode.step_count]))[0] for episode in episodes]
    return encode_png(images, column_count)


def encode_gif(
    episodes: Sequence[RecordedEpisode],
    column_count: int | None = None,
    max_frames: int = MAX_FRAMES,
) -> bytes:
    """Encodes a grid of episodes as a looping GIF.

    Args:
        episodes: One for each cell of the grid.
        column_count: Cells per row. None makes the grid about square.
        max_frames: Longer episodes are subsampled evenly, with the first and last step included.
    """
    step_count = max(episode.step_count for episode in episodes)
    frame_pixels = math.prod(next(_render_grids(episodes, np.zeros(1, int), column_count)).size)
    frame_count = max(2, min(step_count + 1, max_frames, _MAX_TOTAL_PIXELS // frame_pixels))
    step_indices = np.linspace(0, step_count, frame_count).round().astype(int)

    # With one palette for all frames, each frame stores only the pixels that changed.
    palette_steps = step_indices[np.linspace(0, frame_count - 1, _PALETTE_FRAME_COUNT).astype(int)]
    palette = _create_palette(list(_render_grids(episodes, palette_steps, column_count)))
    chunk_count = min(frame_count, math.ceil(frame_count * frame_pixels / _PIXELS_PER_CHUNK))
    first_frame, *other_frames = (
        frame.quantize(palette=palette, dither=Image.Dither.NONE)
        for chunk in np.array_split(step_indices, chunk_count)
        for frame in _render_grids(episodes, chunk, column_count)
    )
    frame_ms = int(np.clip(_TARGET_DURATION_MS // frame_count, _MIN_FRAME_MS, _MAX_FRAME_MS))
    durations = [_FIRST_FRAME_MS, *[frame_ms] * (frame_count - 2), _LAST_FRAME_MS]
    file = io.BytesIO()
    first_frame.save(
        file, "GIF", save_all=True, append_images=other_frames, duration=durations, loop=0
    )
    return file.getvalue()


def _render_grids(
    episodes: Sequence[RecordedEpisode], step_indices: np.ndarray, column_count: int | None
) -> Iterator[Image.Image]:
    """Renders one grid per step index. An episode that has ended repeats its last frame."""
    frames_by_episode = [
        episode.render_frames(np.minimum(step_indices, episode.step_count)) for episode in episodes
    ]
    return (_create_grid(images, column_count) for images in zip(*frames_by_episode, strict=True))


def _create_palette(frames: Sequence[Image.Image]) -> Image.Image:
    """Selects the most frequent colors, so that only antialiased edges are approximated."""
    pixel_counts: collections.Counter = collections.Counter()
    for frame in frames:
        for pixel_count, color in frame.getcolors(math.prod(frame.size)) or ():
            pixel_counts[color] += pixel_count
    palette = Image.new("P", (1, 1))
    palette.putpalette(
        [channel for color, _ in pixel_counts.most_common(_PALETTE_SIZE) for channel in color]
    )
    return palette


def _create_grid(images: Sequence[np.ndarray], column_count: int | None) -> Image.Image:
    return Image.fromarray(tile_images(images, column_count, _GAP_PIXELS))
