import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import hardcmdp
from hardcmdp.registry import CONSTRUCTIONS

pytestmark = pytest.mark.bench


def vector_steps(env_id, steps=200):
    env = gym.make_vec(env_id, 4096, vectorization_mode="vector_entry_point")
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(steps, 4096))
    env.reset(seed=0)
    return lambda: [env.step(row)[1][0] for row in actions]


def single_steps(env_id, steps=20_000):
    env = gym.make(env_id)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_vector(race, note, name):
    ours, theirs = race(vector_steps(f"HardCMDP/{name}"), vector_steps("CartPole-v1"))
    target = 1.8 if any(kind in name for kind in ("Tree", "Derangement", "Bandit")) else 1
    note(
        f"Vector steps, {name} over CartPole",
        theirs / ours,
        ("≥", target),
        f"{200 * 4096 / ours / 1e6:.0f} million a second",
    )


@pytest.mark.parametrize("name", [name for name in CONSTRUCTIONS if hardcmdp.construct(name).planner.tabular])
def test_single(race, note, name):
    ours, theirs = race(single_steps(f"HardCMDP/{name}"), single_steps("FrozenLake-v1"), rounds=5)
    note(f"Steps through gym.make, {name} over FrozenLake", theirs / ours, ("≥", 2), f"{ours / 0.02:.1f} µs each")


def test_import(race, note):
    def importing(module):
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    ours, theirs = race(importing("hardcmdp"), importing("gymnasium"), rounds=30)
    note("Time to import, over gymnasium's", ours / theirs, ("≤", 1.3))
