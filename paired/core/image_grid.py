"""Arranges images in a grid."""

import math
from collections.abc import Sequence

import numpy as np


def tile_images(
    images: Sequence[np.ndarray] | np.ndarray, column_count: int | None, gap: int
) -> np.ndarray:
    """Centers each image in a white cell of the maximum image height and width.

    Args:
        images: uint8 [H, W, 3] each, of any sizes.
        column_count: The number of cells per row. None selects an approximately square grid.
        gap: The number of pixels between cells.

    Returns:
        uint8 [H, W, 3].
    """
    column_count = min(column_count or math.ceil(math.sqrt(len(images))), len(images))
    cell_shape = np.max([image.shape[:2] for image in images], axis=0) + gap
    grid_shape = cell_shape * (math.ceil(len(images) / column_count), column_count) - gap
    grid = np.full((*grid_shape, 3), 255, np.uint8)
    for index, image in enumerate(images):
        height, width, _ = image.shape
        margin = (cell_shape - gap - (height, width)) // 2
        top, left = cell_shape * divmod(index, column_count) + margin
        grid[top : top + height, left : left + width] = image
    return grid
