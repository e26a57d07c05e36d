"""The replay distribution of Prioritized Level Replay (Jiang et al., 2021a), over N slots."""

import tensorflow as tf

_LOG_ZERO = float("-inf")


def compute_ranks(scores: tf.Tensor) -> tf.Tensor:
    """Ranks `scores` [N] from 1, the highest, to N. Ties are ordered by index."""
    count = scores.shape[0]
    descending_order = tf.math.top_k(scores, count).indices
    return tf.scatter_nd(descending_order[:, None], tf.range(1, count + 1), [count])


def compute_log_replay_probabilities(
    ranks: tf.Tensor,
    staleness: tf.Tensor,
    filled: tf.Tensor,
    temperature: float,
    staleness_weight: float,
) -> tf.Tensor:
    """Computes log P, for P = (1 - staleness_weight) P_rank + staleness_weight P_staleness.

    Log space preserves the order of the least probable slots, which determines eviction, at any
    temperature.

    Args:
        ranks: int32 [N]. P_rank is proportional to rank^(-1 / temperature).
        staleness: int32 [N], the iterations since each slot's last rollout. P_staleness is
            proportional to it, or uniform if it is 0 for every filled slot.
        filled: bool [N], whether each slot contains a level.
        temperature: Positive. Lower values concentrate P_rank on the highest scores.
        staleness_weight: In [0, 1].

    Returns:
        float32 [N], which is -inf for empty slots.
    """
    rank_logits = -tf.math.log(tf.cast(ranks, tf.float32)) / temperature
    log_p_rank = tf.nn.log_softmax(tf.where(filled, rank_logits, _LOG_ZERO))
    staleness = tf.where(filled, tf.cast(staleness, tf.float32), 0.0)
    staleness = tf.where(tf.reduce_any(staleness > 0), staleness, tf.cast(filled, tf.float32))
    log_p_staleness = tf.math.log(staleness / tf.reduce_sum(staleness))
    terms = [
        log_p_rank + tf.math.log(1.0 - staleness_weight),
        log_p_staleness + tf.math.log(float(staleness_weight)),
    ]
    return tf.where(filled, tf.reduce_logsumexp(tf.stack(terms), axis=0), _LOG_ZERO)
