"""Usage: paired sweep --root_dir=DIR --preset=A --preset=B --seeds=0,1,2 [--vary='name=[a,b]']...

Trains every combination of preset, varied values and seed as a Ray task, and compares the runs in
DIR/report.html. Repeat the command to resume: finished runs are skipped. Precedence, from lowest to
highest: the preset, gin files in order, gin params, varied values.
"""

from typing import Any

from absl import flags

from paired.cli import parsing
from paired.sweeps.entry import sweep
from paired.sweeps.planning import Grid
from uedcore.errors import UserError


def define_flags(values: flags.FlagValues) -> None:
    options: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("root_dir", None, "The directory for the runs and the report.", **options)
    flags.DEFINE_multi_string("preset", [], "A preset or a gin file. Default: paired.", **options)
    flags.DEFINE_string("seeds", "0", "Comma-separated random seeds.", **options)
    flags.DEFINE_multi_string(
        "vary", [], "A setting or a gin name, and a list of values.", **options
    )
    flags.DEFINE_multi_string("gin_file", [], "A preset or a gin file for every run.", **options)
    flags.DEFINE_multi_string("gin_param", [], "A gin binding for every run.", **options)
    flags.DEFINE_integer(
        "cpus_per_run",
        None,
        "CPUs and num_threads of each run. Default: as stored, or 1.",
        **options,
    )
    flags.DEFINE_float(
        "gpus_per_run",
        Grid.gpus_per_run,
        "GPUs of each run: 0, 1 or a fraction such as 0.25.",
        **options,
    )
    flags.DEFINE_string(
        "ray_address", None, "A cluster's HOST:PORT. Default: a local Ray.", **options
    )
    flags.DEFINE_bool("dry_run", False, "Only print each unfinished run's command.", **options)
    flags.DEFINE_bool("report", True, "Write the report at the end. Default: true.", **options)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    parsing.reject_positional_arguments(paths)
    seeds = [seed.strip() for seed in values.seeds.split(",")]
    if not all(seed.isdecimal() for seed in seeds):
        raise UserError(
            f"--seeds must be non-negative integers, as in 0,1,2, not {values.seeds!r}."
        )
    sweep(
        values.root_dir,
        presets=values.preset or Grid.presets,
        seeds=map(int, seeds),
        vary=values.vary,
        gin_files=values.gin_file,
        gin_params=values.gin_param,
        imports=getattr(values, "import"),
        cpus_per_run=values.cpus_per_run,
        gpus_per_run=values.gpus_per_run,
        ray_address=values.ray_address,
        dry_run=values.dry_run,
        report=values.report,
    )
