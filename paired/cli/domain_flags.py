"""The flags and the argument that select a domain and its levels, for `render` and `play`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from absl import flags

from paired.core.paths import expand_user_path
from paired.runs.run import Run
from paired.settings import gin_config, names
from paired.settings.run_settings import Settings
from uedcore.errors import UserError, WrongEnvError

if TYPE_CHECKING:
    from uedcore.domain import Domain, HeldOut


class DomainSelection(NamedTuple):
    settings: Settings
    run: Run | None
    levels_name: str | None  # A file, a directory, a suite or a named env. None: random levels.

    def create_domain(self) -> Domain:
        """Creates the domain, which imports TensorFlow."""
        return self.run.domain if self.run else self.settings.create_domain()

    def load_entries(self) -> tuple[Domain, list[HeldOut]]:
        """Loads the suite entries that `levels_name` refers to, and the domain that runs them.

        Without a run, levels that need another env's rules select that env's domain.

        Raises:
            UserError: `levels_name` is not a valid level file, directory, suite or env name, or
                the run's agent does not support its levels.
        """
        try:
            return self._load_domain_entries(self.create_domain())
        except WrongEnvError as error:
            if self.run:
                raise
            return self._load_domain_entries(self.settings.create_domain(error.env_name))

    def _load_domain_entries(self, domain: Domain) -> tuple[Domain, list[HeldOut]]:
        from uedcore.domain import HeldOut, require_capability

        if (name := self.levels_name) is None:
            return domain, [HeldOut("random level", domain.game, domain.sample_levels)]
        path = expand_user_path(name)
        if path.exists() or path.suffix or path.name != name:
            return domain, require_capability(
                domain.load_suite(path), domain, "load_suite", f"Reading {name}"
            )
        try:
            return domain, domain.suite(name)
        except UserError as suite_error:
            env_domain = self._try_create_domain(name)
            # A domain that ignores env_name would also accept a misspelled suite name.
            if env_domain is None or self._try_create_domain("no such env"):
                raise suite_error from None
        if env_domain.game.observation_spec != domain.game.observation_spec:
            raise WrongEnvError(
                f"The observations of the env {name!r} differ from those of the run's "
                f"env_name={self.settings.env_name!r}.",
                name,
            )
        return domain, [HeldOut(name, env_domain.game, env_domain.sample_levels)]

    def _try_create_domain(self, env_name: str) -> Domain | None:
        try:
            return self.settings.create_domain(env_name)
        except UserError:
            return None


def define_flags(values: flags.FlagValues) -> None:
    kwargs: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("run", None, "A run directory, whose domain is used.", **kwargs)
    flags.DEFINE_multi_string(
        "gin_file", [], "Without --run: a preset or file, as in train.", **kwargs
    )
    flags.DEFINE_multi_string("gin_param", [], "Without --run: a binding, as in train.", **kwargs)
    flags.DEFINE_integer("seed", 0, "Seeds levels, start states and actions.", **kwargs)


def parse_selection(values: flags.FlagValues, paths: list[str]) -> DomainSelection:
    """Validates the flags of `define_flags` and the positional arguments.

    Args:
        values: Parsed flags. The command must also define `--build`.
        paths: The positional arguments: at most one name of levels.

    Raises:
        UserError: The arguments conflict, or the run or gin configuration is invalid.
    """
    if len(paths) > 1:
        raise UserError(f"Unexpected argument {paths[1]!r}. Specify one level, directory or suite.")
    if paths and values.build:
        raise UserError(f"--build starts from an empty level. Remove the argument {paths[0]!r}.")
    levels_name = paths[0] if paths else None
    if values.run:
        if values.gin_file or values.gin_param:
            raise UserError(
                f"--run={values.run} uses the run's settings. Remove --gin_file and --gin_param."
            )
        run = Run.from_path(values.run)
        return DomainSelection(run.settings, run, levels_name)
    overrides = gin_config.read_gin(*values.gin_file, params=values.gin_param)
    overrides.pop("root_dir", None)  # A gin file for `train` may bind it.
    settings = names.apply_overrides(Settings(), names.canonicalize_overrides(overrides))
    return DomainSelection(settings, None, levels_name)
