"""Every setting has an effect, and applies to the expected roles."""

import dataclasses
import functools

import gin
import numpy as np
import pytest
import tensorflow as tf

import multigrid
import paired
from paired.agents.ppo import PPOAgent
from paired.core.iteration import IterationContext
from paired.networks.model import Model
from paired.settings import names
from paired.settings.agent_settings import Role
from tests.helpers import trainers
from tests.helpers.paths import ROOT
from tests.helpers.slider import Slider
from tests.paired.settings.helpers import resolve_new_run
from uedcore import rng


def resolve_keywords(**overrides):
    return resolve_new_run(overrides)


def get_weight_shapes(**overrides):
    settings, domain = (
        resolve_keywords(**overrides).settings,
        multigrid.maze("MultiGrid-MiniAdversarial-v0"),
    )
    models = (
        Model(domain.game, settings.protagonist, 0),
        Model(domain.builder, settings.adversary, 0),
    )
    return [[tuple(weight.shape) for weight in model.weights] for model in models]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value", "new_shape"),
    [
        ("conv_filters", 11, (75, 11)),
        ("conv_kernel", 2, (2, 2, 3, 64)),
        ("conv_layers", 2, (64, 64)),
        ("direction_fc", 11, (4, 11)),
        ("actor_fc_layers", (11, 13), (13, 7)),
        ("value_fc_layers", (11, 13), (13, 1)),
        ("lstm_size", (11, 13), (13, 52)),
        ("core", "gru", (64, 192)),
        ("core", "none", (76, 32)),
        ("sees_previous_action", False, (69, 256)),
        ("share_torso", False, (64, 1)),
        ("adv_conv_filters", 11, (3, 3, 11, 11)),
        ("adv_conv_kernel", 2, (2, 2, 16, 16)),
        ("adv_timestep_fc", 11, (7, 11)),
        ("adv_actor_fc_layers", (11, 13), (13, 16)),
        ("adv_value_fc_layers", (11, 13), (13, 1)),
        ("adv_lstm_size", (11,), (11, 44)),
        ("adversary_env_rnn", True, (128, 512)),
    ],
)
def test_architecture_setting_changes_only_the_target_network(name, value, new_shape):
    before, after, role_index = (
        get_weight_shapes(),
        get_weight_shapes(**{name: value}),
        int(name.startswith("adv")),
    )
    assert new_shape in after[role_index]
    assert new_shape not in before[role_index]
    assert after[1 - role_index] == before[1 - role_index]


def test_separate_critic_uses_lstm_size():
    assert get_weight_shapes(share_torso=False, lstm_size=(11,))[0].count((11, 44)) == 2


@pytest.fixture(scope="module")
def run_update():
    """Returns a function from setting changes to the weights after an update on a fixed rollout."""
    base = {"domain": Slider, "debug": True, "num_epochs": 2, "learning_rate": 0.02}
    trainer = trainers.create_trainer(trainers.TINY, **base, num_parallel_envs=8)
    context = IterationContext(0, 0, evaluating=True)
    solver = trainer.populations[Role.PROTAGONIST][0]
    rollout, _ = solver.collect_rollout(trainer.driver.run_iteration(context).levels, context)

    @functools.cache
    def compute_weights(**changes):
        settings = dataclasses.replace(solver.settings, **changes)
        agent = PPOAgent(
            Model(Slider("").game, settings, rng.derive_seed(0, solver.role, 0)), settings
        )
        agent.train(rollout, key=rng.key(0), progress=tf.constant(0.25))
        return trainers.flatten_weights(agent.model)

    return compute_weights


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", 0.01),
        ("lr_schedule", "constant"),
        ("adam_epsilon", 0.1),
        ("max_gradient_norm", 1e-3),
        ("num_epochs", 3),
        ("num_minibatches", 2),
        ("discount_factor", 0.5),
        ("gae_lambda", 0.5),
        ("lambda_returns", False),
        ("ratio_clip", 0.001),
        ("value_clip", 0.001),
        ("value_loss_weight", 5.0),
        ("entropy_regularization", 1.0),
        ("activation", "tanh"),
        ("optimizer", "muon"),
    ],
)
def test_ppo_settings_change_the_update(run_update, name, value):
    assert np.abs(run_update(**{name: value}) - run_update()).max() > 1e-4


def test_novelty_bonus_changes_update_but_not_returns():
    def run_iteration(bonus):
        overrides = {"spatial_memory": True, "novelty_bonus": bonus, "core": "none", "debug": True}
        trainer = trainers.create_trainer(**overrides, domain_randomization=True)
        (statistics,) = trainer.driver.run_iteration(IterationContext(0, 0)).outcomes.values()
        return statistics, trainers.flatten_weights(trainer.members[0])

    (statistics, weights), (baseline_statistics, baseline_weights) = (
        run_iteration(0.1),
        run_iteration(0),
    )
    assert trainers.are_equal(statistics, baseline_statistics)
    assert not trainers.are_equal(weights, baseline_weights)


def test_missing_spatial_memory_is_rejected():
    with pytest.raises(paired.UserError, match="needs spatial_memory, which the antagonist lacks"):
        resolve_keywords(protagonist_spatial_memory=True, novelty_bonus=0.1)
    with pytest.raises(paired.UserError, match="spatial_memory for both solvers"):
        resolve_keywords(antagonist_spatial_memory=True, cloning_weight=0.1)
    with pytest.raises(paired.UserError, match=r"spatial_memory needs SliderGame\.memory"):
        trainers.create_trainer(domain=Slider, spatial_memory=True)


def test_prefixed_name_overrides_unprefixed_name():
    overrides = {
        "antagonist_learning_rate": 0.3,
        "learning_rate": 0.1,
        "entropy_regularization": 0.5,
    }
    settings = resolve_keywords(**overrides).settings
    by_role = [settings.get_agent_settings(role) for role in Role]
    assert [agent.learning_rate for agent in by_role] == [0.1, 0.3, 0.1]
    assert [agent.entropy_regularization for agent in by_role] == [0.5, 0.5, 5e-4]


def test_original_boolean_flags_are_converted():
    overrides = {"agent_regret_off": False, "use_tf_functions": False, "no_adversary_rnn": False}
    settings = resolve_keywords(**overrides, random_seed=None).settings
    assert settings.agents_learn_with_regret
    assert settings.debug
    assert settings.adversary.core == "lstm"


ORIGINAL_ARGUMENTS = """
    env_name random_seed actor_fc_layers value_fc_layers lstm_size conv_filters conv_kernel
    direction_fc entropy_regularization adversary_env_rnn adv_actor_fc_layers adv_value_fc_layers
    adv_lstm_size adv_conv_filters adv_conv_kernel adv_timestep_fc adv_entropy_regularization
    num_train_steps collect_episodes_per_iteration num_parallel_envs replay_buffer_capacity
    num_epochs learning_rate num_eval_episodes eval_interval train_checkpoint_interval
    policy_checkpoint_interval log_interval summary_interval summaries_flush_secs use_tf_functions
    debug_summaries summarize_grads_and_vars eval_metrics_callback debug agents_learn_with_regret
    agent_regret_off no_adversary_rnn non_negative_regret unconstrained_adversary
    domain_randomization percent_random_episodes protagonist_episode_length flexible_protagonist
    adversary_population_size protagonist_population_size antagonist_population_size
    combined_population block_budget_weight
"""


def test_original_arguments_are_accepted_or_name_a_replacement():
    rejected = set(ORIGINAL_ARGUMENTS.split()) - set(names.ACCEPTED_NAMES)
    assert rejected == {"collect_episodes_per_iteration", "replay_buffer_capacity"}
    for name in rejected:
        with pytest.raises(paired.UserError, match="rollout_length"):
            resolve_keywords(**{name: 30})


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            {"domain_randomization": True, "adv_conv_filters": 8},
            "DR has no adversary: adversary_conv_f",
        ),
        ({"unconstrained_adversary": True, "antagonist_population_size": 2}, "no antagonist"),
        ({"core": "none", "lstm_size": (8,)}, "core is 'none': lstm_size"),
        ({"unconstrained_adversary": True, "non_negative_regret": False}, "has no regret"),
        ({"regret_penalty": "per_step"}, "agents_learn_with_regret is off"),
    ],
)
def test_unused_setting_causes_warning(overrides, expected):
    (actual,) = resolve_keywords(**overrides).warnings
    assert expected in actual


def test_later_gin_files_and_params_take_precedence(tmp_path):
    first, second = tmp_path / "first.gin", tmp_path / "sécond file.gin"
    first.write_text("include 'mini.gin'\ntrain_eval.direction_fc = 1\ntrain_eval.num_epochs = 1")
    second.write_bytes(
        b"\xef\xbb\xbfN = 2\r\ntrain_adversarial_env.train_eval.num_epochs = %N\r\n"
        b"train_eval.embedding_size = 2\r\nmaze.view_size = 7\r\n"
    )
    overrides = paired.read_gin(first, second, params=["train_eval.direction_fc=3"])
    settings = resolve_keywords(**overrides).settings
    assert settings.env_name == "MultiGrid-MiniAdversarial-v0"
    assert (settings.protagonist.num_epochs, settings.protagonist.embedding_size) == (2, 3)
    assert settings.domain(settings.env_name).game.view_size == 7


def test_later_source_overrides_earlier_prefixed_name(tmp_path):
    config = tmp_path / "a.gin"
    config.write_text("train_eval.adv_num_epochs = 2\ntrain_eval.adv_conv_filters = 2")
    params = ["train_eval.num_epochs = 3", "train_eval.conv_filters = 3"]
    adversary = resolve_keywords(**paired.read_gin(config, params=params)).settings.adversary
    assert (adversary.num_epochs, adversary.conv_filters) == (3, 2)


def test_unreferenced_binding_causes_warning():
    gin.parse_config("maze.size = 9")
    assert resolve_keywords().warnings == []
    assert "No setting names multigrid.maze" in resolve_keywords(domain=Slider).warnings[0]


def test_train_eval_reads_global_gin_bindings(tmp_path):
    gin.parse_config("train_eval.num_epochs = 0")
    with pytest.raises(paired.UserError, match="num_epochs must be at least 1, not 0"):
        paired.train_eval(tmp_path)
    with pytest.raises(paired.UserError, match="not -1"):
        paired.train_eval(tmp_path, num_epochs=-1)


def test_docs_list_every_setting_with_its_default():
    page = (ROOT / "docs" / "settings.md").read_text()
    for name, field in (names.RUN_FIELDS | names.AGENT_FIELDS).items():
        default = "" if name in ("domain", "num_threads") else f"`{field.default!r}`"
        assert f"| `{name}` | {default}" in page


@pytest.mark.slow
def test_entropy_per_draw_and_entropy_gap_weight_wall_moves():
    def compute_loss(weight, gap):
        overrides = {"adv_entropy_regularization": 0, "adv_entropy_gap": gap, "core": "none"}
        trainer = trainers.create_trainer(**overrides, debug=True, entropy_per_draw=weight)
        (result,) = trainers.run_iterations(trainer, 1)
        return float(result.updates[trainer.members[-1]].steps.entropy_regularization_loss)

    assert compute_loss(0, None) == 0 > compute_loss(0.5, None)
    # The policy is uniform. Three of six moves have 2 samples; a single sample has no weight.
    assert compute_loss(0.5, 0.25) == pytest.approx(0.5 * 2 * 3 / 6 * np.exp(-1) / 4, rel=0.01)


def test_preset_bindings_do_not_persist():
    assert (
        resolve_keywords(**paired.read_gin("accel")).settings.domain.arguments["random_walls"] == 0
    )
    assert (
        resolve_keywords(**paired.read_gin("dr")).settings.domain.arguments["random_walls"] is None
    )


def test_domain_default_env_name_applies_unless_overridden():
    def get_env_name(env_name="Default"):
        return env_name

    for overrides, expected in (({}, "Default"), ({"env_name": "Other"}, "Other")):
        settings, _ = resolve_new_run({"domain": get_env_name} | overrides)
        assert settings.domain(settings.env_name) == settings.domain_name == expected
