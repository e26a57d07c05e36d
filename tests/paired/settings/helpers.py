"""Resolves settings without a run directory."""

from paired.runs import resolution
from paired.runs.run_directory import RunDirectory


def resolve_new_run(overrides, parent=None):
    return resolution.resolve_settings(RunDirectory.from_path("no such run"), overrides, parent)
