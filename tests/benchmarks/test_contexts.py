import time

import pytest

import hardcmdp

pytestmark = pytest.mark.bench
CASES = [("RotationTree-v0", "model-based"), ("Halfspace-v0", "dpl"), ("Dosing-v0", "model-based")]


@pytest.mark.parametrize(("env", "learner"), CASES)
def test_time_is_linear_in_m(note, env, learner):
    def seconds(m):
        began = time.perf_counter()
        hardcmdp.measure(env, learner, at=[m], trials=100, jobs=1)
        return time.perf_counter() - began

    few = min(seconds(4000), seconds(4000))
    note(f"Time at m = 40,000 over that at 4,000, {env}", seconds(40_000) / few, ("≤", 12))
