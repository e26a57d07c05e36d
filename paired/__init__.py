"""Unsupervised environment design on TensorFlow, compiled end to end."""

from paired.core import working_directory  # noqa: F401  First, as it changes sys.path.

# isort: split
import uedcore  # noqa: F401  Prepares the process before anything imports TensorFlow.
from paired.domain_checks.entry import check_domain
from paired.evaluation.entry import evaluate, load_actor
from paired.reporting.entry import report
from paired.runs.buffer_export import export_buffer
from paired.settings.gin_config import read_gin
from paired.sweeps.entry import sweep
from paired.training.train_eval import train_eval
from uedcore.errors import TrainingError, UserError
from uedcore.gym_adapter import gym_domain

__all__ = [
    "TrainingError",
    "UserError",
    "check_domain",
    "evaluate",
    "export_buffer",
    "gym_domain",
    "load_actor",
    "read_gin",
    "report",
    "sweep",
    "train_eval",
]
