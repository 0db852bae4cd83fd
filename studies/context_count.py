"""Nair & Doshi-Velez, Theorem 5.2: contexts cost samples when each has its own model, and otherwise nothing."""

from math import log

import hardcmdp
from hardcmdp.bounds import nair
from hardcmdp.studykit import Panel, Rate, Setting, Study, Sweep
from hardcmdp.studykit.theorems import UNION

DEPTHS = list(range(3, 10))
CONTEXTS = [192 * 2**k for k in range(6)]

LINEAR = Rate("Theorem 5.2, |Θ|", "lower", None, nair.theorem_5_2_contexts, says="m = Ω(|Θ|/(Lε²))")
APART = Rate("Section 5.2, independent contexts", "lower", 1, nair.theorem_5_2_contexts, says="m = Ω(|Θ|)")
LOG_MODELS = Rate("Corollary 5.3.1", "upper", 1, nair.corollary_5_3_1, says="m = O(C·L⁶·ln(L|H|/δ)/ε²)")


def leaves(n_leaves: int) -> float:
    return n_leaves


def log_models(n_models: int) -> float:
    return log(n_models)


SHARED, NEEDLE, OWN = (Setting(f"{name}Tree-v0", "model-based") for name in ("Permutation", "Needle", "Independent"))
BY_LEAVES = [
    Sweep(SHARED, "horizon", DEPTHS, [LINEAR], label="PermutationTree, |Θ| = K", axis=leaves, factor=UNION),
    Sweep(NEEDLE, "horizon", DEPTHS, label="NeedleTree, |Θ| = 1", axis=leaves, factor=UNION),
]
BY_CONTEXTS = [Sweep(OWN, "n_contexts", CONTEXTS, [APART], label="IndependentTree")]
FQI = Setting("IndependentTree-v0", "fqi")
BY_MODELS = [
    Sweep(SHARED, "horizon", DEPTHS, label="PermutationTree", axis=log_models),
    Sweep(NEEDLE, "horizon", DEPTHS, label="NeedleTree", axis=log_models),
    Sweep(FQI, "n_contexts", CONTEXTS, [LOG_MODELS], label="IndependentTree, fqi", axis=log_models),
]

STUDY = Study(
    "context_count",
    "Do more contexts need more samples?",
    [
        Panel("One model for all contexts", "Leaves K", BY_LEAVES),
        Panel("A model for each context (K = 8)", "Contexts |Θ|", BY_CONTEXTS),
        Panel("The class's size alone does not decide", "ln |H|", BY_MODELS),
    ],
    "The learner is model-based unless named, on iid data. PermutationTree needs what the one-context NeedleTree "
    "needs, so its growth comes from the leaves, and C with them. The trees' F is not complete.",
)

if __name__ == "__main__":
    hardcmdp.main(STUDY)
