"""Per-role settings: population, network, rollout and PPO."""

import dataclasses
import enum
from typing import Literal

from paired.settings.components import ComponentSpec
from paired.settings.fields import define_setting


class Role(enum.StrEnum):
    """Values are stored in paths and TensorBoard tags; member names are setting prefixes."""

    PROTAGONIST = "agent"
    ANTAGONIST = "adversary_agent"
    ADVERSARY = "adversary_env"

    @property
    def label(self) -> str:
        """The name in settings and messages."""
        return self.name.lower()


@dataclasses.dataclass(frozen=True)
class AgentSettings:
    """The settings of one role. The defaults are those of the solvers."""

    # Population
    population_size: int = define_setting(
        1, "Number of agents in the role's population.", low=1, high=256
    )
    init_from: str | None = define_setting(
        None, "A run directory or an export that supplies the initial weights."
    )
    frozen: bool = define_setting(False, "Disable updates of the role's weights.")

    # Network
    network: ComponentSpec | None = define_setting(
        None, "A custom network that replaces the built-in network."
    )
    encoder: ComponentSpec | None = define_setting(
        None, "A custom encoder that replaces the convolutions and the embedding."
    )
    conv_layers: int = define_setting(1, "Number of convolutional layers.", low=1, high=64)
    conv_filters: int = define_setting(
        64, "Number of filters per convolutional layer.", low=1, high=4096
    )
    conv_kernel: int | None = define_setting(
        None, "Kernel width and height. None: the image size.", low=1, high=201
    )
    embedding_size: int = define_setting(
        5, "Size of the direction or move-index embedding.", low=1, high=4096
    )
    sees_previous_action: bool = define_setting(
        True, "Add the previous action to the network's input."
    )
    spatial_memory: bool = define_setting(
        False, "Add the domain's visitation memory to the network's input."
    )
    core: Literal["lstm", "gru", "none"] | ComponentSpec = define_setting(
        "lstm", "The recurrent core."
    )
    lstm_size: tuple[int, ...] = define_setting(
        (64,), "Size of each layer of the recurrent core.", low=1, high=8192
    )
    share_torso: bool = define_setting(
        True, "Use one encoder and one core for the actor and the critic."
    )
    actor_fc_layers: tuple[int, ...] = define_setting(
        (32,), "Sizes of the actor's dense layers.", low=1, high=8192
    )
    value_fc_layers: tuple[int, ...] = define_setting(
        (32,), "Sizes of the critic's dense layers.", low=1, high=8192
    )
    activation: Literal["relu", "tanh"] = define_setting(
        "relu", "Activation function of the dense layers."
    )
    per_cell_logits: bool = define_setting(
        True, "Compute logits by convolution if there is one action per image cell."
    )
    encode_changes: bool = define_setting(
        False, "Encode incrementally. Faster if few cells of a large image change per step."
    )
    skip_repeats: bool = define_setting(
        False, "Deduplicate LSTM inputs. Faster for a wide LSTM with many repeated inputs."
    )
    normalize_observations: bool = define_setting(
        False, "Normalize observations by their running mean and variance."
    )
    normalize_returns: bool = define_setting(
        True, "Normalize value targets by the statistics of recent returns."
    )

    # Rollout
    rollout_length: int = define_setting(
        256, "Number of steps that a solver takes on each level.", low=1
    )
    episode_length: int | None = define_setting(
        None, "Step limit of a solver's training episodes. None: the domain's limit.", low=1
    )
    bootstrap_time_limit: bool | None = define_setting(
        None, "Bootstrap the value at an episode's time limit. None: the domain's default."
    )
    novelty_bonus: float = define_setting(
        0.0, "Training reward for a step to an unvisited position.", low=0
    )

    # PPO
    optimizer: Literal["muon", "adam"] = define_setting(
        "muon", "The optimizer. Muon uses Adam for vectors and narrow matrices."
    )
    learning_rate: float = define_setting(3e-3, "The initial learning rate.", above=0)
    lr_schedule: Literal["linear", "cosine", "constant"] = define_setting(
        "linear", "The learning rate's decay to 0 over num_train_steps."
    )
    adam_epsilon: float = define_setting(1e-5, "Adam's epsilon.", above=0)
    max_gradient_norm: float | None = define_setting(
        0.5, "Clipping threshold of the gradient's global norm. None: no clipping.", above=0
    )
    num_epochs: int = define_setting(1, "Number of PPO epochs per rollout.", low=1)
    num_minibatches: int = define_setting(8, "Number of gradient steps per epoch.", low=1)
    chunk_length: int | None = define_setting(
        64, "Sequence length of truncated backpropagation. None: the rollout length.", low=1
    )
    discount_factor: float = define_setting(0.99, "The discount factor, gamma.", low=0, high=1)
    gae_lambda: float = define_setting(
        0.9, "Lambda of generalized advantage estimation.", low=0, high=1
    )
    lambda_returns: bool = define_setting(
        True, "Use lambda returns as value targets, instead of discounted returns."
    )
    ratio_clip: float = define_setting(
        0.2, "Clips the probability ratio to 1 +- ratio_clip.", above=0
    )
    value_clip: float | None = define_setting(
        None, "Maximum change of a value prediction in the loss. None: no clipping.", above=0
    )
    value_loss_weight: float = define_setting(0.5, "Weight of the mean squared value error.", low=0)
    entropy_regularization: float = define_setting(0.03, "Weight of the entropy bonus.", low=0)
    entropy_per_draw: float = define_setting(
        0.03,
        "Weight of the entropy bonus per sample, for actions that sample several cells.",
        low=0,
    )
    entropy_gap: float | None = define_setting(
        None, "Nats below maximum entropy from which the entropy weights grow exponentially.", low=0
    )
    prior_kl_weight: float = define_setting(
        0.0, "Weight of the penalty KL(policy || uniformly random valid actions).", low=0
    )
    cloning_weight: float = define_setting(
        0.0, "Weight of the distillation loss, KL(other solver || this solver).", low=0
    )
    cloning_interval: int = define_setting(
        1, "Iterations between updates that include the distillation loss.", low=1
    )

    def get_compilation_settings(self) -> AgentSettings:
        """Returns a copy with the settings that do not affect compiled functions reset."""
        return dataclasses.replace(self, population_size=1, init_from=None, frozen=False)


ADVERSARY_DEFAULTS = AgentSettings(
    conv_layers=2,
    conv_filters=16,
    conv_kernel=3,
    embedding_size=10,
    sees_previous_action=False,
    encode_changes=True,
    core="none",
    lstm_size=(128,),
    num_minibatches=1,
    chunk_length=None,
    discount_factor=1.0,  # With lambda 1, every move is credited with the final reward.
    gae_lambda=1.0,
    normalize_returns=False,  # Normalized regret noise would dominate the shared torso.
    learning_rate=4e-3,
    entropy_regularization=5e-4,  # Small, as regret is weak. entropy_gap prevents collapse.
    entropy_per_draw=2e-3,
    entropy_gap=1.3,
)

# Without a role prefix, these apply to all roles. The others apply only to the solvers.
SHARED_WITH_ADVERSARY = frozenset(
    {
        "optimizer",
        "learning_rate",
        "lr_schedule",
        "adam_epsilon",
        "max_gradient_norm",
        "num_epochs",
        "ratio_clip",
        "value_clip",
        "value_loss_weight",
        "entropy_per_draw",
        "per_cell_logits",
        "normalize_returns",
    }
)
# These have no `adversary_` form.
SOLVER_ONLY = frozenset(
    {
        "spatial_memory",
        "novelty_bonus",
        "rollout_length",
        "episode_length",
        "bootstrap_time_limit",
        "cloning_weight",
        "cloning_interval",
    }
)
