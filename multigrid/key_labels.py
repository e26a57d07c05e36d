"""The labels from which the maze domain derives random keys.

Each value selects a random stream. Changing one changes every level and episode that depends on it.
"""

from typing import Final

# Generators and builders.
START: Final = "start"
GOAL: Final = "goal"
DIRECTION: Final = "direction"

# Generators.
SCATTERED_CELLS: Final = "cells"
OBSTACLE_COUNT: Final = "count"
HORIZONTAL_WALL_GAPS: Final = "across"
OPTIONAL_GAPS: Final = "coins"
FIRST_GAP: Final = "before"
SECOND_GAP: Final = "after"
CROSSING_LINES: Final = "lines"
CORNERS: Final = "ends"
DOOR: Final = "door"

# Builders.
INITIAL_WALLS: Final = "walls"
NOISE_INPUT: Final = "noise"
GOAL_NOISE: Final = "slip"

# Mutation and metrics.
MUTATION_TYPE: Final = "kind"
MOVED_OBJECT: Final = "object"
WALL_RESHUFFLE: Final = "reshuffle"

# Adapters and interactive sessions.
TF_ENVIRONMENT: Final = "environment"
EPISODE_LEVEL: Final = "level"
EPISODE_START: Final = "start"
NEXT_EPISODE: Final = "next"
SESSION_RESTART: Final = "restart"
