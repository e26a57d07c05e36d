"""Published zero-shot solved rates, with their sources."""

from uedcore.domain import Published

_ACCEL12_RESULTS = Published(
    {"ACCEL": 0.90, "Robust PLR": 0.71, "DR": 0.62, "PAIRED": 0.39, "Minimax": 0.05},
    source="Parker-Holder et al., 2022 (arXiv 2203.01302), Table 5.",
    protocol=(
        "Means of 5 seeds, 100 sampled episodes per maze, after 250-370M steps with an LSTM of 256 "
        "units and all 7 actions. Its PAIRED and Minimax had 25 walls. Unless your runs use that "
        "protocol, these are reference values and not a controlled comparison. SixteenRooms, "
        "Labyrinth and Maze were used for tuning, in that paper and in this project."
    ),
)
_WORST_PERCENTILE_RESULTS = Published(
    {"SFL": 0.87, "ACCEL": 0.79, "Robust PLR": 0.78, "DR": 0.56},
    source="Estimated from a figure in github.com/amacrutherford/sampling-for-learnability.",
    protocol=(
        "The worst 1% of the authors' 10,000 random solvable 60-wall levels, after 295M steps with "
        "an LSTM of 256 units. That repository's result files report 0.65 for SFL."
    ),
)


def get_published_results(suite: str, size: int) -> Published | None:
    """Returns the published results on `suite`, or None if there are none.

    Worst-case evaluation uses the training grid, so it is comparable only at the published `size`.
    """
    if suite == "worst 1%" and size == 15:
        return _WORST_PERCENTILE_RESULTS
    return _ACCEL12_RESULTS if suite == "accel12" else None
