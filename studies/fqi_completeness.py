"""Nair & Doshi-Velez, Theorem 5.3: without completeness, FQI over two functions needs exponentially many samples."""

import hardcmdp
from hardcmdp.bounds import nair
from hardcmdp.studykit import Panel, Rate, Setting, Study, Sweep

HORIZONS = list(range(4, 19))
SAYS = "m = O(C·L⁶·ln(L|F|/δ)/ε²)"


def sweep(learner: str, label: str, claim: Rate, **options: str) -> Sweep:
    setting = Setting("FqiTrap-v0", learner, options=options, epsilon=0.4, truth="worst")
    return Sweep(setting, "horizon", HORIZONS, [claim], label=label)


REALIZABLE = Rate("Theorem 5.3", "upper", None, nair.theorem_5_3, says=f"with Q* in F, {SAYS}")
COMPLETE = Rate("Theorem 5.3", "upper", None, nair.theorem_5_3, says=f"with a complete F, {SAYS}")
MODELS = Rate("Corollary 5.3.1", "upper", None, nair.corollary_5_3_1, says="m = O(C·L⁶·ln(L|H|/δ)/ε²)")
SWEEPS = [
    sweep("fqi", "fqi over F", REALIZABLE),
    sweep("fqi", "fqi over all tables", COMPLETE, functions="tabular"),
    sweep("model-based", "model-based", MODELS),
]

STUDY = Study(
    "fqi_completeness",
    "Is realizability enough for fitted Q-iteration?",
    [Panel("FqiTrap, ε = 0.4", "Horizon L", SWEEPS, scales=("linear", "log"))],
    "C = 3(L + 4), and F, of two functions, holds Q*, but ε_FF = 7/(9C) is not 0. The tables are a complete class; "
    "they are held to the bound for two functions, which is the stricter.",
)

if __name__ == "__main__":
    hardcmdp.main(STUDY)
