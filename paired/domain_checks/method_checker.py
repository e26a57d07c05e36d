"""Checks the rules common to a domain's methods: batched, pure, static and compilable."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from paired.domain_checks import mismatches
from paired.domain_checks.violations import ViolationLog
from uedcore import nests, rng
from uedcore.nests import Nest
from uedcore.rng import Key

BATCH_SIZE = 13  # An uncommon size, so that the batch axis is not confused with another.
_SUBSET_ROWS = [11, 8, 7, 4, 2]  # A batch of another size, with each row at a different index.


def derive_keys(*labels: str | int) -> Key:
    """Returns keys [BATCH_SIZE] for `labels`."""
    return rng.split(rng.key("check", *labels), BATCH_SIZE)


class CheckedMethod:
    """Wraps a batched method. The first call runs every check; later calls check the result."""

    def __init__(
        self,
        name: str,
        function: Callable,
        checker: MethodChecker,
        *,
        finite: bool = True,
        row_wise: bool = True,
        dynamic_batch: bool = False,
        host_side: bool = False,
    ) -> None:
        """Wraps `function`.

        Args:
            name: The method's name in messages.
            function: The method.
            checker: Supplies the violation log, and whether to use XLA.
            finite: Whether the results must be finite.
            row_wise: Whether each result row must depend only on the same row of the arguments.
            dynamic_batch: Whether the method must be traceable with an unknown batch size.
            host_side: Whether the method keeps state in Python, so that no call can be repeated.
        """
        self._name, self._function = name, function
        self._log, self._jit_compile = checker
        self._finite, self._row_wise, self._dynamic_batch = finite, row_wise, dynamic_batch
        self._host_side = host_side
        self._compiled_function: Callable | None = None
        self._is_checked, self._is_pure = False, True

    def __call__(self, *args: Nest) -> Nest:
        if not self._is_checked:
            return self.run_all_checks(*args)
        with self._log.record_exceptions(f"{self._name} fails"):
            return self._check_result((self._compiled_function or self._function)(*args))

    def run_all_checks(self, *args: Nest) -> Nest:
        """Calls the method twice eagerly, on a subset of rows, and compiled.

        Returns:
            The first call's result. None if the method is optional and not implemented.
        """
        log, is_first_call = self._log, not self._is_checked
        with log.record_exceptions(f"{self._name} fails"):
            result = self._check_result(self._function(*args))
            if self._host_side:
                return result
            second_result = self._function(*args)
        self._is_checked = True
        if result is None:
            return None
        if detail := mismatches.describe_difference(result, second_result):
            self._is_pure = False
            summary = "returns different results for the same arguments (sample only from `keys`)"
            log.record_violation(f"{self._name} {summary}", detail)
        with log.isolate_checks():
            self._check_row_subset(args, result)
        with log.isolate_checks():
            if is_first_call:
                self._check_tracing(args)
            self._check_compiled_result(args, result)
        return result

    def _check_result(self, result: Nest) -> Nest:
        if detail := mismatches.describe_batch_mismatch(result, BATCH_SIZE):
            summary = f"{self._name} must return tensors whose first axis is the batch"
            raise self._log.record_fatal(summary, detail)
        if self._finite and (detail := mismatches.describe_non_finite(result)):
            self._log.record_violation(f"{self._name} returns a value that is not finite", detail)
        return result

    def _check_row_subset(self, args: Nest, result: Nest) -> None:
        with self._log.record_exceptions(f"{self._name} fails on a batch of another size"):
            actual = self._function(*nests.take(args, _SUBSET_ROWS))
        if detail := mismatches.describe_batch_mismatch(actual, len(_SUBSET_ROWS)):
            raise self._log.record_fatal(f"{self._name} assumes a fixed batch size", detail)
        if not (self._row_wise and self._is_pure):
            return
        expected = tf.nest.map_structure(
            lambda leaf: leaf if leaf is None else leaf.numpy()[_SUBSET_ROWS], result
        )
        if detail := mismatches.describe_difference(expected, actual):
            summary = f"{self._name} returns rows that depend on other rows of the batch"
            self._log.record_violation(summary, detail)

    def _trace_function(self, args: Nest) -> Any:
        function = tf.function(self._function, jit_compile=self._jit_compile, autograph=False)
        return function.get_concrete_function(*args)

    def _check_tracing(self, args: Nest) -> None:
        log, hint = self._log, "use tf.where for `if`, and no NumPy on tensors"
        with log.record_exceptions(f"{self._name} cannot be traced ({hint})"):
            traced = self._trace_function(args)
        if detail := mismatches.describe_dynamic_shape(traced.structured_outputs, 0):
            raise log.record_fatal(f"{self._name} must return static shapes", detail)
        self._compiled_function = traced
        if not self._dynamic_batch:
            return
        specs = tf.nest.map_structure(
            lambda leaf: tf.TensorSpec([None, *leaf.shape[1:]], leaf.dtype), args
        )
        summary = f"{self._name} depends on B, which is unknown in an export (reshape with -1)"
        with log.isolate_checks(), log.record_exceptions(summary):
            outputs = self._trace_function(specs).structured_outputs
            if detail := mismatches.describe_dynamic_shape(outputs, 1):
                log.record_violation(summary, detail)

    def _check_compiled_result(self, args: Nest, result: Nest) -> None:
        # Later calls use the compiled function only if it runs here.
        function, self._compiled_function = self._compiled_function, None
        if function is None:
            return
        mode = "under XLA" if self._jit_compile else "as a graph"
        with self._log.record_exceptions(f"{self._name} does not run {mode}"):
            compiled_result = function(*args)
        self._compiled_function = function
        if self._is_pure and (detail := mismatches.describe_difference(result, compiled_result)):
            summary = f"{self._name} returns different results eagerly and {mode}"
            self._log.record_violation(summary, detail)


class MethodChecker(NamedTuple):
    """Calls a domain's methods, and records their violations in `log`."""

    log: ViolationLog
    jit_compile: bool

    def wrap_method(self, name: str, function: Callable, **rules: bool) -> CheckedMethod:
        return CheckedMethod(name, function, self, **rules)

    def call_on_host(self, name: str, function: Callable, *args: Any) -> Any:
        """Calls a method that is not compiled. An exception is a fatal violation."""
        with self.log.record_exceptions(f"{name} fails"):
            return function(*args)

    def require_spec(self, summary: str, batch: Nest, specs: Nest) -> None:
        """Records the fatal violation `summary` unless each row of `batch` matches `specs`."""
        self.log.abort_on_any({summary: mismatches.describe_spec_mismatch(batch, specs)})

    def require_vector(self, name: str, value: Nest, dtype: tf.DType) -> None:
        """Records a fatal violation unless `value` is a tensor [B] of `dtype`."""
        self.require_spec(f"{name} has the wrong dtype or shape", value, tf.TensorSpec([], dtype))

    def check_optional_vector(
        self, name: str, function: Callable, dtype: tf.DType, *args: Nest, **rules: bool
    ) -> np.ndarray | None:
        """Checks an optional method that returns `dtype` [B]. Returns its result, or None."""
        if (result := self.wrap_method(name, function, **rules)(*args)) is None:
            return None
        self.require_vector(name, result, dtype)
        return result.numpy()

    def check_images(self, name: str, render: Callable, *args: Nest) -> None:
        """Checks an optional `draw` method on the first two rows of `args`."""
        with self.log.isolate_checks():
            if (images := self.call_on_host(name, render, *nests.first(args, 2))) is None:
                return
            actual = f"a {type(images).__name__}"
            if isinstance(images, np.ndarray):
                if images.dtype == np.uint8 and images.ndim == 4 and images.shape[::3] == (2, 3):
                    return
                actual = f"{images.dtype} {list(images.shape)}"
            summary = f"{name} must return a uint8 NumPy array [B, H, W, 3]"
            self.log.record_violation(summary, f"the value is {actual} when B is 2")
