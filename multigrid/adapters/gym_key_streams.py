"""One stream of episode keys for each sub-environment of a vector env."""

import numpy as np

_BLOCK_SIZE = 32  # Keys per generator call: a call costs more than a step of one sub-environment.


class KeyStreams:
    """Each stream yields the keys that a single env samples from the same generator.

    Args:
        generators: One for each stream.
        lookahead: The number of keys of each stream that `peek_keys` returns.
    """

    def __init__(self, generators: list[np.random.Generator], lookahead: int) -> None:
        self._generators = generators
        self._lookahead = lookahead
        self._keys = np.zeros((len(generators), lookahead + _BLOCK_SIZE), np.int64)
        self._positions = np.full(len(generators), self._keys.shape[1])

    def set_generator(self, index: int, generator: np.random.Generator) -> None:
        """Restarts one stream, and discards its prefetched keys."""
        self._generators[index] = generator
        self._positions[index] = self._keys.shape[1]

    def peek_keys(self, indices: np.ndarray) -> np.ndarray:
        """Returns the next keys of the streams `indices` [N], as int64 [N, lookahead]."""
        for index in indices[self._positions[indices] > _BLOCK_SIZE]:
            used_count = self._positions[index]
            new_keys = self._generators[index].integers(2**63, size=used_count)
            self._keys[index] = np.concatenate([self._keys[index, used_count:], new_keys])
            self._positions[index] = 0
        columns = self._positions[indices, None] + np.arange(self._lookahead)
        return self._keys[indices[:, None], columns]

    def advance_streams(self, indices: np.ndarray) -> None:
        """Consumes one key of each stream in `indices`. It must have been peeked."""
        self._positions[indices] += 1
