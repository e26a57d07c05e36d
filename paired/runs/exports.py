"""Exports policies as SavedModels, and loads their weights."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import logging
from tf_agents.policies import PolicySaver

from paired.agents.policy import Policy
from paired.agents.train_package import AgentTrainPackage
from paired.core import atomic_files
from paired.core.compilation import CompilationCache
from paired.networks.model import Model
from paired.runs import checkpoint_files
from paired.runs.run_directory import RunDirectory
from uedcore.errors import UserError

_GRAPH_FILES = ("saved_model.pb", "policy_specs.pbtxt")
_VARIABLES_PREFIX = Path("variables", "variables")
_WEIGHT_KEY = "weights/{}/.ATTRIBUTES/VARIABLE_VALUE"


def export_policies(
    run: RunDirectory,
    packages: Sequence[AgentTrainPackage],
    iteration: int,
    cache: CompilationCache,
) -> None:
    """Writes each member's sampling policy, in a form that plain TensorFlow loads.

    Args:
        run: The output run directory.
        packages: The members to export.
        iteration: The iteration in the exports' paths.
        cache: Stores the export templates, so that equal policies save their graph once.
    """
    for package in packages:
        path = run.get_export_path(package.role, package.member, iteration)
        key = cache.make_key(functools.partial(_ExportTemplate, package))
        template = cache.store.get_or_create(key, functools.partial(_ExportTemplate, package, path))
        with atomic_files.write_directory(path) as staging:
            template.write_export(staging, package.weights, iteration)


class _ExportTemplate:
    """One SavedModel graph for all members with equal settings, as saving traces it again."""

    def __init__(self, package: AgentTrainPackage, export_path: Path) -> None:
        model = Model(package.task, package.settings, seed=0)
        self._weights, self._iteration = model.weights, tf.Variable(0, dtype=tf.int64)
        verbosity, tf_log_level = logging.get_verbosity(), tf.get_logger().level
        tf.get_logger().setLevel("ERROR")  # In a notebook, it prints the temporary path.
        logging.set_verbosity(logging.ERROR)  # The saver warns about each method that is omitted.
        try:
            saver = PolicySaver(Policy(model), train_step=self._iteration)
            # A plain list saves much faster than the Keras layers, and has a known order.
            del saver.policy._all_assets, saver.policy.model_variables
            saver.policy.weights, saver.policy.model_variables = model.weights, model.weights
            with atomic_files.reserve_temporary_path(export_path) as directory:
                saver.save(str(directory))
                self._files = {name: (directory / name).read_bytes() for name in _GRAPH_FILES}
        finally:
            logging.set_verbosity(verbosity)
            tf.get_logger().setLevel(tf_log_level)
        self._saver, self._checkpoint = saver, tf.train.Checkpoint(root=saver.policy)

    def write_export(self, directory: Path, weights: Sequence[tf.Variable], iteration: int) -> None:
        self._iteration.assign(iteration)
        for template_weight, weight in zip(self._weights, weights, strict=True):
            template_weight.assign(weight)
        (directory / _VARIABLES_PREFIX).parent.mkdir(parents=True)
        self._checkpoint.write(str(directory / _VARIABLES_PREFIX))
        for name, contents in self._files.items():
            (directory / name).write_bytes(contents)


def load_weights(export_path: Path, weights: Sequence[tf.Variable], owner: str) -> None:
    """Assigns an export's weights to `weights`. The export's graph is never loaded.

    Raises:
        UserError: The export is corrupt, or has other shapes. The message names `owner`.
    """
    try:
        values: list[np.ndarray] = []
        with checkpoint_files.open_prefix(export_path / _VARIABLES_PREFIX) as prefix:
            reader = tf.train.load_checkpoint(prefix)
            while reader.has_tensor(key := _WEIGHT_KEY.format(len(values))):
                values.append(reader.get_tensor(key))
    except checkpoint_files.get_read_errors(ValueError):
        raise UserError(f"{export_path} is not an exported policy, or is corrupt.") from None
    if [value.shape for value in values] != [tuple(weight.shape) for weight in weights]:
        raise UserError(
            f"The network in {export_path} has other shapes than the {owner}'s. "
            "Use the same network and domain settings for both."
        )
    for weight, value in zip(weights, values, strict=True):
        weight.assign(value)


def load_initial_weights(packages: Sequence[AgentTrainPackage]) -> str | None:
    """Applies each package's `init_from`, and returns the loaded weights' SHA-256, if any."""
    initialized = [package for package in packages if package.settings.init_from is not None]
    digest = hashlib.sha256()
    for package in initialized:
        load_weights(_find_initial_export(package), package.weights, str(package))
        for weight in package.weights:
            digest.update(weight.numpy().tobytes())
    return digest.hexdigest() if initialized else None


def _find_initial_export(package: AgentTrainPackage) -> Path:
    """`init_from` is an export, or a run whose newest export of that role and member is used."""
    assert package.settings.init_from is not None
    run, role = RunDirectory.from_path_or_name(package.settings.init_from), package.role
    export_path = run.root
    if not (export_path / _GRAPH_FILES[0]).exists():
        population_size = run.read_settings().get_agent_settings(role).population_size
        exports = run.list_exports(role, package.member % population_size)
        if not exports:
            raise UserError(
                f"{run.root} has no exported {role.label}. Set {role.label}_init_from to one "
                "export's directory, or to None."
            )
        export_path = exports[max(exports)]
    return export_path
