import numpy as np
import pytest
import tensorflow as tf

import multigrid
from paired.core.compilation import CompilationCache
from paired.core.device import DeviceConfig
from paired.core.iteration import IterationContext
from paired.curricula import priorities
from paired.curricula.level_buffer import LevelBuffer, LevelMetadata
from tests.helpers.slider import Slider
from uedcore import nests, rng

UNKNOWN = -np.inf


def create_buffer(
    size=8, temperature=1.0, staleness_weight=0.0, eager=True, domain=Slider, **options
):
    """Creates a buffer whose levels are scalars."""
    cache = CompilationCache(DeviceConfig(eager=eager))
    return LevelBuffer(domain(""), size, temperature, staleness_weight, cache, **options)


class TolerantSlider(Slider):
    def equal(self, first, second):
        return tf.abs(first - second) < 1


def insert_levels(buffer, levels, scores, iteration=0, returns=None):
    metadata = LevelMetadata(*np.float32([scores, returns or [0] * len(scores)]))
    buffer.insert_levels(
        tf.constant(levels, tf.float32),
        LevelMetadata(*map(tf.constant, metadata)),
        IterationContext(0, iteration),
    )


def get_scores_by_level(buffer):
    state = buffer.get_top_levels()
    return dict(
        zip(state.levels.numpy().tolist(), state.metadata.score.numpy().tolist(), strict=True)
    )


def compute_expected_probabilities(scores, staleness, temperature, staleness_weight):
    by_rank = (1.0 + np.argsort(np.argsort(-np.array(scores)))) ** (-1 / temperature)
    by_staleness = (
        np.array(staleness) / np.sum(staleness) if np.any(staleness) else 1 / len(staleness)
    )
    return (1 - staleness_weight) * by_rank / by_rank.sum() + staleness_weight * by_staleness


def test_probabilities_match_worked_numbers():
    ranks = priorities.compute_ranks(tf.constant([0.1, UNKNOWN, 0.9, -0.5]))
    filled = np.bool_([1, 0, 1, 1])
    assert ranks.numpy().tolist() == [2, 4, 1, 3]
    log_p = priorities.compute_log_replay_probabilities(
        ranks, tf.constant([1, 9, 0, 3]), filled, 1.0, 0.5
    )
    # By rank 3/11, 6/11 and 2/11; by staleness 1/4, 0 and 3/4.
    np.testing.assert_allclose(np.exp(log_p), np.array([23, 0, 24, 41]) / 88, rtol=1e-5)


@pytest.mark.parametrize(
    ("temperature", "staleness_weight", "iteration"),
    [(0.1, 0.0, 5), (0.3, 0.3, 5), (1.0, 0.0, 5), (3.0, 0.5, 5), (1.0, 1.0, 9), (0.001, 0.3, 5)],
)
def test_sampling_frequencies_match_the_closed_form(temperature, staleness_weight, iteration):
    buffer, scores = (
        create_buffer(8, temperature, staleness_weight, eager=False),
        [0.3, -1, 2, 0.5, 0],
    )
    for level, score in enumerate(scores):
        insert_levels(buffer, [level], [score], iteration=level)
    samples = (
        buffer.sample_levels(40_000, rng.key(0), IterationContext(0, iteration)).numpy().astype(int)
    )
    expected = compute_expected_probabilities(
        scores, iteration - np.arange(5), temperature, staleness_weight
    )
    np.testing.assert_allclose(np.bincount(samples, minlength=5) / 40_000, expected, atol=0.008)


def test_sampling_is_uniform_if_configured_or_no_level_is_stale():
    buffer = create_buffer(staleness_weight=1.0)
    insert_levels(buffer, [1, 2], [5, 0])
    samples = buffer.sample_levels(4000, rng.key(0), IterationContext(0, 0))
    assert np.mean(samples == 1) == pytest.approx(0.5, abs=0.03)
    insert_levels(buffer, [2], [0], iteration=3)
    assert np.all(buffer.sample_levels(100, rng.key(0), IterationContext(0, 3)) == 1)
    buffer = create_buffer(temperature=0.1, uniform=True)
    insert_levels(buffer, [1, 2], [5, 0])
    uniform = buffer.sample_levels(4000, rng.key(0), IterationContext(0, 3))
    assert np.mean(uniform == 1) == pytest.approx(0.5, abs=0.03)


def test_duplicates_store_last_score_and_maximum_return():
    buffer = create_buffer()
    insert_levels(buffer, [7, 7, 3, 7], [1, 9, 4, 2], returns=[0.25, 0.75, 0, 0.5])
    assert get_scores_by_level(buffer) == {3: 4, 7: 2}
    insert_levels(buffer, [7, 7], [8, -5], iteration=1, returns=[0.5, 0.25])
    assert get_scores_by_level(buffer) == {3: 4, 7: -5}
    metadata = buffer.get_metadata(tf.constant([7.0, 0.0]))
    assert metadata.best_return.numpy().tolist() == [0.75, UNKNOWN]  # The maximum, not the latest.


def test_unknown_score_neither_inserts_nor_overwrites():
    buffer = create_buffer()
    insert_levels(buffer, [1, 2], [3, UNKNOWN])
    insert_levels(buffer, [1], [UNKNOWN])
    assert get_scores_by_level(buffer) == {1: 3}


def test_least_probable_slot_is_evicted_only_by_higher_score():
    buffer = create_buffer(size=4, staleness_weight=0.9)
    insert_levels(buffer, [1, 2], [1, 2], iteration=0)
    insert_levels(buffer, [3], [3], iteration=0)
    insert_levels(buffer, [4], [4], iteration=9)  # Highest score but no staleness: least probable.
    insert_levels(buffer, [5], [3.5], iteration=9)
    assert get_scores_by_level(buffer).keys() == {1, 2, 3, 4}
    insert_levels(buffer, [6], [5], iteration=9)
    assert get_scores_by_level(buffer).keys() == {1, 2, 3, 6}


@pytest.mark.parametrize("staleness_weight", [0.0, 0.3])
def test_random_insertions_match_reference_implementation(staleness_weight):
    generator, buffer = (
        np.random.default_rng(0),
        create_buffer(12, 0.5, staleness_weight, eager=False),
    )
    contained = {}  # Level: (score, iteration of the last update).
    for iteration in range(1, 80):
        levels, scores = (
            generator.integers(40, size=5).tolist(),
            generator.normal(size=5).astype("f"),
        )
        insert_levels(buffer, levels, scores, iteration)

        latest = dict(zip(levels, scores.tolist(), strict=True))
        eviction_order = [None] * (12 - len(contained))
        if contained:
            old_scores, updated_at = np.transpose(list(contained.values()))
            probabilities = compute_expected_probabilities(
                old_scores, iteration - updated_at, 0.5, staleness_weight
            )
            eviction_order += [
                list(contained)[i]
                for i in np.argsort(probabilities)
                if list(contained)[i] not in latest
            ]
        new_levels = sorted(latest.keys() - contained.keys(), key=lambda level: -latest[level])
        contained |= {level: (latest[level], iteration) for level in latest if level in contained}
        for level, evicted in zip(new_levels, eviction_order, strict=False):
            if evicted is None or latest[level] > contained[evicted][0]:
                contained.pop(evicted, None)
                contained[level] = (latest[level], iteration)
        assert get_scores_by_level(buffer) == {
            level: score for level, (score, _) in contained.items()
        }


def test_zero_staleness_weight_retains_top_scores():
    buffer, scores = create_buffer(10, temperature=0.01), np.random.default_rng(0).permutation(60)
    for batch in np.split(scores, 12):
        insert_levels(buffer, batch, batch)
    assert list(get_scores_by_level(buffer)) == list(range(59, 49, -1))
    buffer.clear_levels()
    assert buffer.count_levels() == 0


def test_mazes_differing_in_one_cell_or_direction_are_distinct():
    domain = multigrid.maze("MultiGrid-MiniAdversarial-v0")
    texts = [">...\n....\n....\n...G", "v...\n....\n....\n...G", ">...\n.#..\n....\n...G"]
    levels = nests.concat([nests.repeat(multigrid.Level.from_text(text), 2) for text in texts])
    buffer = LevelBuffer(domain, 12, 1.0, 0.0, CompilationCache())
    buffer.insert_levels(levels, LevelMetadata(-tf.range(6.0), tf.zeros(6)), IterationContext(0, 0))
    assert np.all(domain.equal(buffer.get_top_levels().levels, nests.take(levels, [0, 2, 4])))


@pytest.mark.parametrize("eager", [True, False])
def test_custom_equal_determines_duplicates_and_lookup(eager):
    buffer = create_buffer(eager=eager, domain=TolerantSlider)
    insert_levels(
        buffer, [0.25, 5, 0.5], [1, 2, 3], returns=[0.75, 0, 0.25]
    )  # Empty slots contain 0.
    assert get_scores_by_level(buffer) == {0.5: 3, 5: 2}
    insert_levels(buffer, [5.5, 9, 0], [7, 4, 1], returns=[0.5, 0, 0])
    assert get_scores_by_level(buffer) == {0.5: 1, 5: 7, 9: 4}
    metadata = buffer.get_metadata(tf.constant([1.25, 4.5, 2.0]))
    assert metadata.score.numpy().tolist() == [1, 7, UNKNOWN]
    assert metadata.best_return.numpy().tolist() == [0.75, 0.5, UNKNOWN]


@pytest.mark.parametrize("eager", [True, False])
def test_non_transitive_equal_drops_no_distinct_level(eager):
    buffer = create_buffer(eager=eager, domain=TolerantSlider)
    insert_levels(buffer, [2, 2.75, 3.5], [1, 2, 3])
    assert get_scores_by_level(buffer) == {2: 1, 3.5: 3}
    # The first two match one slot but not each other. The third matches only the second.
    insert_levels(buffer, [2.25, 1.25, 0.5], [4, 5, 6], returns=[0.5, 0.25, 0])
    assert get_scores_by_level(buffer) == {0.5: 6, 2: 5, 3.5: 3}
    assert buffer.get_metadata(tf.constant([2.0])).best_return.numpy().tolist() == [0.5]


def test_restored_duplicates_update_separate_slots():
    source, buffer = create_buffer(), create_buffer(domain=TolerantSlider)
    insert_levels(source, [2, 2.5], [1, 2])
    for variable, value in zip(buffer.variables, source.variables, strict=True):
        variable.assign(value)
    insert_levels(buffer, [2, 2.5], [3, 4])
    assert get_scores_by_level(buffer) == {2: 3, 2.5: 4}


def test_custom_equal_compares_structured_levels():
    domain = multigrid.maze("MultiGrid-MiniAdversarial-v0")
    exact_equal = domain.equal
    domain.equal = lambda a, b: exact_equal(a._replace(direction=b.direction), b)
    texts = [">...\n....\n....\n...G", ">...\n.#..\n....\n...G", "v...\n....\n....\n...G"]
    levels = nests.concat([nests.repeat(multigrid.Level.from_text(text), 1) for text in texts])
    buffer = LevelBuffer(domain, 6, 1.0, 0.0, CompilationCache())
    buffer.insert_levels(levels, LevelMetadata(tf.range(3.0), tf.zeros(3)), IterationContext(0, 0))
    assert buffer.count_levels() == 2
    assert buffer.get_metadata(levels).score.numpy().tolist() == [2, 1, 2]
