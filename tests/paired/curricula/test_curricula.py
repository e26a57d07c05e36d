"""Generators, buffers and editors, combined by settings."""

import csv
import re
from pathlib import Path
from unittest import mock

import gin
import numpy as np
import pytest
import scipy.stats

import multigrid
import paired
from paired import cli
from paired.core.component_state import ComponentState
from paired.core.iteration import IterationContext
from paired.curricula.batches import Origin
from paired.curricula.scores import LevelScorer
from paired.runs.metrics_file import read_metrics
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers import trainers
from tests.helpers.paths import ROOT
from tests.helpers.slider import Slider

PROTAGONIST, ANTAGONIST, ADVERSARY = Role
BUFFERED = {"domain": Slider, "buffer_size": 16, "replay_probability": 0.5}
PLR = BUFFERED | {"domain_randomization": True}


def shift_levels(levels, keys):
    return levels + 0.01


def score_by_position(inputs):
    return inputs.levels


def get_origins(result):
    return [batch_result.batch.origin for batch_result in result.batch_results]


def get_level_buffer(trainer):
    return trainer.driver.curriculum.level_buffers[PROTAGONIST]


def get_buffered_levels(buffer):
    return set(buffer.get_top_levels().levels.numpy().tolist())


@pytest.mark.slow
@pytest.mark.parametrize("robust", [True, False])
def test_robust_plr_does_not_train_on_new_levels(robust):
    trainer = trainers.create_trainer(**PLR, train_on_new_levels=not robust)
    (solver,), origins = trainer.members, []
    buffer = get_level_buffer(trainer)
    for iteration in range(60):
        before, buffered_levels = trainers.flatten_weights(solver), get_buffered_levels(buffer)
        result = trainer.driver.run_iteration(IterationContext(0, iteration))
        (origin,) = get_origins(result)
        origins.append(origin)
        assert trainers.are_equal(before, trainers.flatten_weights(solver)) == (
            robust and origin is Origin.RANDOM
        )
        if origin is Origin.REPLAYED:
            assert len(buffered_levels) >= 8  # Half full.
            assert (
                set(result.levels.numpy().tolist())
                <= buffered_levels
                == get_buffered_levels(buffer)
            )
    assert 20 <= origins.count(Origin.REPLAYED) <= 40


def test_replay_episodes_all_use_the_scored_level():
    trainer = trainers.create_trainer(
        **PLR | {"replay_probability": 1}, rollout_length=32, debug=True
    )
    for iteration in range(2):
        trainer.driver.run_iteration(IterationContext(0, iteration))
    replay_buffer = trainer.members[0].replay_buffer
    with mock.patch.object(replay_buffer, "add_batch", wraps=replay_buffer.add_batch) as add_batch:
        result = trainer.driver.run_iteration(IterationContext(0, 2))
    assert get_origins(result) == [Origin.REPLAYED]
    steps = add_batch.call_args.args[0].trajectory
    assert np.all(np.sum(steps.is_last(), axis=1) >= 4)
    targets = np.sum(steps.observation, axis=-1)
    np.testing.assert_allclose(targets - result.levels[:, None], 0, atol=1e-5)


@pytest.mark.parametrize("parallel", [False, True])
def test_mutated_levels_are_counted_and_inserted_but_not_trained_on(parallel):
    components = {"level_editor": shift_levels, "buffer_score": score_by_position, "num_edits": 3}
    trainer = trainers.create_trainer(
        **PLR | components | {"replay_probability": 1}, parallel_replay=parallel
    )
    *_, result = results = trainers.run_iterations(trainer, 12)
    assert get_origins(result) == [Origin.REPLAYED, *[Origin.RANDOM] * parallel, Origin.MUTATED]
    np.testing.assert_allclose(
        result.batch_results[-1].batch.levels, result.levels + 0.03, atol=1e-5
    )
    assert result.step_counts.steps == {PROTAGONIST: (2 + parallel) * 4 * 8}
    assert trainer.members[0].agent.train_step_counter == 10  # Two iterations fill the buffer.
    batches = [batch_result.batch for result in results for batch_result in result.batch_results]
    generated = [batch.levels for batch in batches if batch.origin is Origin.RANDOM]
    assert max(get_buffered_levels(get_level_buffer(trainer))) > np.max(generated) + 0.05


def test_hard_rule_mutates_highest_scoring_parent():
    components = {
        "level_editor": shift_levels,
        "buffer_score": score_by_position,
        "num_edits": 1,
        "debug": True,
    }
    settings = PLR | components | {"replay_probability": 1, "buffer_temperature": 9}
    result = trainers.run_iterations(trainers.create_trainer(**settings, parent_rule="hard"), 3)[-1]
    assert np.ptp(result.levels) > 0
    np.testing.assert_allclose(result.batch_results[-1].batch.levels, np.max(result.levels) + 0.01)


def test_repaired_trains_adversary_on_new_levels_and_solvers_on_their_buffers():
    trainer = trainers.create_trainer(**BUFFERED, separate_buffers=True)
    buffers = trainer.driver.curriculum.level_buffers
    for iteration in range(30):
        buffered_levels = {role: get_buffered_levels(buffer) for role, buffer in buffers.items()}
        result = trainer.driver.run_iteration(IterationContext(0, iteration))
        learners = [agent.role for agent in result.updates]
        assert learners == ([ADVERSARY] if result.adversary_result else [PROTAGONIST, ANTAGONIST])
        for batch_result in [] if result.adversary_result else result.batch_results:
            (solver,) = batch_result.summaries
            assert set(batch_result.batch.levels.numpy().tolist()) <= buffered_levels[solver.role]
    assert get_buffered_levels(buffers[PROTAGONIST]) != get_buffered_levels(buffers[ANTAGONIST])
    assert all(member.agent.train_step_counter > 5 for member in trainer.members)


def test_sfl_retains_top_candidates_and_replays_half_of_each_batch():
    sfl_settings = {"scout_interval": 3, "scout_levels": 200, "scout_length": 10}
    trainer = trainers.create_trainer(**PLR, **sfl_settings, buffer_score=score_by_position)
    first, *later = trainers.run_iterations(trainer, 3)
    top_levels = get_buffered_levels(get_level_buffer(trainer))
    assert len(top_levels) == 16
    assert min(top_levels) > 0.7  # The top 8% of a uniform distribution on -1..1.
    assert first.step_counts.steps == {PROTAGONIST: 4 * 8 + 200 * 10}
    for result in later:
        assert [level in top_levels for level in result.levels.numpy().tolist()] == [1, 1, 0, 0]
        assert result.step_counts.steps == {PROTAGONIST: 4 * 8}
    trainer.driver.run_iteration(IterationContext(0, 3))
    assert not top_levels & get_buffered_levels(get_level_buffer(trainer))


def test_custom_score_rewards_adversary():
    trainer = trainers.create_trainer(
        domain=Slider, adversary_score=score_by_position, num_parallel_envs=32, learning_rate=0.01
    )
    assert list(trainer.populations) == [PROTAGONIST, ADVERSARY]
    results = trainers.run_iterations(trainer, 100)
    np.testing.assert_array_equal(results[0].adversary_reward, results[0].levels)
    assert abs(np.mean(results[0].levels)) < 0.3
    assert np.mean(results[-1].levels) > 0.7


def test_regret_buffer_score_requires_antagonist():
    trainer = trainers.create_trainer(**PLR, buffer_score="regret", debug=True, rollout_length=32)
    (result,) = trainers.run_iterations(trainer, 1)
    protagonist, antagonist = result.outcomes.values()
    expected = np.maximum(antagonist.best_return - protagonist.mean_return, 0)
    assert expected.any()
    np.testing.assert_array_equal(
        get_level_buffer(trainer).get_metadata(result.levels).score,
        expected,
    )


@pytest.mark.slow
@pytest.mark.parametrize("two_way", [False, True])
def test_cloning_adds_kl_to_opponent_every_interval(two_way):
    name = "cloning_weight" if two_way else "protagonist_cloning_weight"
    trainer = trainers.create_trainer(
        **{name: 100.0}, cloning_interval=2, debug=True, learning_rate=0.02
    )
    protagonist, antagonist, _ = trainer.members
    antagonist.agent.model.network.actor_head[-1].bias.assign([2.0, 0, -2, 0, 0, 0, 0])
    results = trainers.run_iterations(trainer, 9)
    protagonist_kl, antagonist_kl = (
        np.array([result.updates[solver].steps.cloning_loss for result in results]) / 100
        for solver in (protagonist, antagonist)
    )
    peaked, uniform = scipy.special.softmax([2, 0, -2]), [1 / 3] * 3
    assert protagonist_kl[0] == pytest.approx(scipy.stats.entropy(peaked, uniform), abs=0.01)
    assert antagonist_kl[0] == pytest.approx(
        two_way * scipy.stats.entropy(uniform, peaked), abs=0.01
    )
    assert not protagonist_kl[1::2].any()
    assert protagonist_kl[-1] < 0.8 * protagonist_kl[0]


def test_logged_scores_include_rank_correlation_with_exact_regret():
    settings = {"logged_scores": ("exact_regret", "max_mc"), "domain_randomization": True}
    trainer = trainers.create_trainer(
        **settings, num_parallel_envs=32, rollout_length=50, debug=True
    )
    (result,) = trainers.run_iterations(trainer, 1)
    domain = multigrid.maze(trainers.TINY["env_name"])
    scalars = trainer.metrics.compute_scalars(result)
    (outcome,) = result.outcomes.values()
    exact = domain.best_return(result.levels) - outcome.mean_return
    assert np.min(exact) >= -1e-6
    assert scalars["Scores/exact_regret"] == pytest.approx(np.mean(exact))
    assert scalars["Scores/exact_regret_rank_correlation"] == pytest.approx(1)
    scorer = LevelScorer("max_mc", domain, trainer.cache, ComponentState())
    estimate = scorer.compute_scores(result.batch_results[0], None)
    ranks = scipy.stats.rankdata([estimate, exact], axis=1)
    assert scalars["Scores/max_mc_rank_correlation"] == pytest.approx(np.corrcoef(ranks)[0, 1])


@pytest.mark.parametrize("fraction", [1.0, 0.5])
def test_level_files_supply_their_fraction_of_batches(tmp_path, fraction):
    (tmp_path / "a.txt").write_text(">..G")
    (tmp_path / "b.txt").write_text("v\n.\nG")
    trainer = trainers.create_trainer(level_files=tmp_path, level_files_share=fraction, debug=True)
    assert list(trainer.populations) == (
        [PROTAGONIST] if fraction == 1 else [PROTAGONIST, ANTAGONIST, ADVERSARY]
    )
    batches = [
        trainer.driver.curriculum.sample_batches(IterationContext(0, i))[0] for i in range(12)
    ]
    from_files = [batch.levels for batch in batches if batch.origin is Origin.FILES]
    assert len(from_files) == 12 if fraction == 1 else 2 < len(from_files) < 10
    lengths = multigrid.maze(trainers.TINY["env_name"]).solution_length
    assert set(np.ravel([lengths(levels) for levels in from_files])) == {2, 3}
    (tmp_path / "c.txt").write_text(">....G")
    with pytest.raises(paired.UserError, match=r"c\.txt does not fit .* maze\.size to 8"):
        trainers.create_trainer(level_files=tmp_path)


@pytest.mark.slow
def test_documented_components_train_resume_and_export(tmp_path):
    page = (ROOT / "docs" / "curricula.md").read_text()
    source = re.search(r"```python\n(# my_components\.py.*?)```", page, re.DOTALL)[1]
    assert len(source.splitlines()) < 20
    module = {"__name__": __name__}
    exec(source, module)
    globals().update({name: module[name] for name in ("compute_surprise", "transpose_levels")})
    config = tmp_path / "all.gin"
    config.write_text(
        "train_eval.buffer_size = 8\ntrain_eval.num_edits = 1\ntrain_eval.parallel_replay = True\n"
        "train_eval.buffer_score = @compute_surprise\n"
        "train_eval.level_editor = @transpose_levels\n"
    )
    settings = trainers.FEEDFORWARD | paired.read_gin(config)
    settings |= {"rollout_length": 50, "log_interval": 1, "lr_schedule": "constant"}
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    paired.train_eval(uninterrupted, **settings, num_train_steps=8, eval_interval=4)
    paired.train_eval(resumed, **settings, num_train_steps=4, eval_interval=4)
    gin.clear_config()
    paired.train_eval(resumed, num_train_steps=8, quiet=True)

    exported = []
    for run in (uninterrupted, resumed):
        cli.main(["export_buffer", str(run), f"--output={run / 'best'}", "--top=5"])
        exported.append({path.name: path.read_text() for path in (run / "best").iterdir()})
    assert exported[0] == exported[1]
    assert len(exported[0]) == 5 + 1
    rows = list(csv.DictReader(exported[0]["scores.csv"].splitlines()))
    last = read_metrics(RunDirectory(uninterrupted).metrics_path)[-1]
    assert float(rows[0]["score"]) == pytest.approx(last["Buffer/MaxScore"], abs=1e-6)
    assert multigrid.Level.from_text(exported[0][rows[0]["file"]]).cells.shape == (6, 6)
    assert {"Buffer/Fill", "Buffer/MeanAge", "Buffer/SolvablePathLength"} <= last.keys()
    replay_count = sum(
        "Levels_edited/SolvedRate" in row for row in read_metrics(uninterrupted / "metrics.jsonl")
    )
    assert 0 < replay_count < 8
    assert last["env_steps"] == (8 + 2 * replay_count) * 2 * 4 * 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_edits": 5}, "num_edits needs a level buffer"),
        ({"buffer_size": 7}, "at least twice num_parallel_envs: 8"),
        ({"buffer_size": 8, "scout_interval": 1}, "needs domain_randomization"),
        ({"buffer_size": 8, "scout_interval": 1, "num_edits": 1}, "conflicts with num_edits"),
        ({"buffer_size": 8, "parallel_replay": True, "parent_rule": "easy"}, "must be 'batch'"),
        ({"cloning_weight": 1, "unconstrained_adversary": True}, "has no antagonist"),
        ({"level_files": "x", "flexible_protagonist": True}, "level_files_share below 1"),
        ({"flexible_protagonist": True, "adversary_score": "max_mc"}, "both define"),
        ({"domain_randomization": True, "logged_scores": "regret"}, "Set with_antagonist"),
        ({"combined_population": True}, "at least 2"),
        ({"frozen": True, "percent_random_episodes": 1}, "nothing to train"),
        ({"buffer_score": "maxmc"}, "The nearest is 'max_mc'"),
    ],
)
def test_conflicting_settings_are_rejected(settings, message):
    with pytest.raises(paired.UserError, match=message):
        trainers.create_trainer(**settings)


def test_replay_starts_when_buffer_cannot_reach_min_fill(tmp_path):
    (tmp_path / "only.txt").write_text(">..G")
    trainer = trainers.create_trainer(
        level_files=tmp_path, buffer_size=8, buffer_score="regret", replay_probability=1, debug=True
    )
    results = trainers.run_iterations(trainer, 3)
    assert [bool(result.updates) for result in results] == [False, False, True]


def test_single_solver_batch_has_no_regret():
    trainer = trainers.create_trainer(
        **BUFFERED | {"replay_probability": 1}, separate_buffers=True, debug=True
    )
    new, *_, replayed = (result.batch_results[0] for result in trainers.run_iterations(trainer, 5))
    scorer = LevelScorer("regret", Slider(""), trainer.cache, ComponentState())
    assert replayed.regret_estimate is None
    assert np.all(np.isfinite(scorer.compute_scores(new, None)))
    assert not np.any(np.isfinite(scorer.compute_scores(replayed, None)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_edits": 1}, r"num_edits.*\bedit\b"),
        ({"buffer_score": "exact_regret"}, "best_return"),
        ({"path_length_weight": 1}, "solution_length"),
        ({"iteration_callback": lambda result: None}, "must take two arguments"),
    ],
)
def test_unsupported_settings_are_rejected_before_any_write(tmp_path, settings, message):
    with pytest.raises(paired.UserError, match=message):
        paired.train_eval(tmp_path, **trainers.FEEDFORWARD | BUFFERED | settings, debug=True)
    assert not list(tmp_path.iterdir())


def test_modified_level_files_are_rejected_on_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(">..G")
    paired.train_eval("run", **trainers.FEEDFORWARD, level_files="a.txt", num_train_steps=0)
    Path("a.txt").write_text(">.G")
    monkeypatch.chdir("run")
    with pytest.raises(paired.UserError, match=r"a\.txt has changed"):
        paired.train_eval(".", debug=True)
