"""A stored run, opened for reading."""

import dataclasses
import functools
import os
from typing import TYPE_CHECKING

from paired.runs.run_directory import PRETRAINED, RunDirectory
from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import get_method_name, list_roles
from paired.settings.run_settings import Settings
from uedcore.errors import UserError

if TYPE_CHECKING:
    from uedcore.domain import Domain


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    directory: RunDirectory
    settings: Settings

    @classmethod
    def from_path(cls, path: str | os.PathLike) -> Run:
        directory = RunDirectory.from_path_or_name(path)
        return cls(directory, directory.read_settings())

    @property
    def name(self) -> str:
        return PRETRAINED if self.directory.is_pretrained else str(self.directory.root)

    @functools.cached_property
    def domain(self) -> Domain:
        return self.settings.create_domain()

    def select_iterations(
        self, checkpoint: int | str = "latest", role: Role = Role.PROTAGONIST
    ) -> list[int]:
        """Selects among the iterations at which `role` was exported.

        Args:
            checkpoint: "latest", "all" or an iteration.
            role: The role whose exports are searched.

        Raises:
            UserError: The run has no such role or export.
        """
        if role not in list_roles(self.settings):
            method_name = get_method_name(self.settings)
            raise UserError(f"{self.name} is a {method_name} run with no {role.label}.")
        # Members are exported in order, so an export of the last implies one of each.
        last_member = self.settings.get_agent_settings(role).population_size - 1
        iterations = list(self.directory.list_exports(role, last_member))
        if not iterations:
            raise UserError(f"{self.name} has not exported a policy yet.")
        if checkpoint in ("latest", "all"):
            return iterations if checkpoint == "all" else iterations[-1:]
        if not str(checkpoint).isdecimal() or int(checkpoint) not in iterations:
            choices = ", ".join(map(str, ["latest", "all", *iterations]))
            raise UserError(f"{self.name} has no checkpoint {checkpoint}. It has {choices}.")
        return [int(checkpoint)]
