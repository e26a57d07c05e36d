"""Checks a game's spatial memory on the first steps of a rollout."""

import itertools
from collections.abc import Sequence

import tensorflow as tf
from tf_agents.specs import tensor_spec

from paired.domain_checks import mismatches
from paired.domain_checks.method_checker import BATCH_SIZE, MethodChecker
from uedcore.domain import Game, Memory
from uedcore.nests import Nest


def check_memory(
    game: Game, steps: Sequence[tuple[Nest, tf.Tensor]], checker: MethodChecker
) -> None:
    """Checks the specs and the reset of `game.memory()`, unless it returns None.

    Args:
        game: The game under test.
        steps: The (observation, action) pairs of consecutive steps, from an episode's start.
        checker: Calls the methods and records violations.
    """
    log = checker.log
    if (memory := checker.call_on_host("game.memory", game.memory)) is None:
        return
    if not isinstance(memory, Memory):
        raise log.record_fatal(f"game.memory must return a Memory or None, not {memory!r}")
    with log.record_exceptions("memory.state_spec and recalled_spec need fully defined shapes"):
        specs = memory.state_spec, memory.recalled_spec
        zero_state, _ = tensor_spec.zero_spec_nest(specs, outer_dims=[BATCH_SIZE])
    recall = checker.wrap_method("memory.recall", memory.recall, dynamic_batch=True)
    is_first = tf.ones([BATCH_SIZE], tf.bool)
    first_observation, zero_action = steps[0][0], tf.zeros_like(steps[0][1])
    planes, state = recall(zero_state, first_observation, zero_action, is_first)
    checker.require_spec("memory.recall does not match recalled_spec", planes, memory.recalled_spec)
    checker.require_spec("memory.recall does not match state_spec", state, memory.state_spec)
    is_new = checker.wrap_method("memory.is_new", memory.is_new)(planes)
    checker.require_vector("memory.is_new", is_new, tf.bool)
    image = checker.call_on_host("game.features", game.features, first_observation).image
    if image is None or image.shape[1:3] != planes.shape[1:3]:
        log.record_violation("memory.recall's planes must have the H and W of game.features' image")

    for (_, action), (observation, _) in itertools.pairwise(steps):
        _, state = recall(state, observation, action, ~is_first)
    planes_after_reset, _ = recall(state, first_observation, steps[-1][1], is_first)
    if detail := mismatches.describe_difference(planes, planes_after_reset):
        log.record_violation("memory.recall does not reset where `is_first` is true", detail)
