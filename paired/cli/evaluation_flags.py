"""The flags that select what `evaluate` and `report` evaluate."""

import dataclasses
from typing import Any

from absl import flags

from paired.evaluation.scores import EvaluationRequest


def define_flags(values: flags.FlagValues) -> None:
    kwargs: dict[str, Any] = {"flag_values": values}
    defaults = EvaluationRequest()
    flags.DEFINE_multi_string(
        "suite", [], "A suite or a named env. Default: the domain's default suite.", **kwargs
    )
    flags.DEFINE_multi_string("levels", [], "A level file, or a directory of them.", **kwargs)
    flags.DEFINE_integer("episodes", defaults.episodes, "Episodes per level.", **kwargs)
    flags.DEFINE_string("checkpoint", "latest", "latest, all or an iteration.", **kwargs)
    flags.DEFINE_bool("greedy", False, "Take the most probable action, not a sample.", **kwargs)
    flags.DEFINE_integer("seed", defaults.seed, "Seeds levels, start states and actions.", **kwargs)
    flags.DEFINE_bool("baselines", False, "Also score the domain's scripted baselines.", **kwargs)
    flags.DEFINE_bool(
        "worst_case",
        False,
        "Score the worst 1% and 10% of 10,000 random levels, and save the 1% in RUN/worst_levels.",
        **kwargs,
    )
    flags.DEFINE_multi_string("label", [], "A name for each method, in order.", **kwargs)


def get_options(values: flags.FlagValues) -> dict[str, Any]:
    """Converts the parsed flags to keyword arguments of `paired.evaluate`."""
    names = (field.name for field in dataclasses.fields(EvaluationRequest) if field.name in values)
    renamed_options = {"suites": values.suite, "labels": values.label}
    return {name: getattr(values, name) for name in names} | renamed_options
