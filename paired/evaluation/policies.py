"""Loads exported policies, and wraps scripted baselines as policies."""

from typing import NamedTuple

import tensorflow as tf
from tf_agents.trajectories import PolicyStep, TimeStep

from paired.agents.policy import Policy
from paired.core import key_labels
from paired.networks.model import Model
from paired.runs import exports
from paired.runs.run import Run
from paired.settings.agent_settings import Role
from uedcore import rng
from uedcore.domain import Baseline, Domain
from uedcore.errors import UserError, unknown
from uedcore.nests import Nest
from uedcore.rng import Key


def load_policy(
    run: Run,
    iteration: int,
    *,
    role: Role = Role.PROTAGONIST,
    member: int = 0,
    greedy: bool = False,
) -> Policy:
    """Creates the policy of `role` from the run's settings, and loads an export's weights.

    Args:
        run: The run that contains the export.
        iteration: The export's iteration.
        role: The export's role.
        member: The index in the role's population.
        greedy: Whether the policy selects the most probable action instead of sampling.

    Raises:
        UserError: `member` is out of range, or the export is missing or corrupt.
    """
    settings = run.settings.get_agent_settings(role)
    if not 0 <= member < settings.population_size:
        raise UserError(
            f"member={member} is out of range: "
            f"{run.name} has {role.label}s 0 to {settings.population_size - 1}."
        )
    task = run.domain.builder if role is Role.ADVERSARY else run.domain.game
    model = Model(task, settings, seed=0)
    exports.load_weights(
        run.directory.get_export_path(role, member, iteration), model.weights, role.label
    )
    return Policy(model, greedy=greedy)


class ScriptedPolicy(NamedTuple):
    """Adapts a scripted baseline to `PolicyProtocol`."""

    baseline: Baseline
    action_spec: tf.TensorSpec

    def initial_state(self, keys: Key) -> Nest:
        return self.baseline.initial_state(rng.fold(keys, key_labels.BASELINE_STATE)), keys

    def action(self, time_step: TimeStep, policy_state: Nest) -> PolicyStep:
        state, keys = policy_state
        action, state = self.baseline.act(time_step.observation, state, keys)
        return PolicyStep(action, (state, rng.fold(keys, key_labels.NEXT_ACTION)))


def create_baseline_policy(domain: Domain, name: str) -> ScriptedPolicy:
    """Returns the baseline of `domain` whose name equals `name`, ignoring case.

    Raises:
        UserError: `domain` has no such baseline.
    """
    baselines = domain.baselines()
    for baseline_name, baseline in baselines.items():
        if baseline_name.lower() == name.lower():
            return ScriptedPolicy(baseline, domain.game.action_spec)
    raise unknown("baseline", name, baselines)
