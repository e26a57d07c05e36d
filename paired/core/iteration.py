"""The iteration context, from which all of an iteration's random keys are derived."""

from collections.abc import Sequence
from typing import NamedTuple

from paired.core import key_labels
from uedcore import rng
from uedcore.rng import Key

type Label = int | str


class IterationContext(NamedTuple):
    """Identifies one iteration. No random state carries over to the next, so resuming is exact."""

    seed: int
    iteration: int  # The number of completed iterations.
    progress: float = 0.0  # The completed fraction of the learning-rate schedule.
    evaluating: bool = False  # If true, the iteration updates no agent and no curriculum.
    label_prefix: tuple[Label, ...] = ()

    def derive_context(self, *labels: Label) -> IterationContext:
        """Returns a context for the same iteration, with independent random streams."""
        return self._replace(label_prefix=self.label_prefix + labels)

    def make_key(self, *labels: Label) -> Key:
        """Returns the scalar key of the stream that `labels` select."""
        return rng.key(*self._get_key_path(labels))

    def sample_option[T](self, options: Sequence[T], *labels: Label) -> T:
        """Samples uniformly from `options`, on the host."""
        return options[rng.derive_seed(*self._get_key_path(labels)) % len(options)]

    def sample_bernoulli(self, probability: float, *labels: Label) -> bool:
        """Returns True with `probability`, sampled on the host."""
        return rng.derive_seed(*self._get_key_path(labels)) < probability * 2**63

    def _get_key_path(self, labels: tuple[Label, ...]) -> tuple[Label, ...]:
        stream = key_labels.EVALUATION_STREAM if self.evaluating else key_labels.TRAINING_STREAM
        return self.seed, self.iteration, stream, *self.label_prefix, *labels
