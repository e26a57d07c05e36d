"""Selection of the placement builder."""

from multigrid.builders.key_door import KeyDoorBuilder
from multigrid.builders.placement import PlacementBuilder
from multigrid.maze_settings import MazeSettings


def create_placement_builder(settings: MazeSettings) -> PlacementBuilder:
    """Creates the builder whose actions are cell indices, for a plain or a key-door maze."""
    return (KeyDoorBuilder if settings.key_door else PlacementBuilder)(settings)
