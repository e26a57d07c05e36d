"""The labels from which random keys are derived.

Each value selects a random stream. Changing one changes every result that depends on it, and a
resumed run would no longer equal an uninterrupted one.
"""

from typing import Final

# Iteration contexts.
TRAINING_STREAM: Final = "train"
EVALUATION_STREAM: Final = "eval"

# Agents.
ROLLOUT: Final = "play"
GENERATION: Final = "build"
UPDATE: Final = "train"
EPISODE_START: Final = "start"
EPISODE_RESTART: Final = "restart"
POLICY: Final = "policy"
NEXT_ACTION: Final = "next"

# The driver.
AGENT_SELECTION: Final = "seat"
SINGLE_AGENT_SELECTION: Final = "alone"

# Curricula.
ADVERSARY_SELECTION: Final = "adversary"
RANDOM_LEVELS: Final = "random levels"
FILE_LEVELS: Final = "level files"
MIX_RANDOM_LEVELS: Final = "RandomSource"
MIX_FILE_LEVELS: Final = "FileSource"
REPLAY: Final = "replay"
MUTATION: Final = "edit"
CANDIDATE_LEVELS: Final = "scout"
CANDIDATE_ROLLOUTS: Final = "scouting"
FINGERPRINT: Final = "fingerprint"
RETURN_MODEL: Final = "return model"

# Metrics.
TUNE_EVALUATION: Final = "tune"
BUFFER_METRICS: Final = "summary"
REFERENCE_LEVELS: Final = "reference"

# Evaluation and rendering.
EVALUATION: Final = "evaluate"
EPISODE_LEVEL: Final = "level"
WORST_CASE_POOL: Final = "pool"
WORST_CASE_RANKING: Final = "rank"
WORST_CASE_SCORING: Final = "score"
BASELINE_STATE: Final = "state"
ACTOR: Final = "actor"
RENDERED_LEVEL: Final = "view"
