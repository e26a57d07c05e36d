"""Every preset loads with no unused setting, and trains."""

import math

import numpy as np
import pytest

import paired
from paired.settings import names, validation
from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import get_method_name, list_roles
from paired.settings.presets import SIZE_PRESETS, list_preset_names
from paired.settings.run_settings import Settings
from tests.helpers import trainers
from tests.helpers.paths import ROOT
from tests.paired.settings.helpers import resolve_new_run

# Reduces sizes only. The method and the network types remain those of the preset.
SMALL_OVERRIDES = {"num_parallel_envs": 4, "rollout_length": 4, "num_epochs": 1, "debug": True}
SMALL_OVERRIDES |= {"chunk_length": None, "num_minibatches": 1, "lstm_size": (8,)}
# These differ from another preset only in sizes, or in a builder that other tests train.
REDUNDANT_PRESETS = {"demo", "gpu", *(name for name in list_preset_names() if "goal_last" in name)}


def resolve_presets(*presets):
    return resolve_new_run(paired.read_gin(*presets))


def flatten_trainable_weights(member):
    """Returns the weights as one vector, without the running statistics."""
    return np.concatenate([weight.numpy().ravel() for weight in member.weights if weight.trainable])


@pytest.mark.slow
@pytest.mark.parametrize("preset", list_preset_names())
def test_preset_trains_every_role(preset):
    settings, warnings = resolve_presets(preset)
    assert warnings == []
    if preset in REDUNDANT_PRESETS:
        return
    size_params = ["maze.n_clutter = 3", "maze.size = 8", "maze.max_steps = 4"]
    for name in ("walls_per_move", "min_random_walls", "initial_walls", "random_walls"):
        if isinstance(count := settings.domain.arguments.get(name), int):
            size_params.append(f"maze.{name} = {min(count, 3)}")
    is_pendulum = preset.startswith("pendulum/")
    if is_pendulum:
        size_params = ["pendulum.max_steps = 4", "pendulum.hold_steps = 1"]
    overrides = paired.read_gin(preset, params=size_params) | SMALL_OVERRIDES
    if settings.buffer_size:  # Replays in every iteration after the first.
        overrides |= {
            "buffer_size": 8,
            "replay_probability": 1,
            "scout_levels": 8,
            "scout_length": 4,
        }
    trainer = trainers.create_trainer(overrides)
    initial_weights = [flatten_trainable_weights(member) for member in trainer.members]
    for result in trainers.run_iterations(trainer, 2 if settings.buffer_size else 1):
        for stats in result.updates.values():
            assert abs(stats.steps.kl) < 1e-6  # The update's policy equals the rollout's.
            if not is_pendulum:  # A normal distribution has no maximum.
                assert 0.9 < stats.steps.entropy / stats.steps.max_entropy <= 1.0001
    for member, initial in zip(trainer.members, initial_weights, strict=True):
        step = np.abs(
            flatten_trainable_weights(member) - initial
        ).max()  # For Adam, about the learning rate.
        relative_step = step / member.settings.learning_rate
        assert relative_step == 0 if member.settings.frozen else 0.4 < relative_step < 2.5


def test_control_preset_keeps_the_size_preset():
    assert paired.read_gin("mini", "controls/frozen")["num_train_steps"] == 500


@pytest.mark.parametrize("size", SIZE_PRESETS)
@pytest.mark.parametrize("method", sorted(set(list_preset_names()) - set(SIZE_PRESETS)))
def test_size_and_method_presets_combine_in_either_order(size, method):
    if size == "mini" and any(part in method for part in ("keys", "pendulum", "goal_last")):
        for order in ((size, method), (method, size)):
            with pytest.raises(paired.UserError, match=r"env_name is .* in preset mini, line"):
                resolve_presets(*order)
        return
    settings, warnings = resolve_presets(size, method)
    assert resolve_presets(method, size) == (settings, warnings) == (settings, [])
    assert (
        names.apply_overrides(settings, names.canonicalize_overrides(paired.read_gin(size)))
        == settings
    )
    unsized = resolve_presets(method).settings
    assert (get_method_name(settings), list_roles(settings)) == (
        get_method_name(unsized),
        list_roles(unsized),
    )
    domain = settings.domain(settings.env_name)
    for role in list_roles(settings):
        agent_settings = settings.get_agent_settings(role)
        length = (
            domain.builder.num_moves if role is Role.ADVERSARY else agent_settings.rollout_length
        )
        validation.check_batch_divisibility(
            role, agent_settings, settings.num_parallel_envs, length
        )


def test_size_macros_scale_a_method():
    def get_wall_counts(*presets):
        arguments = resolve_presets(*presets).settings.domain.arguments
        return [arguments[name] for name in ("n_clutter", "min_random_walls", "walls_per_move")]

    assert get_wall_counts("best") == [60, 5, 20]
    assert get_wall_counts("mini", "best") == [8, 1, 3]
    assert [resolve_presets(*size, "sfl").settings.buffer_size for size in ([], ["gpu"])] == [
        250,
        4000,
    ]


def test_user_binding_overrides_size_preset(tmp_path):
    path = tmp_path / "mine.gin"
    path.write_text("include 'mini.gin'\ninclude 'standard/dr.gin'\ntrain_eval.eval_interval = 3")
    settings = resolve_presets(path).settings
    assert (settings.num_train_steps, settings.eval_interval) == (500, 3)
    env_name = "MultiGrid-MiniGoalLastAdversarial-v0"
    params = [f"train_eval.env_name = {env_name!r}"]
    overrides = paired.read_gin("mini", "original/goal_last_regret", params=params)
    assert overrides["env_name"] == env_name


@pytest.mark.parametrize("method", ["paired", "accel", "best"])
def test_method_preset_keeps_the_domain_of_an_example(method):
    example = ROOT / "examples/catch.gin"
    settings = resolve_presets(example, method).settings
    assert settings == resolve_presets(method, example).settings
    assert (settings.env_name, settings.num_train_steps) == ("Catch", 100)


def test_paired_preset_equals_defaults():
    assert resolve_presets("paired").settings == Settings()


@pytest.mark.parametrize(
    ("name", "env", "steps", "role_count", "core", "dense", "filters", "entropy"),
    [
        ("adversarial_env_regret", "", 6e6, 3, "lstm", (32, 32), 256, 0.1),
        ("adversarial_env_regret_no_env_rnn", "", 1.5e6, 3, "none", (256, 128), 128, 0.1),
        ("goal_last_regret", "GoalLast", 6e6, 3, "lstm", (32, 32), 128, 0.1),
        ("goal_last_regret_no_rnn", "GoalLast", 1.5e6, 3, "none", (256, 128), 128, 0.1),
        ("unconstrained_adversary", "", 3e6, 2, "lstm", (32, 32), 128, 0),
        ("unconstrained_adversary_no_env_rnn", "", 1e6, 2, "none", (256, 128), 128, 0.1),
        ("goal_last_unconstrained", "GoalLast", 3e6, 2, "lstm", (32, 32), 128, 0),
        ("goal_last_unconstrained_no_rnn", "GoalLast", 1e6, 2, "none", (256, 128), 128, 0.1),
        ("domain_randomization", "", 1.5e6, 1, None, None, None, None),
        ("mini_adversarial_env_regret", "Mini", 9e5, 3, "lstm", (32, 32), 32, 0.1),
        ("mini_adversarial_env_regret_no_env_rnn", "Mini", 9e5, 3, "none", (128, 64), 64, 0.1),
        ("mini_unconstrained_adversary", "Mini", 6e5, 2, "lstm", (32, 32), 32, 0.05),
        ("mini_domain_randomization", "Mini", 3e5, 1, None, None, None, None),
    ],
)
def test_original_preset_matches_original_config(
    name, env, steps, role_count, core, dense, filters, entropy
):
    settings = resolve_presets(f"original/{name}").settings
    assert settings.env_name == f"MultiGrid-{env}Adversarial-v0"
    assert len(list_roles(settings)) == role_count
    assert settings.num_train_steps == math.ceil(steps / (25 * role_count))
    assert settings.eval_interval == math.ceil(500 / (25 * role_count))
    for role in list_roles(settings):
        agent_settings = settings.get_agent_settings(role)
        assert (
            agent_settings.learning_rate,
            agent_settings.num_epochs,
            agent_settings.discount_factor,
        ) == (1e-4, 25, 0.995)
    if Role.ADVERSARY in list_roles(settings):
        agent_settings = settings.adversary
        assert (
            agent_settings.core,
            agent_settings.actor_fc_layers,
            agent_settings.value_fc_layers,
        ) == (core, dense, dense)
        assert (agent_settings.conv_filters, agent_settings.entropy_regularization) == (
            filters,
            entropy,
        )
    if role_count == 3:
        assert settings.non_negative_regret == (env == "Mini")


@pytest.mark.slow
def test_original_networks_and_builder_train_compiled():
    overrides = paired.read_gin("original/mini_adversarial_env_regret") | SMALL_OVERRIDES
    trainer = trainers.create_trainer(
        overrides, debug=False, flexible_protagonist=True, num_epochs=2
    )
    (result,) = trainers.run_iterations(trainer, 1)
    assert set(result.updates) == set(trainer.members)
    assert all(0 < stats.steps.kl < 1e-2 for stats in result.updates.values())
