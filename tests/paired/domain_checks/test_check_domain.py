"""`check_domain` accepts the built-in domains, and reports each violation of an invalid one."""

import dataclasses
import re

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

import multigrid
import paired
from examples.catch import Catch, CatchGame, WindMaker
from examples.windy_cartpole import windy_cartpole
from paired.domain_checks.violations import DomainError
from paired.domains import pendulum
from uedcore.domain import ActionMask, Features, HeldOut, Memory

DOMAIN = Catch("Catch")
GAME = DOMAIN.game


def create_domain(game=None, builder=None, **overrides):
    """Creates the Catch domain with attributes replaced. Replacement functions take no `self`."""

    def create_subclass(base, replacements):
        members = {
            k: staticmethod(v) if callable(v) else v for k, v in (replacements or {}).items()
        }
        return type(base.__name__, (base,), members)

    domain = create_subclass(Catch, overrides)("Catch")
    domain.game, domain.builder = (
        create_subclass(CatchGame, game)(True),
        create_subclass(WindMaker, builder)(),
    )
    return domain


def create_step_function(**replacements):
    def step(*arguments):
        valid_step = GAME.step(*arguments)
        return valid_step._replace(
            **{name: compute_field(valid_step) for name, compute_field in replacements.items()}
        )

    return step


def assert_violations(domain, *patterns, compiled=False):
    """Asserts one violation for each pattern, and no others. Returns the error message."""
    with pytest.raises(DomainError) as error:
        paired.check_domain(domain, max_steps=10, compiled=compiled)
    violations = error.value.problems
    assert [
        p for p in patterns if not any(re.search(p, violation) for violation in violations)
    ] == []
    assert len(violations) == len(patterns), str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    "factory",
    [
        lambda: DOMAIN,
        lambda: pendulum.pendulum("Pendulum"),
        lambda: multigrid.maze("MiniAdversarial"),
        lambda: windy_cartpole("WindyCartPole"),
    ],
    ids=["catch", "pendulum", "maze", "gymnasium"],
)
def test_built_in_domains_pass(factory):
    paired.check_domain(factory())


def test_domain_class_is_rejected():
    with pytest.raises(paired.UserError, match="Call it with an env_name first"):
        paired.check_domain(Catch)


def test_invalid_specs_are_reported():
    specs = {"observation_spec": tf.TensorSpec([None]), "action_spec": tf.TensorSpec([], tf.int32)}
    message = assert_violations(
        create_domain(specs, {"action_spec": BoundedTensorSpec([], tf.int32, 1, 5)}),
        "game.observation_spec is invalid: expected fully defined shapes",
        "game.action_spec is invalid: expected a .*BoundedTensorSpec",
        "builder.action_spec is invalid: expected bounds from 0",
    )
    assert message.startswith("Catch has 3 protocol violations:\n- game.observation_spec")
    assert "Skipped the remaining checks of the game." in message


def test_observation_spec_mismatches_are_reported():
    spec = {"board": tf.TensorSpec([5, 7, 2], tf.uint8), "wind": tf.TensorSpec([3])}
    narrow_spec = BoundedTensorSpec([4], tf.int32, -2, 2)
    assert_violations(
        create_domain({"observation_spec": spec}, {"observation_spec": narrow_spec}),
        r"`board` is float32 \[B, 5, 7, 2\], not uint8 .*`wind` is float32 \[B, 4\], not .* 3\]",
        "builder.observe exceeds observation_spec's bounds: the value contains 3, outside -2 to 2",
    )


def test_invalid_step_flags_and_rewards_are_reported():
    step = create_step_function(
        truncated=lambda step: step.terminated,
        solved=lambda step: step.state.row == 1,
        reward=lambda step: tf.where(step.state.row == 3, np.nan, 0.0),
    )
    assert_violations(
        create_domain({"step": step}, solvable=lambda levels: levels[:, 0]),
        "`terminated` and `truncated` together",
        "`solved` on a step that does not end",
        "game.step returns a value that is not finite: `reward` contains nan",
        r"solvable has the wrong dtype or shape: the value is int32 \[B\], not bool",
    )


def test_missing_time_limit_is_reported():
    def step(levels, state, action, keys):
        valid_step = GAME.step(levels, state, action, keys)  # Action 1 does not advance the row.
        row = tf.where(action == 1, state.row, valid_step.state.row)
        return valid_step._replace(
            state=valid_step.state._replace(row=row), terminated=row == 4, solved=row < 0
        )

    assert_violations(create_domain({"step": step}), "Some episodes had not ended after 10 steps")


def test_state_spec_changes_are_reported():
    step = create_step_function(
        reward=lambda step: step.reward[:, None], state=lambda step: step.state._asdict()
    )
    assert_violations(
        create_domain({"step": step}, {"step": lambda state, *_: state[:, 1:]}),
        r"`reward` is float32 \[B, 1\], not float32 \[B\]",
        "game.step's state does not match game.start's: the structure is",
        r"builder.step's state does not match builder.start's: the value is int32 \[B, 3\]",
    )


def test_impure_methods_are_reported():
    assert_violations(
        create_domain(
            {
                "step": create_step_function(
                    reward=lambda step: tf.random.uniform(step.reward.shape) / 9
                )
            },
            {"start": lambda keys: tf.fill([13, 4], 3)},
            edit=lambda levels, keys: tf.roll(levels, 1, axis=0),
        ),
        "game.step returns different results for the same arguments",
        "builder.start assumes a fixed batch size",
        "edit returns rows that depend on other rows",
    )


def test_compilation_failures_are_reported():
    def copy_on_host(levels):
        return tf.ensure_shape(tf.numpy_function(np.copy, [levels], tf.int32), levels.shape)

    def edit_with_dynamic_shape(levels, keys):
        return tf.boolean_mask(-levels, keys == keys)

    def branch_in_python(levels):
        return tf.ones_like(levels[:, 0], tf.float32) * (1 if tf.reduce_max(levels) < 9 else 2)

    def detect_eager_mode(levels):
        return tf.fill(levels.shape[:1], float(tf.executing_eagerly()))

    assert_violations(
        create_domain(
            None,
            {"levels": copy_on_host},
            edit=edit_with_dynamic_shape,
            best_return=branch_in_python,
            solution_length=detect_eager_mode,
        ),
        "builder.levels does not run under XLA: XLA has no PyFunc operation",
        r"edit must return static shapes: the value has shape \(None, 4\)",
        r"best_return cannot be traced .* at test_check_domain.py, line \d+",
        "solution_length returns different results eagerly and under XLA: .* 1.0, then 0.0",
        compiled=True,
    )


def test_invalid_features_and_masks_are_reported():
    def features(observation):
        board = observation["board"]
        return Features(image=board[..., 0], vector=tf.reshape(board, [board.shape[0], -1]))

    game = {
        "features": features,
        "action_mask": lambda observation: ActionMask(observation["wind"][:, :3] > 0),
    }
    builder = {
        "features": lambda observation: observation,
        "action_mask": lambda observation: ActionMask(observation > 0),
    }
    assert_violations(
        create_domain(game, builder),
        "game.features depends on B",
        r"game.features must return a float32 \[B, H, W, C\] image",
        "game.action_mask allows no action",
        "builder.features must return Features",
        r"builder.action_mask has an invalid `allowed`: .* bool \[B, 4\], not bool \[B, 5\]",
    )


def test_invalid_optional_methods_are_reported():
    class InvalidBaseline:
        def initial_state(self, keys):
            return ()

        def act(self, observation, state, keys):
            return keys, state

    assert_violations(
        create_domain(
            {"draw": lambda *_: np.zeros((2, 8, 8, 3)), "__hash__": None},
            {"levels": lambda state: tf.cast(state, tf.float32)},
            edit=lambda levels, keys: levels,
            best_return=lambda levels: tf.fill(levels.shape[:1], -1.0),
            watched_metrics=("Rain",),
            baselines=lambda: {"invalid": InvalidBaseline()},
            draw=lambda levels: 1 / 0,
            load_levels=lambda path: tf.zeros([13, 4], tf.int32),
        ),
        "The game must be hashable",
        "game.draw must return a uint8 .* the value is float64",
        "builder.levels does not match sample_levels",
        "edit changes no level",
        "best_return is not an upper bound",
        "watched_metrics has names that metrics lacks.*Rain",
        "The baseline 'invalid' does not match action_spec",
        "draw fails: ZeroDivisionError at test_check_domain.py",
        "load_levels does not restore",
    )


def test_invalid_suites_and_serialization_are_reported():
    @dataclasses.dataclass(frozen=True)
    class ExtraActionsGame(CatchGame):
        action_spec = BoundedTensorSpec([], tf.int32, 0, 4)

    suites = {
        "test": [
            HeldOut("duplicate", game, DOMAIN.sample_levels)
            for game in (GAME, ExtraActionsGame(True))
        ]
    }
    assert_violations(
        create_domain(suite=suites.__getitem__, to_text=lambda levels: "one text"),
        r"suite\('tune'\), which training evaluates, fails: KeyError",
        "unique names",
        "must have the specs of domain.game",
        "suite must raise a UserError",
        "to_text must return a list",
    )


def test_optional_methods_may_return_none():
    names = ["edit", "solvable", "solution_length", "best_return", "load_suite", "load_levels"]
    overrides = dict.fromkeys(names, lambda *_: None)
    paired.check_domain(create_domain({"memory": lambda: None}, **overrides), compiled=False)


def test_invalid_num_moves_is_reported():
    message = "^builder.num_moves must be an integer of at least 1, not 0.$"
    assert_violations(create_domain(builder={"num_moves": 0}), message)


def test_invalid_level_features_are_reported():
    domain = create_domain(builder={"level_features": lambda state: state})
    assert_violations(domain, "builder.level_features must return Features")


def test_non_tensor_levels_are_reported():
    domain = create_domain(sample_levels=lambda keys: np.zeros((len(keys), 4)))
    assert_violations(domain, "sample_levels must return tensors .* of type ndarray")


class NonResettingMemory(Memory):
    """Accumulates the observed boards, and never resets."""

    state_spec = recalled_spec = GAME.observation_spec["board"]

    def recall(self, state, observation, previous_action, is_first):
        return (state + observation["board"],) * 2

    def is_new(self, recalled):
        return tf.reduce_max(recalled, axis=[-3, -2, -1]) <= 1


class WrongShapeMemory(NonResettingMemory):
    def recall(self, state, observation, previous_action, is_first):
        planes, state = super().recall(state, observation, previous_action, is_first)
        return planes[:, :2], state


def test_invalid_memories_are_reported():
    assert_violations(
        create_domain({"memory": NonResettingMemory}), "does not reset where `is_first` is true"
    )
    assert_violations(
        create_domain({"memory": WrongShapeMemory}),
        r"recalled_spec: the value is float32 \[B, 2, 7, 2\]",
    )
    assert_violations(create_domain({"memory": dict}), "game.memory must return a Memory")


def test_catch_reads_editor_and_spreadsheet_level_files(tmp_path):
    (tmp_path / "a.txt").write_text("1 0 -2 0\n", "utf-16", newline="\r\n")
    (tmp_path / "b.csv").write_text("1;0;-2;0\n", "utf-8-sig")
    (tmp_path / "README.txt").write_text("Gusts.")
    assert DOMAIN.load_levels(tmp_path).numpy().tolist() == [[1, 0, -2, 0]] * 2
    (tmp_path / "c.txt").write_text("1 0 3 0")
    with pytest.raises(paired.UserError, match=r"c\.txt: expected 4 gusts"):
        DOMAIN.load_suite(tmp_path)
