"""Reading what earlier releases stored. The files themselves are never rewritten."""

import copy
import re
from typing import Any

# As they were in format 1's release, whatever is added later.
SYMMETRIC = (
    "Tree NeedleTree PermutationTree IndependentTree PermutationBandit FirstRoundBandit "
    "Shattered Cliff NoisyExpert Lock"
)
SINGLE = "Cue Amplifier Covariate Mismatch Smart RandomTrial"
BUILT_IN = "dpl model-based posterior fqi halving batch-q incremental-q srm-q policy-search"


def from_format_1(study: dict[str, Any]) -> dict[str, Any]:
    """A sweep was an average over models unless its commands pin one, and did not say whether they are alike."""
    study = copy.deepcopy(study)
    for series in (series for panel in study["panels"] for series in panel["series"] if "commands" in series):
        commands, name = " ".join(series["commands"]), series["construction"].removesuffix("-v0")
        uniform = not re.search(r'exploration(=|": \[)', commands)
        symmetric = (
            name in SYMMETRIC.split()
            and series["construction"].endswith("-v0")
            and series["learner"] in BUILT_IN.split()
        )
        symmetric |= name == "Derangement" and series["learner"] in ("model-based", "posterior")  # they see only leaves
        series["unchecked"] = series["variable"] != "m"
        series["truth"] = "pinned" if re.search(r"--set '?model=", commands) and name != "RandomTrial" else "average"
        series["alike"] = name in [*SINGLE.split(), "ArrayTrial"] or (symmetric and uniform)
    return study
