"""Creates small trainers for tests."""

import numpy as np

from paired.core.iteration import IterationContext
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from paired.training.trainer import Trainer

TINY = {
    "env_name": "MultiGrid-MiniAdversarial-v0",
    "num_parallel_envs": 4,
    "rollout_length": 8,
    "chunk_length": None,
    "num_minibatches": 1,
    "optimizer": "adam",  # Muon takes longer to compile.
    "num_eval_episodes": 2,
    "quiet": True,
    "write_report": False,
}
# For tests that are not about the recurrent core, which is slow to compile.
FEEDFORWARD = TINY | {"core": "none"}


def create_trainer(base=FEEDFORWARD, **settings):
    """Creates a trainer without writing any file."""
    run = RunDirectory.from_path("no such run")
    resolved = resolution.resolve_settings(run, base | settings).settings
    return Trainer(run, resolved, resolved.create_domain())


def run_iterations(trainer, count, seed=0):
    return [
        trainer.driver.run_iteration(IterationContext(seed, i, i / count)) for i in range(count)
    ]


def flatten_weights(member):
    return np.concatenate([weight.numpy().ravel() for weight in member.weights])


def are_equal(first, second):
    return np.array_equal(first, second)
