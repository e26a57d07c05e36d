"""The labels from which this package derives random keys.

Each value selects a random stream. Changing one changes every result that depends on it.
"""

from typing import Final

SAMPLE: Final = "draw"
RESAMPLE: Final = "again"
MUTATED_PARAMETER: Final = "which"
