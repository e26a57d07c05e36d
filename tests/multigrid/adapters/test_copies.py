"""Pickling and deep-copying the Gymnasium envs in mid-episode."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

import multigrid
from multigrid import Level, MultiGridEnv

MINI_DOMAIN = multigrid.maze("MiniAdversarial")
ENV_FACTORIES = {
    "fixed level": lambda: MultiGridEnv(Level.from_text("S.G"), max_steps=4),
    "held-out id": lambda: gymnasium.make("MultiGrid-MiniCluttered-Lava-Minigrid-v0", max_steps=4),
    "adversarial id": lambda: gymnasium.make("MultiGrid-MiniAdversarial-v0", max_steps=4),
    "suite entry": lambda: MultiGridEnv(MINI_DOMAIN.suite("tune")[-1].sample, max_steps=4),
    "builder": lambda: gymnasium.make("MultiGrid-MiniAdversarialBuilder-v0"),
    "vector": lambda: gymnasium.make_vec("MultiGrid-MiniAdversarial-v0", 3, max_episode_steps=2),
}


def collect_transitions(env, step_count):
    transitions = []
    for _ in range(step_count):
        transitions.append(env.step(env.action_space.sample()))
        if isinstance(env, gymnasium.Env) and any(transitions[-1][2:4]):
            transitions.append(env.reset())
    return transitions


@pytest.mark.parametrize("env_factory", ENV_FACTORIES.values(), ids=ENV_FACTORIES)
def test_copied_env_continues_identically(env_factory):
    env = pickle.loads(pickle.dumps(env_factory()))
    env.reset(seed=0)
    env.action_space.seed(0)
    collect_transitions(env, 7)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = collect_transitions(env, 40)
    for env_copy in copies:
        np.testing.assert_equal(collect_transitions(env_copy, 40), expected)
