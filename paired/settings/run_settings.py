"""The settings of a run."""

import dataclasses
from typing import TYPE_CHECKING, Literal

import multigrid
from paired.domains import pendulum
from paired.settings.agent_settings import ADVERSARY_DEFAULTS, AgentSettings, Role
from paired.settings.components import ComponentSpec, create_component
from paired.settings.fields import define_setting
from uedcore.cpus import count_available_cores

if TYPE_CHECKING:
    from uedcore.domain import Domain

# Runs of these domains open without --import.
BUILT_IN_MODULES = frozenset({multigrid.maze.__module__, pendulum.pendulum.__module__})

ScoreName = Literal[
    "positive_value_loss", "l1_value_loss", "max_mc", "learnability", "regret", "exact_regret"
]


@dataclasses.dataclass(frozen=True)
class Settings:
    """All settings of a run. `num_train_steps` and the intervals count iterations."""

    # Domain
    domain: ComponentSpec = define_setting(
        create_component(multigrid.maze),
        "A function or class that creates the domain from env_name.",
    )
    env_name: str = define_setting("MultiGrid-Adversarial-v0", "The training environment.")
    random_seed: int = define_setting(0, "The seed of all random streams in the run.", low=0)
    num_train_steps: int = define_setting(
        2500, "Number of training iterations.", low=0, mutable_on_resume=True
    )
    num_parallel_envs: int = define_setting(64, "Number of levels per batch.", low=1)

    # Method. The default is PAIRED.
    flexible_protagonist: bool = define_setting(
        False, "On each level, the solver with the higher return is the antagonist."
    )
    combined_population: bool = define_setting(
        False, "Run all protagonists on each level; the best is the antagonist."
    )
    unconstrained_adversary: bool = define_setting(
        False, "Minimax: the adversary's reward is the protagonist's negated return."
    )
    domain_randomization: bool = define_setting(
        False, "Train one solver on random levels, with no adversary."
    )
    percent_random_episodes: float = define_setting(
        0.0, "Probability that an iteration's levels are random.", low=0, high=1
    )
    random_level_fraction: float = define_setting(
        0.0,
        "Fraction of each adversary batch that is random levels, rounded down.",
        low=0,
        below=1,
    )
    discard_unsolvable: bool = define_setting(
        True, "Resample random levels until they are solvable."
    )
    non_negative_regret: bool = define_setting(True, "Clip negative regret to 0.")
    optimistic_return: Literal["none", "optimal", "learned"] = define_setting(
        "none", "The source of a lower bound on the antagonist's return in the adversary's reward."
    )
    optimism: float = define_setting(
        0.9, "That bound, as a fraction of the optimal or learned return.", above=0, high=1
    )
    path_length_weight: float = define_setting(
        0.0, "Weight of path length in the adversary's reward; negated on unsolved levels."
    )
    agents_learn_with_regret: bool = define_setting(
        False, "Subtract the opponent's best return from each solver's reward."
    )
    regret_penalty: Literal["per_episode", "per_step"] = define_setting(
        "per_episode",
        "Whether that penalty applies once per episode or is divided among all steps.",
    )
    adversary_score: ScoreName | ComponentSpec = define_setting(
        "regret", "The score function that computes the adversary's reward."
    )
    with_antagonist: bool = define_setting(
        False, "Add an antagonist even if no built-in score requires one."
    )
    level_files: str | None = define_setting(None, "A directory of level files to train on.")
    level_files_share: float = define_setting(
        1.0,
        "Probability that an iteration's new levels are sampled from level_files.",
        above=0,
        high=1,
    )

    # Level buffer
    buffer_size: int = define_setting(0, "Capacity of the level buffer. 0: no buffer.", low=0)
    buffer_score: ScoreName | ComponentSpec = define_setting(
        "max_mc", "The score function that ranks the buffer's levels."
    )
    buffer_temperature: float = define_setting(
        0.3, "Temperature of rank prioritization. Lower values favor the top ranks.", above=0
    )
    buffer_staleness: float = define_setting(
        0.3, "Weight of staleness in the replay distribution.", low=0, high=1
    )
    buffer_min_fill: float = define_setting(
        0.5, "Fraction of buffer_size that must be filled before replay starts.", low=0, high=1
    )
    replay_probability: float = define_setting(
        0.8,
        "Probability that an iteration replays. In SFL, the replayed fraction of a batch.",
        above=0,
        high=1,
    )
    train_on_new_levels: bool = define_setting(
        False, "Also train on new levels: PLR instead of Robust PLR."
    )
    parallel_replay: bool = define_setting(
        False, "Collect rollouts on new, replayed and mutated levels in every iteration."
    )
    separate_buffers: bool = define_setting(False, "Use one level buffer per solver: REPAIRED.")
    num_edits: int = define_setting(
        0, "Number of edits per mutation of a replayed level. 0: no mutation.", low=0
    )
    level_editor: ComponentSpec | None = define_setting(
        None, "A custom edit function that replaces the domain's."
    )
    parent_rule: Literal["batch", "easy", "hard", "low_return"] = define_setting(
        "batch", "Selects the replayed levels to mutate."
    )
    children_per_parent: int = define_setting(
        8, "Number of mutations per parent, unless parent_rule is 'batch'.", low=1
    )
    scout_interval: int = define_setting(
        0, "Iterations between SFL's buffer refills. 0: no SFL.", low=0
    )
    scout_levels: int = define_setting(4096, "Number of candidate levels per refill.", low=1)
    scout_length: int = define_setting(1024, "Rollout length on each candidate level.", low=1)

    # Outputs
    logged_scores: tuple[ScoreName | ComponentSpec, ...] = define_setting(
        (), "Scores to log, each with its rank correlation to exact regret."
    )
    log_interval: int = define_setting(
        20, "Iterations between lines of metrics.jsonl.", low=1, mutable_on_resume=True
    )
    summary_interval: int = define_setting(
        20, "Iterations between TensorBoard summaries.", low=1, mutable_on_resume=True
    )
    eval_interval: int = define_setting(
        200, "Iterations between evaluations.", low=1, mutable_on_resume=True
    )
    num_eval_episodes: int = define_setting(
        50,
        "Number of episodes on each level of the `tune` suite.",
        low=1,
        high=100_000,
        mutable_on_resume=True,
    )
    train_checkpoint_interval: int = define_setting(
        200, "Iterations between checkpoints.", low=1, mutable_on_resume=True
    )
    policy_checkpoint_interval: int = define_setting(
        1000, "Iterations between policy exports.", low=1, mutable_on_resume=True
    )
    max_exports: int = define_setting(
        20,
        "Maximum number of exports retained per agent, distributed over the run.",
        low=1,
        mutable_on_resume=True,
    )
    summaries_flush_secs: float = define_setting(
        1.0,
        "Seconds between flushes of the TensorBoard event files.",
        above=0,
        mutable_on_resume=True,
    )
    debug_summaries: bool = define_setting(
        False, "Log histograms of advantages and values.", mutable_on_resume=True
    )
    summarize_grads_and_vars: bool = define_setting(
        False, "Log histograms of gradients and weights.", mutable_on_resume=True
    )
    write_report: bool = define_setting(
        True, "Write report.html after training.", mutable_on_resume=True
    )
    quiet: bool = define_setting(False, "Disable console output.", mutable_on_resume=True)
    eval_metrics_callback: ComponentSpec | None = define_setting(
        None,
        "Called with (results by tag, iteration) after each evaluation.",
        mutable_on_resume=True,
        is_callback=True,
    )
    iteration_callback: ComponentSpec | None = define_setting(
        None,
        "Called with (iteration result, iteration) after each iteration.",
        mutable_on_resume=True,
        is_callback=True,
    )

    # Execution
    num_threads: int = define_setting(
        count_available_cores(),
        "Number of CPU threads. Weights are reproducible only at the same count.",
        low=1,
        high=1024,
        mutable_on_resume=True,
    )
    debug: bool = define_setting(
        False, "Run eagerly, for a debugger. Very slow.", mutable_on_resume=True
    )
    profile: bool = define_setting(
        False, "Write a profiler trace of three iterations to profile/.", mutable_on_resume=True
    )

    protagonist: AgentSettings = AgentSettings()
    antagonist: AgentSettings = AgentSettings()
    adversary: AgentSettings = ADVERSARY_DEFAULTS

    def get_agent_settings(self, role: Role) -> AgentSettings:
        return getattr(self, role.label)

    def create_domain(self, env_name: str | None = None) -> Domain:
        """Calls `domain` with `env_name`, by default the run's. This imports TensorFlow."""
        return self.domain(self.env_name if env_name is None else env_name)

    @property
    def modes(self) -> list[str]:
        """The enabled settings among `MODES`. A valid run has at most one."""
        return [mode for mode in MODES if getattr(self, mode)]

    @property
    def domain_name(self) -> str:
        """The display name: `env_name`, or a custom domain's name if `env_name` is the default."""
        is_custom_domain = str(self.domain) != str(Settings.domain)
        has_default_name = self.env_name == Settings.env_name
        return self.domain.name if is_custom_domain and has_default_name else self.env_name

    @property
    def uses_only_level_files(self) -> bool:
        return self.level_files is not None and self.level_files_share == 1

    @property
    def random_level_count(self) -> int:
        """The number of random levels at the end of each adversary batch."""
        return int(
            round(self.random_level_fraction * self.num_parallel_envs, 6)
        )  # 0.29 * 100 < 29.

    @property
    def requires_antagonist(self) -> bool:
        cloning_weight = self.protagonist.cloning_weight or self.antagonist.cloning_weight
        return bool(cloning_weight or self.separate_buffers or self.with_antagonist)


# Mutually exclusive boolean settings, with their method names.
MODES = {
    "flexible_protagonist": "Flexible PAIRED",
    "combined_population": "Population PAIRED",
    "unconstrained_adversary": "Minimax",
    "domain_randomization": "DR",
}

# These apply to one launch, so a run directory does not store them.
TRANSIENT_SETTINGS = frozenset(
    {"debug", "profile", "quiet", "eval_metrics_callback", "iteration_callback"}
)
