"""A custom domain: catch a falling ball that wind gusts displace. See docs/custom_domains.md."""

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

import gin
import numpy as np
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from uedcore import level_files, nests, rng, text_files
from uedcore.domain import Builder, Domain, Game, HeldOut, Step
from uedcore.errors import UserError, unknown

# A level is int32 [FALL]: the ball's horizontal displacement, in columns, at each step.
FALL, WIDTH, MAX_GUST = 4, 7, 2
UNSET = MAX_GUST + 1
SUITES = {
    "tune": {"calm": [0, 0, 0, 0], "breeze": [1, 0, 1, 0], "late gust": [0, 0, 0, -2]},
    "test": {"gale": [-2, -2, -2, -2], "feint": [2, 1, -2, -2], "zigzag": [-2, 2, -2, 2]},
}


class State(NamedTuple):
    """Fields are int32 [B]."""

    row: tf.Tensor
    ball: tf.Tensor
    paddle: tf.Tensor


@dataclasses.dataclass(frozen=True)
class CatchGame(Game):
    forecast: bool
    observation_spec = {  # noqa: RUF012
        "board": tf.TensorSpec([FALL + 1, WIDTH, 2]),
        "wind": tf.TensorSpec([FALL]),
    }
    action_spec = BoundedTensorSpec([], tf.int32, 0, 2)  # Left, stay, right.

    def start(self, levels: tf.Tensor, keys: rng.Key) -> State:
        top = tf.zeros_like(levels[:, 0])
        return State(row=top, ball=rng.integers(keys, WIDTH), paddle=top + WIDTH // 2)

    def observe(self, levels: tf.Tensor, state: State) -> dict[str, tf.Tensor]:
        cells = tf.stack([state.row * WIDTH + state.ball, FALL * WIDTH + state.paddle], axis=1)
        board = tf.one_hot(cells, (FALL + 1) * WIDTH, axis=1)
        is_visible = (tf.range(FALL) >= state.row[:, None]) & self.forecast
        return {
            "board": tf.reshape(board, [-1, FALL + 1, WIDTH, 2]),
            "wind": tf.where(is_visible, tf.cast(levels, tf.float32), 0.0),
        }

    def step(self, levels: tf.Tensor, state: State, action: tf.Tensor, keys: rng.Key) -> Step:
        gust = tf.gather(levels, state.row, batch_dims=1)
        ball = tf.clip_by_value(state.ball + gust, 0, WIDTH - 1)
        paddle = tf.clip_by_value(state.paddle + action - 1, 0, WIDTH - 1)
        state = State(state.row + 1, ball, paddle)
        landed = state.row == FALL
        caught = landed & (ball == paddle)
        reward = tf.cast(caught, tf.float32)
        return Step(state, reward, landed, truncated=tf.zeros_like(landed), solved=caught)

    def draw(self, levels: tf.Tensor, state: State) -> np.ndarray:
        board = self.observe(levels, state)["board"].numpy()
        pixels = 240 - board @ [[20, 120, 200], [200, 100, 30]]  # An orange ball, a blue paddle.
        return pixels.astype(np.uint8).repeat(24, axis=1).repeat(24, axis=2)


@dataclasses.dataclass(frozen=True)
class WindMaker(Builder):
    """Selects one gust per step. The state is the incomplete level."""

    num_moves = FALL
    observation_spec = BoundedTensorSpec([FALL], tf.int32, -MAX_GUST, UNSET)
    action_spec = BoundedTensorSpec([], tf.int32, 0, 2 * MAX_GUST)

    def start(self, keys: rng.Key) -> tf.Tensor:
        return tf.fill([keys.shape[0], FALL], UNSET)

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        return state

    def step(self, state: tf.Tensor, action: tf.Tensor, keys: rng.Key) -> tf.Tensor:
        return tf.concat([state[:, 1:], action[:, None] - MAX_GUST], axis=1)

    def levels(self, state: tf.Tensor) -> tf.Tensor:
        return state


def read_levels(path: str | Path) -> dict[str, list[int]]:
    files = level_files.find_level_files(Path(path))
    return {name: read_gusts(file) for name, file in files.items()}


def read_gusts(file: Path) -> list[int]:
    """Reads one line of FALL integers, separated by spaces or saved from a spreadsheet."""
    text = text_files.read_text(file, max_bytes=10_000)
    fields = re.findall(r'[^\s,;"]+', text)
    allowed = [str(gust) for gust in range(-MAX_GUST, MAX_GUST + 1)]
    if len(fields) != FALL or not set(fields) <= set(allowed):
        raise UserError(f"{file}: expected {FALL} gusts from {allowed}, not {fields}.")
    return [int(field) for field in fields]


@gin.register
class Catch(Domain):
    watched_metrics = ("WindSpeed",)
    default_suite = "test"

    def __init__(self, env_name: str, forecast: bool = True) -> None:
        self.game, self.builder = CatchGame(forecast), WindMaker()

    def sample_levels(self, keys: rng.Key) -> tf.Tensor:
        return rng.integers(keys, 2 * MAX_GUST + 1, [FALL]) - MAX_GUST

    def to_text(self, levels: tf.Tensor) -> list[str]:
        return [" ".join(map(str, level)) + "\n" for level in levels.numpy()]

    def suite(self, name: str) -> list[HeldOut]:
        if name not in SUITES:
            raise unknown("suite", name, SUITES)
        return [self._make_entry(*item) for item in SUITES[name].items()]

    def load_suite(self, path: str | Path) -> list[HeldOut]:
        return [self._make_entry(*item) for item in read_levels(path).items()]

    def load_levels(self, path: str | Path) -> tf.Tensor:
        return tf.constant(list(read_levels(path).values()))

    def _make_entry(self, name: str, gusts: list[int]) -> HeldOut:
        level = tf.constant(gusts)
        return HeldOut(name, self.game, lambda keys: nests.repeat(level, keys.shape[0]))

    def edit(self, levels: tf.Tensor, keys: rng.Key) -> tf.Tensor:
        is_mutated = tf.range(FALL) == rng.integers(rng.fold(keys, "which"), FALL, [1])
        return tf.where(is_mutated, self.sample_levels(rng.fold(keys, "gust")), levels)

    def best_return(self, levels: tf.Tensor) -> tf.Tensor:
        return tf.ones(levels.shape[0])

    def metrics(self, levels: tf.Tensor, solved: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"WindSpeed": tf.reduce_mean(tf.abs(tf.cast(levels, tf.float32)), axis=1)}
