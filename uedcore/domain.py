"""The domain protocol: the trainer's only interface to a domain.

Levels, states and observations are nests of tensors with a leading batch axis B, and `keys` is
int64 [B]. Methods from tensors to tensors are pure, have static shapes and compile under XLA.
Non-abstract methods are optional: one without a default returns None if it is not supported.
"""

import abc
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from uedcore.by_hand import BuilderSeat, Seat
from uedcore.errors import MissingCapabilityError
from uedcore.features import Features, compute_default_features
from uedcore.nests import Nest
from uedcore.rng import Key


class Step(NamedTuple):
    """The result of one action. Every field except `state` is [B]."""

    state: Nest
    reward: tf.Tensor  # float32
    terminated: tf.Tensor  # The episode reached a terminal state.
    truncated: tf.Tensor  # It reached the time limit. Never true together with `terminated`.
    solved: tf.Tensor  # It ended successfully on this step.


class ActionMask(NamedTuple):
    """Restricts a discrete action. An action of shape (D,) is D samples of one distribution."""

    allowed: tf.Tensor  # bool [B, N]: the valid actions, at least one in each row.
    draws: tf.Tensor | None = None  # int32 [B]: the number of leading samples used. None: all.


class Memory(abc.ABC):
    """A non-trainable component of a policy that accumulates its observations and actions.

    It never receives a level or a game state, so it adds no privileged information.
    """

    state_spec: Nest  # Without the batch axis. A policy starts from zeros.
    recalled_spec: tf.TensorSpec  # float32 [H, W, C]: additional planes for the `features` image.

    @abc.abstractmethod
    def recall(
        self, state: Nest, observation: Nest, previous_action: tf.Tensor, is_first: tf.Tensor
    ) -> tuple[tf.Tensor, Nest]:
        """Updates the memory by one step. Like `Task.features`, it must accept an unknown B.

        Args:
            state: The previous memory state, matching `state_spec`.
            observation: The current observation.
            previous_action: The action that preceded `observation`.
            is_first: bool [B]. The state must be reset where this is true.

        Returns:
            Image planes float32 [B, H, W, C], and the next state.
        """

    @abc.abstractmethod
    def is_new(self, recalled: tf.Tensor) -> tf.Tensor:
        """Returns bool [...] from planes [..., H, W, C]: whether this is a first visit."""


class Task(abc.ABC):
    """The observation and action interface of an agent: the base of `Game` and `Builder`."""

    observation_spec: Nest  # Of `tf.TensorSpec`s, without the batch axis.
    action_spec: tf.TensorSpec  # Bounded: int32 from 0, of shape () or (D,), or a float32 vector.

    def features(self, observation: Nest) -> Features:
        """Computes the network's input. It must accept an unknown B, which exports have."""
        return compute_default_features(observation, self.observation_spec)

    def action_mask(self, observation: Nest) -> ActionMask | None:
        """Returns the valid actions, or None if all are valid. It must accept an unknown B."""
        return None

    def memory(self) -> Memory | None:
        """Returns the memory that the setting `spatial_memory` adds to a policy."""
        return None


class Game(Task):
    """The solvers' environment dynamics. Equal games share their compiled functions."""

    # Whether `start` and `step` run on the host and keep state in Python. XLA is then not used.
    hosted: bool = False
    # Whether the time limit is terminal, so that values are not bootstrapped at truncation.
    time_limit_is_final: bool = False

    @abc.abstractmethod
    def start(self, levels: Nest, keys: Key) -> Nest:
        """Returns the initial state of an episode. It need not copy data from `levels`."""

    @abc.abstractmethod
    def observe(self, levels: Nest, state: Nest) -> Nest:
        """Returns the observation, matching `observation_spec`."""

    @abc.abstractmethod
    def step(self, levels: Nest, state: Nest, action: tf.Tensor, keys: Key) -> Step:
        """Applies one action. Every episode must be finite. The caller restarts episodes."""

    def restart(self, levels: Nest, state: Nest, keys: Key) -> Nest:
        """Returns the next episode's initial state. Only rows whose episode ended are used."""
        return self.start(levels, keys)

    def in_use(self) -> contextlib.AbstractContextManager:
        """Returns a context that encloses each rollout. A host-side game takes its lock here."""
        return contextlib.nullcontext()

    def fewest_actions(self, levels: Nest, state: Nest) -> tf.Tensor | None:
        """Returns float32 [B]: the shortest solution length from `state`; inf if unsolvable."""
        return None

    def draw(self, levels: Nest, state: Nest) -> np.ndarray | None:
        """Renders the states on the host, as uint8 RGB images [B, H, W, 3]."""
        return None


class Builder(Task):
    """The adversary's environment, which generates a level in `num_moves` steps."""

    num_moves: int

    @abc.abstractmethod
    def start(self, keys: Key) -> Nest:
        """Returns the initial state."""

    @abc.abstractmethod
    def observe(self, state: Nest) -> Nest:
        """Returns the adversary's observation, matching `observation_spec`."""

    @abc.abstractmethod
    def step(self, state: Nest, action: tf.Tensor, keys: Key) -> Nest:
        """Applies one action, and returns the next state."""

    @abc.abstractmethod
    def levels(self, state: Nest) -> Nest:
        """Returns the levels of a final state, with the structure of `Domain.sample_levels`."""

    def level_features(self, state: Nest) -> Features:
        """Describes the levels of a final state, as the input of a model of their returns."""
        return self.features(self.observe(state))

    def metrics(self, state: Nest) -> dict[str, tf.Tensor]:
        """Computes generation metrics from a final state, as float32 [B] by name."""
        return {}

    def draw(self, state: Nest) -> np.ndarray | None:
        """Renders incomplete levels on the host, as uint8 RGB images [B, H, W, 3]."""
        return None


class HeldOut(NamedTuple):
    """One entry of a suite. Entries with equal games and level shapes are batched together."""

    name: str
    game: Game  # Has the observation and action specs of `Domain.game`.
    sample: Callable[[Key], Nest]  # Keys [B] to B levels; called eagerly, once per evaluation.
    # If `sample` pads its levels: the same levels unpadded, for rendering with the same game state.
    unpadded: Callable[[Key], Nest] | None = None

    def to_show(self, keys: Key) -> Nest:
        """Samples the same levels as `sample`, without padding, for display."""
        return (self.unpadded or self.sample)(keys)


class Published(NamedTuple):
    """Published results on a suite."""

    solved_rates: dict[str, float]  # By method.
    source: str
    protocol: str  # How the source's training and evaluation differ from this trainer's.


class Baseline(Protocol):
    """A scripted policy."""

    def initial_state(self, keys: Key) -> Nest:
        """Returns the policy state at the start of an episode."""

    def act(self, observation: Nest, state: Nest, keys: Key) -> tuple[tf.Tensor, Nest]:
        """Returns the action and the next policy state."""


class Domain(abc.ABC):
    """A family of levels, with their dynamics, generation, metrics and serialization."""

    game: Game
    builder: Builder
    # The `metrics` that are compared between the adversary's levels and random levels.
    watched_metrics: tuple[str, ...] = ()
    default_suite: str = "tune"  # The default suite of `evaluate` and `report`.

    @abc.abstractmethod
    def sample_levels(self, keys: Key) -> Nest:
        """Samples B random levels."""

    @abc.abstractmethod
    def to_text(self, levels: Nest) -> list[str]:
        """Serializes each level, on the host, to the contents of a level file."""

    @abc.abstractmethod
    def suite(self, name: str) -> list[HeldOut]:
        """Returns the held-out suite `name`. Training evaluates on the suite "tune".

        Raises:
            UserError: `name` is unknown.
        """

    def load_suite(self, path: str | Path) -> list[HeldOut] | None:
        """Loads a suite from one level file, or from a directory of them."""
        return None

    def load_levels(self, path: str | Path) -> Nest | None:
        """Loads level files as one training batch, with the structure of `sample_levels`."""
        return None

    def edit(self, levels: Nest, keys: Key) -> Nest | None:
        """Applies one small random mutation to each level."""
        return None

    def best_return(self, levels: Nest) -> tf.Tensor | None:
        """Returns float32 [B]: an upper bound on any policy's return."""
        return None

    def stress_test(self) -> HeldOut:
        """Returns the level distribution that the worst-case search samples from."""
        return HeldOut("random levels", self.game, self.sample_levels)

    def baselines(self) -> dict[str, Baseline]:
        """Returns scripted policies by name, for comparison with a trained policy."""
        return {}

    def published(self, suite: str) -> Published | None:
        """Returns published results for `suite`, or for a worst case such as "worst 1%"."""
        return None

    def metric_titles(self) -> dict[str, str]:
        """Returns a chart title for each of the `metrics` that a report plots."""
        return {name: name for name in self.watched_metrics}

    def equal(self, first: Nest, second: Nest) -> tf.Tensor:
        """Compares two batches of levels row by row. Returns bool [B]."""
        matches = tf.nest.flatten(tf.nest.map_structure(tf.equal, first, second))
        row_matches = [tf.reduce_all(leaf, list(range(1, leaf.shape.rank))) for leaf in matches]
        return tf.reduce_all(row_matches, 0)

    def metrics(self, levels: Nest, solved: tf.Tensor) -> dict[str, tf.Tensor]:
        """Computes level metrics.

        Args:
            levels: B levels.
            solved: bool [B]: whether the protagonist solved each level.

        Returns:
            float32 [B] by name. NaN where a metric does not apply.
        """
        return {}

    def defines_success(self) -> bool:
        """Returns whether `Step.solved` is meaningful, even if no episode has been solved yet.

        If False, progress lines and tables show only returns until an episode is solved.
        """
        return (
            is_overridden(self, "solvable")
            or is_overridden(self, "solution_length")
            or is_overridden(self.game, "fewest_actions")
        )

    def solvable(self, levels: Nest) -> tf.Tensor | None:
        """Returns bool [B]: whether each level has a solution."""
        return None

    def solution_length(self, levels: Nest) -> tf.Tensor | None:
        """Returns float32 [B]: the shortest solution length; above any real one if unsolvable."""
        return None

    def draw(self, levels: Nest) -> np.ndarray | None:
        """Renders the levels on the host, as uint8 RGB images [B, H, W, 3]."""
        return None

    def player_seat(self, game: Game, levels: Nest, key: Key) -> Seat | None:
        """Creates an interactive session of `game` on a batch of one level."""
        return None

    def builder_seat(self, key: Key) -> BuilderSeat | None:
        """Creates an interactive session in which the user takes the adversary's actions."""
        return None


def require_capability[T](result: T | None, owner: Domain | Task, method: str, feature: str) -> T:
    """Returns `result` unless it is None.

    Args:
        result: The return value of an optional method.
        owner: The object that has the method.
        method: The method's name.
        feature: The setting or command that needs the method, for the error message.

    Raises:
        MissingCapabilityError: `result` is None.
    """
    if result is None:
        raise MissingCapabilityError(
            f"{feature} needs {type(owner).__name__}.{method}, which is not implemented."
        )
    return result


def is_overridden(owner: Domain | Task, name: str) -> bool:
    """Returns whether `owner` overrides the protocol's default of the method `name`.

    To test for an optional capability, call the method and compare the result with None instead.
    """
    base = next(base for base in (Domain, Game, Builder) if isinstance(owner, base))
    return getattr(getattr(owner, name), "__func__", None) is not getattr(base, name)
