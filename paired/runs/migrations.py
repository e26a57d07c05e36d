"""Reads the run directories of earlier formats.

| Format | Differs from the next in |
|---|---|
| 1 | No `optimizer` or `entropy_gap` setting |
| 2 | The pendulum's module; no level digest in run.json; no schedule progress in checkpoints |
"""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paired.runs import checkpoint_files
from paired.settings import components
from paired.settings.components import ComponentSpec
from paired.settings.run_settings import BUILT_IN_MODULES, Settings

FORMAT_VERSION = 3

_FORMAT_1_SETTINGS = {"optimizer": "adam", "adversary_entropy_gap": None}
_MOVED_MODULES = {"swingup.settings": "paired.domains.pendulum.settings"}
_PROGRESS_KEY = "progress/.ATTRIBUTES/VARIABLE_VALUE"


def migrate_values(values: dict[str, Any], format_version: int) -> dict[str, Any]:
    """Converts the decoded settings of a run.json to the current format."""
    if format_version == 1:
        values = _FORMAT_1_SETTINGS | values
    return components.map_components(_update_module, values)


def add_domain_defaults(settings: Settings) -> Settings:
    """Adds the arguments that a built-in domain has gained since the run was stored."""
    if settings.domain.module not in BUILT_IN_MODULES:
        return settings
    return dataclasses.replace(settings, domain=settings.domain.with_defaults())


def read_checkpoint_digest(prefixes: Sequence[Path]) -> str | None:
    """Returns the level files' digest from the first readable checkpoint among `prefixes`."""
    import tensorflow as tf

    for prefix in prefixes:
        ignore_errors = contextlib.suppress(*checkpoint_files.get_read_errors())
        with ignore_errors, checkpoint_files.open_prefix(prefix) as readable_prefix:
            progress = json.loads(tf.train.load_variable(readable_prefix, _PROGRESS_KEY))
            return progress["files_digest"]
    return None


def infer_schedule_progress(iteration: int, stored_settings: Settings) -> float:
    """Returns the schedule progress of the last iteration before a checkpoint that lacks it."""
    return max(iteration - 1, 0) / max(stored_settings.num_train_steps, iteration, 1)


def _update_module(component: ComponentSpec) -> ComponentSpec:
    module = _MOVED_MODULES.get(component.module, component.module)
    return dataclasses.replace(component, module=module)
