"""Checks a game by running episodes."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from paired.domain_checks import memory_checks, mismatches
from paired.domain_checks.method_checker import BATCH_SIZE, MethodChecker, derive_keys
from paired.domain_checks.probe_policy import ProbePolicy
from uedcore import nests
from uedcore.domain import Domain, Game, Step, is_overridden
from uedcore.nests import Nest

_STEP_DTYPES = {"reward": tf.float32} | dict.fromkeys(
    ["terminated", "truncated", "solved"], tf.bool
)
_MEMORY_CHECK_STEPS = 8


class EpisodeResults(NamedTuple):
    """Results over the completed episodes on each level. Fields are [B]."""

    best_return: np.ndarray
    solved: np.ndarray


def check_game(
    domain: Domain, levels: Nest, checker: MethodChecker, max_steps: int
) -> EpisodeResults:
    """Steps the game with automatic restarts, until an episode has ended on every level."""
    policy = ProbePolicy(domain, "game", Game, checker)
    with domain.game.in_use():
        return _run_episodes(domain, levels, policy, checker, max_steps)


def _run_episodes(
    domain: Domain, levels: Nest, policy: ProbePolicy, checker: MethodChecker, max_steps: int
) -> EpisodeResults:
    game, log = domain.game, checker.log
    start = checker.wrap_method("game.start", game.start, host_side=game.hosted)
    has_custom_restart = is_overridden(game, "restart")
    restart = checker.wrap_method("game.restart", game.restart, host_side=game.hosted)
    observe = checker.wrap_method("game.observe", game.observe)
    step_game = checker.wrap_method("game.step", game.step, host_side=game.hosted)
    state = start(levels, derive_keys("start"))
    observation = observe(levels, state)
    checker.check_images("game.draw", game.draw, levels, state)
    with log.isolate_checks():
        checker.check_optional_vector(
            "game.fewest_actions", game.fewest_actions, tf.float32, levels, state, finite=False
        )
    _check_baselines(domain, observation, checker)

    step_keys = derive_keys("step")
    returns, best_returns = np.zeros(BATCH_SIZE), np.full(BATCH_SIZE, -np.inf)
    has_ended, solved = np.zeros((2, BATCH_SIZE), bool)
    first_steps = []
    for step_index in range(max_steps):
        observation = observe(levels, state)
        action = policy.select_action(observation)
        if step_index < _MEMORY_CHECK_STEPS:
            first_steps.append((observation, action))
        arguments = levels, state, action, step_keys + step_index
        step = step_game(*arguments)
        if step_index == 0:
            _check_step_specs(step, state, checker)
        is_last = _check_episode_ends(step, checker)
        returns += step.reward.numpy()
        state = step.state
        if not is_last.any():
            continue
        if not has_ended.any():  # A last step takes branches that the first step did not.
            step_game.run_all_checks(*arguments)
            # Values are bootstrapped from the final observation, so it must be valid too.
            policy.select_action(observe.run_all_checks(levels, state))
        best_returns = np.where(is_last, np.fmax(best_returns, returns), best_returns)
        returns = np.where(is_last, 0, returns)
        has_ended, solved = has_ended | is_last, solved | (is_last & step.solved.numpy())
        keys = step_keys - step_index - 1
        initial_state = restart(levels, state, keys) if has_custom_restart else start(levels, keys)
        summary = "game.restart's state does not match game.start's"
        checker.require_spec(summary, initial_state, nests.get_row_spec(state))
        state = nests.where(tf.constant(is_last), initial_state, state)
        if has_ended.all():
            break
    else:
        log.record_violation(
            f"Some episodes had not ended after {max_steps:,} steps",
            "set `truncated` at a time limit, or increase check_domain's max_steps",
        )
    with log.isolate_checks():
        memory_checks.check_memory(game, first_steps, checker)
    return EpisodeResults(best_returns, solved)


def _check_step_specs(step: Step, initial_state: Nest, checker: MethodChecker) -> None:
    if not isinstance(step, Step):
        raise checker.log.record_fatal(f"game.step must return a Step, not {type(step).__name__}")
    fields = {name: getattr(step, name) for name in _STEP_DTYPES}
    specs = {name: tf.TensorSpec([], dtype) for name, dtype in _STEP_DTYPES.items()}
    field_mismatch = mismatches.describe_spec_mismatch(fields, specs)
    state_spec = nests.get_row_spec(initial_state)
    state_mismatch = mismatches.describe_spec_mismatch(step.state, state_spec)
    checker.log.abort_on_any(
        {
            "game.step returns an invalid Step": field_mismatch,
            "game.step's state does not match game.start's": state_mismatch,
        }
    )


def _check_episode_ends(step: Step, checker: MethodChecker) -> np.ndarray:
    """Checks the flags of `step`. Returns bool [B]: whether each episode ended."""
    terminated, truncated = step.terminated.numpy(), step.truncated.numpy()
    if (terminated & truncated).any():
        checker.log.record_violation(
            "game.step sets `terminated` and `truncated` together",
            "use truncated = out_of_time & ~terminated",
        )
    is_last = terminated | truncated
    if (step.solved.numpy() & ~is_last).any():
        summary = "game.step sets `solved` on a step that does not end the episode"
        checker.log.record_violation(summary)
    return is_last


def _check_baselines(domain: Domain, observation: Nest, checker: MethodChecker) -> None:
    log, baselines = checker.log, {}
    with log.isolate_checks(), log.record_exceptions("baselines fails"):
        baselines = dict(domain.baselines())
    for baseline_name, baseline in baselines.items():
        name, keys = f"The baseline {baseline_name!r}", derive_keys("baseline")
        with log.isolate_checks(), log.record_exceptions(f"{name} fails"):
            state = baseline.initial_state(keys)
            action, next_state = checker.wrap_method(name, baseline.act)(observation, state, keys)
            action_spec, state_spec = domain.game.action_spec, nests.get_row_spec(state)
            checker.require_spec(f"{name} does not match action_spec", action, action_spec)
            checker.require_spec(f"{name} changes the specs of its state", next_state, state_spec)
