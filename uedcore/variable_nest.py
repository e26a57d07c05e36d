"""Variables for a nest of tensors."""

import tensorflow as tf

from uedcore.nests import Nest


class VariableNest:
    """Stores a nest of tensors with fixed shapes between compiled calls.

    int32 leaves are stored as int64: TensorFlow keeps int32 variables on the host, where a
    function compiled for a GPU cannot access them.
    """

    def __init__(self, initial_values: Nest) -> None:
        self._dtypes = tf.nest.map_structure(lambda leaf: leaf.dtype, initial_values)
        self.variables = [
            tf.Variable(
                tf.cast(leaf, tf.int64) if leaf.dtype == tf.int32 else leaf, trainable=False
            )
            for leaf in tf.nest.flatten(initial_values)
        ]

    def read_values(self) -> Nest:
        values = tf.nest.pack_sequence_as(self._dtypes, [v.read_value() for v in self.variables])
        return tf.nest.map_structure(tf.cast, values, self._dtypes)

    def write_values(self, values: Nest) -> Nest:
        for variable, value in zip(self.variables, tf.nest.flatten(values), strict=True):
            variable.assign(tf.cast(value, variable.dtype))
        return values
