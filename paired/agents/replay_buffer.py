"""An on-policy replay buffer."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tf_agents.replay_buffers.replay_buffer import ReplayBuffer

from paired.agents.rollout import Rollout


class RolloutBuffer(ReplayBuffer):
    """Stores one rollout from its collection until the update, without copying it."""

    def __init__(self, data_spec: Rollout) -> None:
        super().__init__(data_spec, capacity=1)
        self._storage = _UntrackedStorage()

    def pop_rollout(self) -> Rollout:
        """Returns the rollout and empties the buffer: on-policy data is valid for one update."""
        rollout = self._gather_all()
        self.clear()
        return rollout

    def _add_batch(self, items: Rollout) -> None:
        self._storage.rollout = items

    def _get_next(self, *_: Any) -> tuple[Rollout, tuple]:
        return self._gather_all(), ()

    def _gather_all(self) -> Rollout:
        if self._storage.rollout is None:
            raise ValueError("The replay buffer is empty. Call add_batch before reading from it.")
        return self._storage.rollout

    def _clear(self) -> None:
        self._storage.rollout = None

    def _num_frames(self) -> int:
        rollout = self._storage.rollout
        return 0 if rollout is None else rollout.bootstrap.shape.num_elements()

    def _single_deterministic_pass_dataset(
        self,
        sample_batch_size: int | None,
        num_steps: int | None,
        sequence_preprocess_fn: Callable | None,
        num_parallel_calls: int | None,
    ) -> tf.data.Dataset:
        if sample_batch_size or num_steps or sequence_preprocess_fn:
            raise ValueError(
                "RolloutBuffer yields only the entire rollout, and does not support "
                f"{sample_batch_size=}, {num_steps=}, {sequence_preprocess_fn=}. Set each to None."
            )
        return tf.data.Dataset.from_tensors(self._get_next())

    def _as_dataset(self, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        return self._single_deterministic_pass_dataset(*args, **kwargs).repeat()


class _UntrackedStorage:
    """Hides the rollout from `tf.Module`, which would wrap each of its tuples for tracking."""

    rollout: Rollout | None = None
