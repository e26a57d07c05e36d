"""Records the states of a policy's episodes for rendering."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from paired.agents import rollout_loop
from paired.agents.rollout_loop import EnvironmentFunctions, LoopState, PolicyProtocol, Transition
from paired.core import key_labels
from paired.core.compilation import CompilationCache
from uedcore import nests, rng
from uedcore.domain import Builder, Domain, Game, HeldOut, Task, require_capability
from uedcore.nests import Nest
from uedcore.rng import Key

_CHUNK_LENGTH = 512  # Steps per compiled call. A game does not declare its maximum episode length.


def require_images(images: np.ndarray | None, owner: Domain | Task) -> np.ndarray:
    """Returns the result of `owner.draw`, or raises `MissingCapabilityError` if it is None."""
    return require_capability(images, owner, "draw", "Rendering")


class RecordedEpisode(NamedTuple):
    """An episode of an agent on a level, or of an adversary that generates a level."""

    name: str
    step_count: int
    solved: bool
    # Maps N step indices, each in [0, step_count], to uint8 [N, H, W, 3].
    render_frames: Callable[[np.ndarray], np.ndarray]

    def describe_outcome(self) -> str:
        length = f"{self.step_count:,} step{'s' * (self.step_count != 1)}"
        return f"solved in {length}" if self.solved else f"not solved after {length}"


class EpisodeRecorder:
    """Runs a policy for one episode at a time, and stores every state."""

    def __init__(self, policy: PolicyProtocol) -> None:
        self._policy, self._cache = policy, CompilationCache()

    def record_episode(self, entry: HeldOut, keys: Key) -> RecordedEpisode:
        """Records an episode on the level that `entry` samples from `keys` [1]."""
        levels, unpadded_level = entry.sample(keys), nests.take(entry.to_show(keys), 0)
        return self._record_task(
            entry.name,
            entry.game,
            levels,
            rng.fold(keys, key_labels.ROLLOUT),
            lambda states, count: entry.game.draw(nests.repeat(unpadded_level, count), states),
        )

    def record_generation(self, builder: Builder, keys: Key) -> RecordedEpisode:
        """Records the generation of one level, with `keys` [1]."""
        return self._record_task(
            "adversary", builder, (), keys, lambda states, _: builder.draw(states)
        )

    def _record_task(
        self,
        name: str,
        task: Game | Builder,
        levels: Nest,
        keys: Key,
        render_states: Callable[[Nest, int], np.ndarray | None],
    ) -> RecordedEpisode:
        loop_state = rollout_loop.initialize_loop(self._policy, _make_env(task, levels), keys)
        require_images(render_states(loop_state.state, 1), task)  # Fails before any compilation.
        run_chunk = self._cache.compile_function(functools.partial(self._continue_episode, task))
        chunks = [loop_state.state]
        while not loop_state.episode_accumulator.episode_count[0]:
            loop_state, chunk = run_chunk(levels, keys, loop_state)
            chunks.append(chunk)
        states = nests.concat(chunks)

        def render_frames(step_indices: np.ndarray) -> np.ndarray:
            images = render_states(nests.take(states, step_indices), len(step_indices))
            return require_images(images, task)

        solved = bool(loop_state.episode_accumulator.solved_count[0])
        return RecordedEpisode(name, int(loop_state.time), solved, render_frames)

    def _continue_episode(
        self, task: Game | Builder, levels: Nest, keys: Key, start: LoopState
    ) -> tuple[LoopState, Nest]:
        """Steps a batch of one until the episode ends, for at most `_CHUNK_LENGTH` steps.

        Returns:
            The final loop state, and states [_CHUNK_LENGTH, ...] that are zero after the last step.
        """

        def record_state(tensor_arrays: Nest, transition: Transition) -> Nest:
            index = transition.before.time - start.time
            return tf.nest.map_structure(
                lambda array, leaf: array.write(index, leaf[0]),
                tensor_arrays,
                transition.step.state,
            )

        def should_continue(loop_state: LoopState) -> tf.Tensor:
            is_running = loop_state.episode_accumulator.episode_count[0] == 0
            return is_running & (loop_state.time < start.time + _CHUNK_LENGTH)

        env = _make_env(task, levels)
        tensor_arrays = tf.nest.map_structure(
            lambda leaf: tf.TensorArray(leaf.dtype, _CHUNK_LENGTH), start.state
        )
        end, tensor_arrays = rollout_loop.run_loop(
            self._policy, env, keys, start, tensor_arrays, record_state, should_continue
        )
        return end, tf.nest.map_structure(lambda array: array.stack(), tensor_arrays)


def _make_env(task: Game | Builder, levels: Nest) -> EnvironmentFunctions:
    if isinstance(task, Builder):
        return EnvironmentFunctions.from_builder(task)
    return EnvironmentFunctions.from_game(task, levels)
