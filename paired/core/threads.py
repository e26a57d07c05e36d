"""Sets TensorFlow's thread count, which is fixed once the runtime is initialized."""

import os
import sys

_INTRA_OP_VARIABLE = "TF_NUM_INTRAOP_THREADS"
_INTER_OP_VARIABLE = "TF_NUM_INTEROP_THREADS"


def set_thread_count(count: int) -> list[str]:
    """Sets the size of TensorFlow's thread pools without importing it.

    Returns:
        One warning if TensorFlow is already initialized with another count, otherwise none.
    """
    if "tensorflow" not in sys.modules:
        os.environ[_INTRA_OP_VARIABLE] = os.environ[_INTER_OP_VARIABLE] = str(count)
        return []
    threading = sys.modules["tensorflow"].config.threading
    try:
        threading.set_intra_op_parallelism_threads(count)
        threading.set_inter_op_parallelism_threads(count)
    except RuntimeError:
        actual_count = (
            threading.get_intra_op_parallelism_threads()
            or int(os.environ.get(_INTRA_OP_VARIABLE, 0))
            or os.process_cpu_count()  # TensorFlow's default uses affinity, and ignores quotas.
        )
        if actual_count != count:
            return [
                f"TensorFlow is already running on {actual_count} threads, not num_threads={count}."
            ]
    return []
