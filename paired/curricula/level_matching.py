"""Detects duplicate levels, by a hash of their contents or by a domain's custom `equal`."""

import tensorflow as tf

from paired.core import key_labels
from uedcore import nests, rng
from uedcore.domain import Domain, is_overridden
from uedcore.nests import Nest


def compute_fingerprints(levels: Nest) -> tf.Tensor:
    """Computes an int64 [B] hash of the contents of B levels."""

    def flatten_to_integers(leaf: tf.Tensor) -> tf.Tensor:
        if leaf.dtype.is_floating:
            leaf = tf.bitcast(tf.cast(leaf, tf.float32), tf.int32)
        return tf.reshape(tf.cast(leaf, tf.int64), [nests.size(leaf), -1])

    words = tf.concat([flatten_to_integers(leaf) for leaf in tf.nest.flatten(levels)], axis=1)
    hashes = rng.fold(rng.split(rng.key(key_labels.FINGERPRINT), words.shape[1]), words)
    return tf.reduce_sum(tf.bitwise.right_shift(hashes, 17), axis=1)  # The shift avoids overflow.


def find_matching_slots(
    domain: Domain, levels: Nest, slot_levels: Nest, slot_fingerprints: tf.Tensor, filled: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Looks up B levels among N slots.

    Args:
        domain: If it overrides `equal`, that is called on every pair of a level and a slot.
        levels: The B levels to look up.
        slot_levels: N levels.
        slot_fingerprints: int64 [N].
        filled: bool [N]. Other slots match nothing.

    Returns:
        bool [B], whether each level matches a slot, and int32 [B], a valid slot index, which is
        that of the match where there is one.
    """
    same_hash = (compute_fingerprints(levels)[:, None] == slot_fingerprints) & filled
    if is_overridden(domain, "equal"):
        matches = _compare_all_pairs(domain, levels, slot_levels) & filled
        # An identical match has priority, so that a replayed level updates the slot it came from.
        index = _find_last_true(matches & same_hash)
        index = tf.where(index >= 0, index, _find_last_true(matches))
        return index >= 0, tf.maximum(index, 0)
    index = _find_last_true(same_hash)
    slot_index = tf.maximum(index, 0)
    return (index >= 0) & domain.equal(levels, nests.take(slot_levels, slot_index)), slot_index


def group_duplicates(
    domain: Domain,
    levels: Nest,
    fingerprints: tf.Tensor,
    contained: tf.Tensor,
    slot_index: tf.Tensor,
) -> tf.Tensor:
    """Partitions B levels into groups of duplicates.

    A custom `equal` may be a tolerance, and so not transitive. With one, levels that match the same
    slot form a group. Each other level joins a later level that it equals and that is the last of
    its group, or starts a group.

    Args:
        domain: Supplies `equal`.
        levels: The batch that is being inserted.
        fingerprints: int64 [B], of `levels`.
        contained: bool [B], from `find_matching_slots`.
        slot_index: int32 [B], from `find_matching_slots`.

    Returns:
        Integer group ids [B].
    """
    if not is_overridden(domain, "equal"):
        return fingerprints
    rows = tf.range(nests.size(contained))
    matches = _compare_all_pairs(domain, levels, levels) & (rows > rows[:, None])

    @tf.autograph.experimental.do_not_convert
    def assign_group(groups: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
        last_match = _find_last_true(matches[row] & ~contained & (groups == rows))
        return tf.where(rows == row, tf.maximum(last_match, row), groups)

    return tf.where(contained, -1 - slot_index, tf.foldr(assign_group, rows, initializer=rows))


def _compare_all_pairs(domain: Domain, first: Nest, second: Nest) -> tf.Tensor:
    """Computes `domain.equal` as bool [B, N], one row at a time so that memory is O(N)."""

    @tf.autograph.experimental.do_not_convert
    def compare_row(level: Nest) -> tf.Tensor:
        repeated = tf.nest.map_structure(
            lambda leaf, batch: tf.broadcast_to(leaf, batch.shape), level, second
        )
        return domain.equal(repeated, second)

    row_spec = tf.TensorSpec([nests.size(second)], tf.bool)
    return tf.map_fn(compare_row, first, fn_output_signature=row_spec, parallel_iterations=1)


def _find_last_true(mask: tf.Tensor) -> tf.Tensor:
    """Returns the int32 index of the last True along the last axis of `mask`, or -1."""
    return tf.reduce_max(tf.where(mask, tf.range(mask.shape[-1]), -1), axis=-1)
