"""Rejects a run that cannot fit in memory, before it allocates any."""

import proclimits
import psutil

from paired.settings.run_settings import Settings
from paired.training.factory import Populations
from uedcore import nests
from uedcore.domain import Domain
from uedcore.errors import UserError


def check_memory(settings: Settings, domain: Domain, populations: Populations) -> None:
    """Raises `UserError` if a lower bound on the run's memory exceeds the process's limit."""
    candidate_steps = settings.num_parallel_envs * settings.scout_length
    level_bytes = settings.buffer_size and nests.count_bytes(
        nests.infer_row_spec(domain.sample_levels)
    )
    bytes_by_setting = {
        "num_parallel_envs or rollout_length": sum(
            population[0].estimate_memory() for population in populations.values()
        ),
        "scout_length": settings.scout_interval
        and candidate_steps * nests.count_bytes(domain.game.observation_spec),
        "buffer_size": settings.buffer_size * level_bytes,
    }
    required, limit = sum(bytes_by_setting.values()), get_memory_limit()
    if required > limit:
        largest = max(bytes_by_setting, key=bytes_by_setting.__getitem__)
        raise UserError(
            f"This run needs at least {required / 2**30:,.1f} GiB of memory, and this process is "
            f"limited to {limit / 2**30:,.1f} GiB. Lower {largest}."
        )


def get_memory_limit() -> int:
    """Returns the lowest limit of this process's cgroups in bytes, or else the total RAM."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else psutil.virtual_memory().total
