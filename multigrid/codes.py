"""MiniGrid's integer codes for cell types, directions and actions."""

import numpy as np

HIDDEN, FLOOR, WALL, DOOR, KEY, GOAL, LAVA, AGENT = map(np.uint8, (0, 1, 2, 4, 5, 8, 9, 10))
OPEN_DOOR = np.uint8(11)  # Not in MiniGrid, where it is a state of DOOR. A level's door is locked.
NUM_CELL_TYPES = int(OPEN_DOOR) + 1

# The observation channels (type, color, state) of each cell type. Walls are gray, the goal green,
# and the key and the door yellow. The door's state is 2 if it is locked, and 0 if it is open.
CELL_CHANNELS = np.zeros((NUM_CELL_TYPES, 3), np.uint8)
CELL_CHANNELS[:, 0] = range(NUM_CELL_TYPES)
CELL_CHANNELS[[WALL, GOAL, KEY], 1] = 5, 1, 4
CELL_CHANNELS[[DOOR, OPEN_DOOR]] = (DOOR, 4, 2), (DOOR, 4, 0)

# The (x, y) unit vector of each direction. x increases to the right, and y downward.
DIRECTION_VECTORS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)], np.int32)
NUM_DIRECTIONS = len(DIRECTION_VECTORS)
ANY_DIRECTION = -1

TURN_LEFT, TURN_RIGHT, FORWARD, TOGGLE = 0, 1, 2, 5
NUM_ACTIONS = 7  # Pick up, drop and done are no-ops. So is toggle, except at a locked door.

MAX_GRID_SIZE = 201  # The maximum height and width, including the border.
