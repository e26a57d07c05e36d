"""Runs one of JaxUED's example scripts, in JaxUED's virtualenv, and timestamps its iterations.

Usage: python jaxued_runner.py SCRIPT [FLAG]...

The `wandb` module is replaced by a mock that makes no network connection. Each call of `wandb.log`
prints the JSON line that benchmarks/timing.py reads.
"""

import json
import runpy
import sys
import time
from typing import Any
from unittest import mock

_ITERATION_TYPE_BY_COUNTER = {
    "num_dr_updates": "new",
    "num_replay_updates": "replay",
    "num_mutation_updates": "mutation",
}


class _WandbConfig(dict):
    def as_dict(self) -> dict:
        return dict(self)


def main() -> None:
    wandb, previous_counts = mock.MagicMock(), dict.fromkeys(_ITERATION_TYPE_BY_COUNTER, 0)

    def store_config(config: dict, **_: Any) -> None:
        wandb.config = _WandbConfig(config)

    def print_timestamp(_: dict) -> None:
        end_time, iteration_type = time.time(), "new"
        # maze_plr.py passes its counters to the caller of wandb.log, which does not log them.
        counts = sys._getframe(1).f_locals.get("train_state_info", {}).get("info", previous_counts)
        for counter, counter_type in _ITERATION_TYPE_BY_COUNTER.items():
            if int(counts[counter]) > previous_counts[counter]:
                previous_counts[counter], iteration_type = int(counts[counter]), counter_type
        print(json.dumps({"time": end_time, "type": iteration_type}), flush=True)

    wandb.init, wandb.log = store_config, print_timestamp
    sys.modules["wandb"] = wandb
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
