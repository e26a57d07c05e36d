"""Usage: paired render [LEVELS] --output=F.png
       paired render [LEVELS] --run=RUN --output=F.gif
       paired render --build --run=RUN --output=F.gif

Renders levels, an agent's episodes on them, or an adversary's generation of a level. LEVELS is a
level file, a directory of level files, a named env or a suite. The default is random levels.
"""

from typing import Any

from absl import flags

from paired.cli import domain_flags, parsing
from paired.settings.agent_settings import Role
from uedcore.errors import UserError

_MAX_DEFAULT_COUNT, _MAX_COUNT = 16, 64


def define_flags(values: flags.FlagValues) -> None:
    kwargs: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("output", None, "A .png or a .gif file to write.", **kwargs)
    flags.DEFINE_bool("build", False, "Render levels that the adversary generates.", **kwargs)
    flags.DEFINE_bool("antagonist", False, "Render the antagonist, not the protagonist.", **kwargs)
    flags.DEFINE_string("baseline", None, "Render this scripted baseline, not an agent.", **kwargs)
    flags.DEFINE_string("checkpoint", "latest", "latest or an iteration.", **kwargs)
    flags.DEFINE_integer("member", 0, "The agent's index in its population.", **kwargs)
    flags.DEFINE_bool("greedy", False, "Take the most probable action, not a sample.", **kwargs)
    count_help = f"Levels in the grid. Default: each level once, up to {_MAX_DEFAULT_COUNT}."
    flags.DEFINE_integer("count", None, count_help, 1, _MAX_COUNT, **kwargs)
    flags.DEFINE_integer("columns", None, "Levels per row. Default: a square grid.", 1, **kwargs)
    domain_flags.define_flags(values)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    output = parsing.validate_output_path(values.output or "", ".png", ".gif")
    is_animated = output.suffix.lower() == ".gif"
    selection = domain_flags.parse_selection(values, paths)
    stored_run, role = selection.run, _select_role(values, is_animated)
    iteration = 0
    if stored_run and role:
        iteration = stored_run.select_iterations(values.checkpoint, role)[-1]

    domain, entries = selection.load_entries()
    from paired.evaluation.policies import create_baseline_policy, load_policy
    from paired.rendering import encoding, sampling

    count = values.count or min(len(entries), _MAX_DEFAULT_COUNT)
    if not (role or values.baseline):
        images = sampling.render_levels(domain, entries, count, values.seed)
        parsing.write_output(output, encoding.encode_png(images, values.columns))
        return
    policy = (
        load_policy(stored_run, iteration, role=role, member=values.member, greedy=values.greedy)
        if stored_run and role
        else create_baseline_policy(domain, values.baseline)
    )
    if values.build:
        episodes = sampling.record_generations(policy, domain, count, values.seed)
    else:
        episodes = sampling.record_episodes(policy, entries, count, values.seed)
        print("\n".join(f"{episode.name}: {episode.describe_outcome()}" for episode in episodes))
    encode_episodes = encoding.encode_gif if is_animated else encoding.encode_final_frames
    parsing.write_output(output, encode_episodes(episodes, values.columns))


def _select_role(values: flags.FlagValues, is_animated: bool) -> Role | None:
    """Returns the role whose export must be loaded, or None for a baseline or static levels."""
    names = ("build", "antagonist", "baseline")
    policy_flags = [f"--{name}" for name in names if getattr(values, name)]
    if len(policy_flags) > 1:
        raise UserError(f"{' and '.join(policy_flags)} are mutually exclusive.")
    if not (is_animated or values.build):
        if policy_flags:
            raise UserError(f"{policy_flags[0]} requires a .gif, not --output={values.output}.")
        return None
    if values.baseline:
        return None
    if not values.run:
        if policy_flags:
            raise UserError(f"{policy_flags[0]} requires --run.")
        raise UserError(f"--output={values.output} is a GIF, which requires --run or --baseline.")
    if values.build:
        return Role.ADVERSARY
    return Role.ANTAGONIST if values.antagonist else Role.PROTAGONIST
