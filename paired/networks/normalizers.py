"""Running statistics that normalize a model's inputs and value targets."""

import tensorflow as tf

_MAX_Z_SCORE = 10.0


class RunningMoments(tf.Module):
    """The running mean and variance of each of N channels.

    The first `window_size` batches have equal weights. After that, the statistics are exponential
    moving averages with a step size of 1 / `window_size`.
    """

    def __init__(self, channel_count: int, window_size: float = float("inf")) -> None:
        super().__init__()
        self._window_size = window_size
        self.mean = tf.Variable(tf.zeros([channel_count]), trainable=False)
        self.variance = tf.Variable(tf.ones([channel_count]), trainable=False)
        self.batch_count = tf.Variable(0.0, trainable=False)

    @property
    def weights(self) -> list[tf.Variable]:
        return [self.mean, self.variance, self.batch_count]

    @property
    def stddev(self) -> tf.Tensor:
        return tf.sqrt(self.variance + 1e-8)

    def add_batch(self, batch: tf.Tensor) -> None:
        """Updates the statistics with `batch` [..., N]."""
        mean, variance = tf.nn.moments(tf.reshape(batch, [-1, self.mean.shape[0]]), axes=[0])
        weight = 1 / tf.minimum(self.batch_count.assign_add(1.0), self._window_size)
        delta = mean - self.mean
        self.variance.assign((1 - weight) * (self.variance + weight * delta**2) + weight * variance)
        self.mean.assign_add(weight * delta)

    def normalize_values(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the z-scores of `values` [..., N], clipped to limit the effect of outliers."""
        return tf.clip_by_value((values - self.mean) / self.stddev, -_MAX_Z_SCORE, _MAX_Z_SCORE)

    def denormalize_values(self, z_scores: tf.Tensor) -> tf.Tensor:
        """Converts `z_scores` [..., N] to the original units."""
        return self.mean + self.stddev * z_scores
