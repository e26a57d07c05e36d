"""The images of levels that TensorBoard shows."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from paired.curricula.base import Curriculum
from paired.curricula.batches import LevelBatch
from paired.curricula.buffered import get_buffer_tag_prefix
from uedcore import nests
from uedcore.domain import Domain

_LEVEL_COUNT, _COLUMN_COUNT = 12, 4
_GENERATION_LEVEL_COUNT, _GENERATION_MOVE_COUNT = 2, 6


def render_level_images(
    domain: Domain, curriculum: Curriculum, batch: LevelBatch
) -> Iterator[tuple[str, np.ndarray | None, int]]:
    """Yields a tag, uint8 images [N, H, W, 3] (None if unsupported) and a column count."""
    yield "Levels/finished", domain.draw(nests.first(batch.unfiltered, _LEVEL_COUNT)), _COLUMN_COUNT
    for role, buffer in curriculum.level_buffers.items():
        if buffer.count_levels():
            images = domain.draw(buffer.get_top_levels(_LEVEL_COUNT).levels)
            yield f"{get_buffer_tag_prefix(role)}/best", images, _COLUMN_COUNT
    if batch.generated:
        last_move = domain.builder.num_moves - 1
        moves = np.unique(np.linspace(0, last_move, _GENERATION_MOVE_COUNT).round().astype(int))
        histories = nests.first(batch.generated.states, _GENERATION_LEVEL_COUNT)
        states = tf.nest.map_structure(lambda leaf: tf.gather(leaf, moves, axis=1), histories)
        images = domain.builder.draw(nests.reshape_leading(states, 2, [-1]))
        yield "Levels/being_built", images, len(moves)
