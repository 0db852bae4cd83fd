"""How near the search for the hardest instance comes to known ones, from random starts."""

import time

import numpy as np
import pytest

import hardcmdp
from exact import two_arm_regret, two_arms
from hardcmdp.studies.hardest_horizon import self_loop

pytestmark = pytest.mark.coverage

TABULAR = {"options": {"functions": "tabular"}, "data": "iid"}


@pytest.mark.parametrize(("m", "worst"), [(20, 0.03903), (80, 0.01911)])
def test_two_arms(note, m, worst):
    shares, seconds = [], []
    for seed in range(10):
        began = time.perf_counter()
        found = hardcmdp.hardest(two_arms(), "fqi", vary={"rewards": (0, 1)}, at=m, seed=seed, jobs=1, **TABULAR)
        seconds.append(time.perf_counter() - began)
        shares.append(two_arm_regret(found.params["rewards"].ravel(), m) / worst)
    detail = f"the least share is {min(shares):.3f}, and the slowest took {max(seconds):.0f} s"
    note(f"Seeds of 10 within 5% of the two-arm worst case, m = {m}", sum(s > 0.95 for s in shares), ("≥", 9), detail)
    assert sum(share > 0.95 for share in shares) >= 9


@pytest.mark.xfail(reason="some seeds miss this target: see docs/performance.md", raises=AssertionError)
@pytest.mark.parametrize("seed", range(2, 8))
def test_the_self_loop(note, seed):
    """Seeds 0 and 1 are those on which the search's steps were chosen."""
    blank = hardcmdp.ArrayCMDP(
        transitions=np.full((2, 1, 4, 2, 4), 1 / 4), rewards=np.zeros((2, 1, 4, 2)), horizon=16, bernoulli=True
    )
    began = time.perf_counter()
    found = hardcmdp.hardest(blank, "fqi", vary={"rewards": (0, 1), "transitions": None}, seed=seed, jobs=2, **TABULAR)
    detail = f"m* = {found.measurement.m_star:,} in {time.perf_counter() - began:.0f} s"
    known = hardcmdp.measure(self_loop(16), "fqi", **TABULAR).m_star
    note(f"m* found at L = 16, over the self-loop's, seed {seed}", found.measurement.m_star / known, ("≥", 0.5), detail)
    assert found.measurement.m_star >= 0.5 * known
