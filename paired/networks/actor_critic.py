"""The built-in actor-critic network: encoder, recurrent core and heads."""

import math
from typing import NamedTuple

import tensorflow as tf
import tf_keras as keras
from tf_agents.networks.network import Network
from tf_agents.trajectories import StepType

from paired.networks.cpu_kernels.deduplicated_matmul import RowGroups
from paired.networks.cpu_kernels.incremental_encoder import IncrementalEncoder
from paired.networks.encoders import CellEncoder, CellEncoding, FlatEncoder, get_image_shape
from paired.networks.layers import (
    BiasAndActivation,
    apply_layers,
    create_head,
    create_hidden_layers,
)
from paired.networks.recurrent import LSTMCore, create_core
from paired.settings.agent_settings import AgentSettings
from uedcore import nests
from uedcore.domain import Features
from uedcore.nests import Nest


class ActorCritic(Network):
    """The default `network`. A custom network has the same constructor and the same `call`."""

    def __init__(self, spec: Features, num_outputs: int, settings: AgentSettings) -> None:
        per_cell_logits = (
            settings.per_cell_logits
            and settings.encoder is None
            and get_image_shape(spec) != ()
            and math.prod(get_image_shape(spec)[:2]) == num_outputs
        )
        actor_sizes, critic_sizes = settings.actor_fc_layers, settings.value_fc_layers
        # The dense layers follow a shared core, and precede separate cores.
        if settings.share_torso:
            torsos = [_Torso(spec, settings, (), per_cell_logits)]
        else:
            torsos = [
                _Torso(spec, settings, sizes, per_cell_logits)
                for sizes in (actor_sizes, critic_sizes)
            ]
            actor_sizes = critic_sizes = ()
        super().__init__(spec, state_spec=tuple(torso.state_spec for torso in torsos))
        self.torsos = torsos
        actor_output_size = settings.conv_filters if per_cell_logits else num_outputs
        self.actor_head = create_head(
            actor_sizes, settings.activation, actor_output_size, gain=0.01
        )
        self.value_head = create_head(critic_sizes, settings.activation, 1, gain=1.0)

    def call(
        self, features: Features, step_type: tf.Tensor, network_state: Nest, training: bool = False
    ) -> tuple[tuple[tf.Tensor, tf.Tensor], Nest]:
        """Runs the network on B sequences of T steps, or without the T axis on one step.

        Args:
            features: [B, T, ...].
            step_type: int32 [B, T]. The state is reset at each `StepType.FIRST`.
            network_state: [B, ...], before the first step.
            training: Unused.

        Returns:
            `((outputs, value), next_state)`: logits or means [B, T, num_outputs], values [B, T],
            and the state after the last step.
        """
        outer_shape = [-1, *step_type.shape[1:]]
        resets = tf.reshape(step_type == StepType.FIRST, [-1, math.prod(outer_shape[1:])])
        rows = nests.reshape_leading(features, len(outer_shape), [-1])
        torso_outputs = [
            torso(rows, resets, state)
            for torso, state in zip(self.torsos, network_state, strict=True)
        ]
        actor_input, critic_input = torso_outputs[0], torso_outputs[-1]
        outputs = apply_layers(self.actor_head, actor_input.hidden)
        if actor_input.cells is not None:  # Each logit is the dot product of a query and a cell.
            outputs = tf.reduce_sum(actor_input.cells * outputs[:, None], axis=-1)
        value = apply_layers(self.value_head, critic_input.hidden)
        outputs = tf.reshape(outputs, [*outer_shape, outputs.shape[-1]])
        next_state = tuple(output.state for output in torso_outputs)
        return (outputs, tf.reshape(value, outer_shape)), next_state


class _TorsoOutput(NamedTuple):
    hidden: tf.Tensor  # [B * T, D]
    cells: tf.Tensor | None  # [B * T, H * W, C], from a `CellEncoder`.
    state: Nest


class _Torso(keras.layers.Layer):
    """An encoder, dense layers and a core, applied to rows [B * T, ...] with resets [B, T]."""

    def __init__(
        self,
        spec: Features,
        settings: AgentSettings,
        dense_sizes: tuple[int, ...],
        per_cell_logits: bool,
    ) -> None:
        super().__init__()
        core_sizes = () if settings.core == "none" else settings.lstm_size
        dense_layers = create_hidden_layers(dense_sizes, settings.activation)
        cores = [create_core(settings.core, units) for units in core_sizes]
        if settings.encoder:
            self.encoder = settings.encoder(spec)
        elif per_cell_logits:
            self.encoder = CellEncoder(spec, settings)
        elif not (settings.encode_changes and _can_encode_changes(spec, settings, dense_sizes)):
            self.encoder = FlatEncoder(spec, settings)
        elif dense_layers:  # An incremental encoder includes the next layer's matrix product.
            self.encoder = IncrementalEncoder(spec, settings, dense_sizes[0])
            dense_layers[0] = BiasAndActivation(dense_sizes[0], settings.activation)
        else:
            self.encoder = IncrementalEncoder(spec, settings, 4 * core_sizes[0])
            cores[0] = LSTMCore(core_sizes[0], project_inputs=False)
        self.dense_layers, self.cores = dense_layers, cores
        can_deduplicate = isinstance(self.encoder, FlatEncoder) and settings.core == "lstm"
        self._deduplicate_rows = settings.skip_repeats and can_deduplicate

    @property
    def state_spec(self) -> Nest:
        return tuple(core.state_spec for core in self.cores)

    def call(self, rows: Features, resets: tf.Tensor, state: Nest) -> _TorsoOutput:
        length = resets.shape[1]
        is_incremental = isinstance(self.encoder, IncrementalEncoder)
        encoding = self.encoder(rows, length) if is_incremental else self.encoder(rows)
        hidden, cells = encoding if isinstance(encoding, CellEncoding) else (encoding, None)
        hidden = apply_layers(self.dense_layers, hidden)
        if not self.cores:
            return _TorsoOutput(hidden, cells, ())
        sequence = tf.reshape(hidden, [-1, length, hidden.shape[-1]])
        core_kwargs = {}
        if self._deduplicate_rows and length > 1:
            time_major = nests.swap_batch_and_time(nests.reshape_leading(rows, 1, resets.shape))
            time_major_rows = nests.reshape_leading(time_major, 2, [-1])
            core_kwargs["row_groups"] = RowGroups.from_rows(time_major_rows)
        sequence, resets = nests.swap_batch_and_time((sequence, resets))
        next_state = []
        for core, core_state in zip(self.cores, state, strict=True):
            sequence, core_state = core(sequence, resets, core_state, **core_kwargs)
            next_state.append(core_state)
            core_kwargs = {}  # The row groups are valid for the first layer's inputs only.
        hidden = tf.reshape(nests.swap_batch_and_time(sequence), [-1, sequence.shape[-1]])
        return _TorsoOutput(hidden, cells, tuple(next_state))


def _can_encode_changes(
    spec: Features, settings: AgentSettings, dense_sizes: tuple[int, ...]
) -> bool:
    """Returns whether there is exactly one convolution, followed by a dense layer or an LSTM."""
    shape, kernel_size = get_image_shape(spec), settings.conv_kernel
    has_convolution = shape and kernel_size and kernel_size <= min(shape[:2])
    has_projection = dense_sizes or (settings.core == "lstm" and settings.lstm_size)
    return bool(has_convolution and settings.conv_layers == 1 and has_projection)
