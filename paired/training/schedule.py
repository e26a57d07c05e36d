"""The position on the learning-rate schedule, which stays continuous when a run is extended."""

_MAX_GROWTH = 1.1  # Of the remaining fraction of the schedule, in one iteration.


def compute_progress(iteration: int, num_train_steps: int, previous_progress: float) -> float:
    """Computes the fraction of the schedule that is complete at the start of `iteration`.

    That is `iteration / num_train_steps`, except after `num_train_steps` was raised. The fraction
    then ramps from `previous_progress`, that of the last iteration, to the longer schedule.
    """
    return max(iteration / num_train_steps, 1 - _MAX_GROWTH * (1 - previous_progress))


def count_ramp_iterations(iteration: int, num_train_steps: int, previous_progress: float) -> int:
    """Counts the iterations from `iteration` on in which the learning rate rises."""
    for index in range(iteration, num_train_steps):
        progress = compute_progress(index, num_train_steps, previous_progress)
        if progress >= previous_progress:
            return index - iteration
        previous_progress = progress
    return num_train_steps - iteration
