"""The loop that runs a policy, for training, level generation, evaluation and rendering."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import tensorflow as tf
from tf_agents.trajectories import PolicyStep, StepType, TimeStep
from tf_agents.utils import common

from paired.agents.episode_statistics import EpisodeAccumulator, EpisodeStatistics
from paired.core import key_labels
from uedcore import nests, rng
from uedcore.domain import Builder, Game, Step
from uedcore.nests import Nest
from uedcore.rng import Key


class PolicyProtocol(Protocol):
    """The subset of a policy's interface that the loop uses."""

    @property
    def action_spec(self) -> tf.TensorSpec: ...

    def initial_state(self, keys: Key) -> Nest: ...

    def action(self, time_step: TimeStep, policy_state: Nest) -> PolicyStep: ...


class EnvironmentFunctions(NamedTuple):
    """A batched environment: a `Game` bound to B levels, or a `Builder`."""

    start: Callable[[Key], Nest]
    observe: Callable[[Nest], Nest]
    step: Callable[[Nest, tf.Tensor, Key], Step]
    restart: Callable[[Nest, Key], Nest] | None  # None disables automatic resets.
    episode_length: int | None = None  # The step count at which the loop truncates an episode.

    @property
    def auto_resets(self) -> bool:
        return self.restart is not None

    @classmethod
    def from_game(
        cls, game: Game, levels: Nest, episode_length: int | None = None
    ) -> EnvironmentFunctions:
        return cls(
            functools.partial(game.start, levels),
            functools.partial(game.observe, levels),
            functools.partial(game.step, levels),
            functools.partial(game.restart, levels),
            episode_length,
        )

    @classmethod
    def from_builder(cls, builder: Builder) -> EnvironmentFunctions:
        """Creates an environment with zero rewards, and one episode of `num_moves` steps."""

        def apply_move(state: Nest, action: tf.Tensor, keys: Key) -> Step:
            all_false = tf.zeros(keys.shape, tf.bool)
            return Step(builder.step(state, action, keys), tf.zeros(keys.shape), *[all_false] * 3)

        return cls(builder.start, builder.observe, apply_move, None, builder.num_moves)

    def make_time_step(self, state: Nest, is_first: tf.Tensor) -> TimeStep:
        """Creates a policy's input. Its reward and discount are constants, which are not read."""
        step_type = tf.where(is_first, StepType.FIRST, StepType.MID)
        zeros = tf.zeros(is_first.shape)
        return TimeStep(step_type, zeros, zeros + 1, self.observe(state))


class LoopState(NamedTuple):
    """The loop variables. All fields but `time` are [B, ...]."""

    time: tf.Tensor  # int32 []: the number of steps since `initialize_loop`.
    state: Nest  # The environment's.
    policy_state: Nest
    episode_accumulator: EpisodeAccumulator

    @property
    def is_first(self) -> tf.Tensor:
        """bool [B]: whether the next step is the first of an episode."""
        return self.episode_accumulator.current_length == 0


class Transition(NamedTuple):
    """One step of the loop, as `record_transition` receives it."""

    before: LoopState
    time_step: TimeStep
    policy_step: PolicyStep
    step: Step  # Its state precedes any automatic reset.
    after: LoopState


def initialize_loop(policy: PolicyProtocol, env: EnvironmentFunctions, keys: Key) -> LoopState:
    """Starts one episode for each of `keys` [B]."""
    state = env.start(rng.fold(keys, key_labels.EPISODE_START))
    policy_state = policy.initial_state(rng.fold(keys, key_labels.POLICY))
    return LoopState(
        tf.constant(0), state, policy_state, EpisodeAccumulator.create_empty(keys.shape[0])
    )


def run_loop(
    policy: PolicyProtocol,
    env: EnvironmentFunctions,
    keys: Key,
    loop_state: LoopState,
    accumulator: Nest,
    record_transition: Callable[[Nest, Transition], Nest],
    should_continue: Callable[[LoopState], tf.Tensor],
) -> tuple[LoopState, Nest]:
    """Runs `policy` in `env`. An automatic reset keeps the level, and does not consume a step.

    Args:
        policy: Selects the actions, which the loop clips to `policy.action_spec`.
        env: The environment.
        keys: [B]. Each step's keys are derived from these and `loop_state.time`.
        loop_state: The result of `initialize_loop`, or of a previous call.
        accumulator: The initial value of the accumulator.
        record_transition: Maps the accumulator and a transition to the next accumulator.
        should_continue: The loop condition, which returns a scalar bool.

    Returns:
        The final loop state and the final accumulator.
    """

    def run_step(before: LoopState, accumulator: Nest) -> tuple[LoopState, Nest]:
        step_keys = rng.fold(keys, before.time)
        time_step = env.make_time_step(before.state, before.is_first)
        policy_step = policy.action(time_step, before.policy_state)
        action = common.clip_to_spec(policy_step.action, policy.action_spec)
        step = env.step(before.state, action, step_keys)
        if env.episode_length is not None:
            timed_out = before.episode_accumulator.current_length + 1 >= env.episode_length
            step = step._replace(truncated=step.truncated | (timed_out & ~step.terminated))
        state = step.state
        if env.restart:
            reset_state = env.restart(state, rng.fold(step_keys, key_labels.EPISODE_RESTART))
            state = nests.where(step.terminated | step.truncated, reset_state, state)
        after = LoopState(
            before.time + 1, state, policy_step.state, before.episode_accumulator.add_step(step)
        )
        transition = Transition(before, time_step, policy_step, step, after)
        return after, record_transition(accumulator, transition)

    return tf.while_loop(
        lambda loop_state, _: should_continue(loop_state), run_step, (loop_state, accumulator)
    )


def run_one_episode(
    policy: PolicyProtocol, env: EnvironmentFunctions, keys: Key
) -> tuple[Nest, EpisodeStatistics]:
    """Runs one episode for each of `keys` [B], in memory that is independent of its length.

    Returns:
        The environment's initial state, and the statistics of each row's first episode.
    """

    def record_first_episode(
        accumulator: EpisodeAccumulator, transition: Transition
    ) -> EpisodeAccumulator:
        is_complete = accumulator.episode_count > 0
        return nests.where(is_complete, accumulator, transition.after.episode_accumulator)

    def has_incomplete_row(loop_state: LoopState) -> tf.Tensor:
        return tf.reduce_any(loop_state.episode_accumulator.episode_count == 0)

    initial = initialize_loop(policy, env, keys)
    accumulator = initial.episode_accumulator
    _, accumulator = run_loop(
        policy, env, keys, initial, accumulator, record_first_episode, has_incomplete_row
    )
    return initial.state, accumulator.compute_statistics()
