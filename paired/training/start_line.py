"""The lines that a launch prints first."""

from collections.abc import Sequence

from paired.settings.curriculum_specs import get_curriculum_spec
from paired.settings.description import describe_adversary
from paired.settings.run_settings import Settings


def format_start_line(
    settings: Settings, iteration: int, config_sources: Sequence[str] = (), ramp_length: int = 0
) -> str:
    """Names the method, the domain, the remaining work, and the adversary's objective.

    Args:
        settings: Those of the launch.
        iteration: The number of completed iterations.
        config_sources: The presets and gin files that were read.
        ramp_length: The number of iterations in which the learning-rate schedule rises.
    """
    spec, remaining = get_curriculum_spec(settings), settings.num_train_steps - iteration
    step_count = remaining * settings.num_parallel_envs * spec.estimate_steps_per_level()
    steps = f"{round(step_count):,}"
    if not spec.has_exact_step_count:
        steps = f"about {float(f'{step_count:.2g}'):,.0f}"
    resuming = f", resuming after iteration {iteration:,}" if iteration else ""
    line = (
        f"{spec.method_name} on {settings.domain_name}{resuming}: "
        f"{remaining:,} iterations, {steps} env steps."
    )
    agents = map(settings.get_agent_settings, spec.required_roles)
    if ramp_length and any(not a.frozen and a.lr_schedule != "constant" for a in agents):
        line += (
            f" The learning rate ramps back up to the longer schedule over {ramp_length:,} "
            "iterations, and then decays."
        )
    line += f" Read {', '.join(config_sources)}." if config_sources else ""
    return "\n".join([line, *describe_adversary(settings)])
