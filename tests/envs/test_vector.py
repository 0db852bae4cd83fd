"""What Gymnasium promises of a vector environment, against its own SyncVectorEnv."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import hardcmdp


def pair(name, mode, **arguments):
    theirs = gym.make_vec(f"HardCMDP/{name}", 3, "sync", {"autoreset_mode": mode}, **arguments)
    return gym.make_vec(f"HardCMDP/{name}", 3, autoreset_mode=mode, **arguments), theirs


@pytest.mark.parametrize("limit", [None, 1, 2, 9])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Tree-v0", {"model": 3}),
        ("Smart-v0", {"history": True}),
        ("Covariate-v0", {}),
        ("RandomTrial-v0", {"model": 4}),
    ],
)
def test_a_list_of_seeds_gives_each_copy_its_own_episodes(name, arguments, mode, limit):
    ours, theirs = pair(name, mode, max_episode_steps=limit, **arguments)
    for seeds in ([5, 7, 5], [None, 1, None]):
        assert np.array_equal(ours.reset(seed=seeds)[0], theirs.reset(seed=seeds)[0])
        for actions in np.random.default_rng(0).integers(2, size=(12, 3)):
            for one, other in zip(ours.step(actions)[:4], theirs.step(actions)[:4], strict=True):
                assert np.array_equal(one, other)


@pytest.mark.parametrize("limit", [2, 4, 5])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_time_limit_truncates(mode, limit):
    ours, theirs = pair("Lock-v0", mode, max_episode_steps=limit)
    ours.reset(seed=0), theirs.reset(seed=0)
    for _ in range(12):
        for one, other in zip(ours.step(np.zeros(3, int))[:4], theirs.step(np.zeros(3, int))[:4], strict=True):
            assert np.array_equal(one, other)


def test_seeding_some_copies_leaves_the_others_where_they_are():
    copies = gym.make_vec("HardCMDP/Tree-v0", 2)
    copies.reset(seed=0)
    before = copies.step(np.ones(2, int))[0]
    seen = copies.reset(seed=[3, None], options={"reset_mask": np.array([True, False])})[0]
    assert seen.tolist() == [gym.make("HardCMDP/Tree-v0").reset(seed=3)[0].tolist(), before[1].tolist()]
    assert copies.step(np.ones(2, int))[0][:, 1:].tolist() == [[2, 1], [6, 2]]


def test_a_list_of_seeds_must_have_one_for_each_copy():
    with pytest.raises(hardcmdp.UsageError, match="each of the 3 copies, not 2"):
        gym.make_vec("HardCMDP/Tree-v0", 3).reset(seed=[1, 2])
