"""Stored claims that the models are alike, where they are not."""

import pytest

from hardcmdp.studykit import migration


@pytest.mark.parametrize(
    ("learner", "flags", "alike"),
    [
        ("dpl", "--expert-share 0", False),
        ("dpl", "--expert-share 0.2", False),
        ("lcb", "--expert-share 1e-05", False),
        ("dpl", "--expert-share 1", True),
        ("dpl", "--option policies=tabular --expert-share 0", True),
        ("lcb", "--expert-share 0.0", True),
    ],
)
def test_a_worst_model_that_was_never_sought_is_read_as_pinned(learner, flags, alike):
    command = f"hardcmdp measure NeedleTree-v0 --learner {learner} {flags} --truth worst"
    series = {"construction": "NeedleTree-v0", "learner": learner, "commands": [command], "truth": "worst"}
    series["alike"] = True
    migration.update({"panels": [{"series": [series]}]}, 2)
    assert (series["alike"], series["truth"]) == (alike, "worst" if alike else "pinned")
