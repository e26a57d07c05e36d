"""Pixel positions in a tiled grid."""

import numpy as np
import pytest

from paired.core.image_grid import tile_images


def create_image(height, width, value):
    return np.full((height, width, 3), value, np.uint8)


def test_images_are_centered_in_row_major_cells():
    images = [create_image(3, 1, 1), create_image(1, 3, 2), create_image(2, 2, 3)]
    grid = tile_images(images, column_count=2, gap=1)
    _ = 255
    expected = [
        [_, 1, _, _, _, _, _],
        [_, 1, _, _, 2, 2, 2],
        [_, 1, _, _, _, _, _],
        [_, _, _, _, _, _, _],
        [3, 3, _, _, _, _, _],
        [3, 3, _, _, _, _, _],
        [_, _, _, _, _, _, _],
    ]
    assert grid.dtype == np.uint8
    np.testing.assert_array_equal(grid, np.stack([expected] * 3, axis=-1))


@pytest.mark.parametrize(
    ("image_count", "column_count", "expected_size"),
    [(1, None, (2, 4)), (4, None, (5, 9)), (5, None, (5, 14)), (2, 8, (2, 9)), (3, 1, (8, 4))],
)
def test_grid_size(image_count, column_count, expected_size):
    images = np.zeros((image_count, 2, 4, 3), np.uint8)
    assert tile_images(images, column_count, gap=1).shape == (*expected_size, 3)
