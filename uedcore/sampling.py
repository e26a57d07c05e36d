"""Rejection sampling of levels."""

from collections.abc import Callable

import tensorflow as tf

from uedcore import key_labels, nests, rng
from uedcore.nests import Nest
from uedcore.rng import Key

_MAX_ATTEMPTS = 1000


def resample_until(
    predicate: Callable[[Nest], tf.Tensor],
    sample_levels: Callable[[Key], Nest],
    levels: Nest,
    keys: Key,
) -> Nest:
    """Resamples each level that fails `predicate`, up to 1,000 times.

    Args:
        predicate: Maps B levels to bool [B].
        sample_levels: Maps keys [B] to B levels.
        levels: The B initial levels.
        keys: int64 [B].

    Returns:
        B levels. A row that fails every attempt contains its last sample.
    """

    def resample_rejected(
        keys: Key, levels: Nest, accepted: tf.Tensor
    ) -> tuple[Key, Nest, tf.Tensor]:
        keys = rng.fold(keys, key_labels.RESAMPLE)
        levels = nests.where(accepted, levels, sample_levels(keys))
        return keys, levels, predicate(levels)

    return tf.while_loop(
        lambda _, __, accepted: ~tf.reduce_all(accepted),
        resample_rejected,
        (keys, levels, predicate(levels)),
        maximum_iterations=_MAX_ATTEMPTS,
    )[1]
