import numpy as np
import pytest

from paired.agents.advantages import compute_gae


@pytest.mark.parametrize(
    ("rewards", "ends", "bootstrap", "expected"),
    [
        # Values are 0.5, 0.6, 0.7; gamma is 0.9 and lambda 0.5, so TD errors decay by 0.45.
        # Success on step 2, and a final bootstrap value of 0.8: errors 0.04, 0.4, 0.02.
        ([0, 1, 0], [0, 1, 0], [0, 0, 0.8], [0.04 + 0.45 * 0.4, 0.4, 0.02]),
        # A terminal timeout on step 2: errors 0.04, -0.6, 0.02.
        ([0, 0, 0], [0, 1, 0], [0, 0, 0.8], [0.04 - 0.45 * 0.6, -0.6, 0.02]),
        # A timeout on step 2 with a bootstrap value of 0.4: errors 0.04, -0.24, 0.02.
        ([0, 0, 0], [0, 1, 0], [0, 0.4, 0.8], [0.04 - 0.45 * 0.24, -0.24, 0.02]),
        # No episode ends: errors 0.04, 0.03, 0.02.
        ([0, 0, 0], [0, 0, 0], [0, 0, 0.8], [0.04 + 0.45 * 0.039, 0.039, 0.02]),
        # A reward on the last step: errors 0.04, 0.03, 0.3.
        ([0, 0, 1], [0, 0, 1], [0, 0, 0], [0.04 + 0.45 * 0.165, 0.165, 0.3]),
    ],
)
def test_gae_matches_worked_examples(rewards, ends, bootstrap, expected):
    rewards, values, bootstrap = np.float32([[rewards], [[0.5, 0.6, 0.7]], [bootstrap]])
    actual = compute_gae(rewards, values, np.bool_([ends]), bootstrap, 0.9, 0.5)
    np.testing.assert_allclose(actual[0], expected, atol=1e-6)
