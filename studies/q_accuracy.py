"""Murphy, Theorems 1 and 2: the bounds grow as ε⁻⁴ and ε⁻², and the truth depends on the margin."""

import hardcmdp
from hardcmdp.studykit import Panel, Setting, Study, Sweep
from hardcmdp.studykit.theorems import q_learning

CUE = Setting("Cue-v0", "batch-q")
COVARIATE = Setting("Covariate-v0", "batch-q", {"dimension": 1})
NARROW = Setting("Cue-v0", "batch-q", {"gap": 0.015}, epsilon=0.01)
ACCURACIES = [0.1 / 2**k for k in range(7)]
CLAIMS = q_learning(-4, -2)

SHRINKING = Sweep(CUE, "epsilon", ACCURACIES, CLAIMS, also=lambda epsilon: {"gap": 1.5 * epsilon})
MARGIN = Sweep(COVARIATE, "epsilon", [0.0025 / 2**k for k in range(5)], CLAIMS)
CONFIDENCE = Sweep(NARROW, "delta", [0.1, 0.03, 0.01, 0.003, 0.001, 0.0003], q_learning(1, 1), precision=0.4)

STUDY = Study(
    "q_accuracy",
    "What do accuracy and confidence cost in batch Q-learning?",
    [
        Panel("A gap that shrinks: Cue, gap = 1.5ε", "Accuracy ε", [SHRINKING]),
        Panel("A margin: Covariate", "Accuracy ε", [MARGIN]),
        Panel("A fixed gap: Cue, gap = ¼", "Accuracy ε", [Sweep(CUE, "epsilon", ACCURACIES, CLAIMS)]),
        Panel("Confidence: Cue, gap = 0.015", "Failure probability δ", [CONFIDENCE], scales=("log", "linear")),
    ],
    "ε is the regret allowed. The theorems' own ε is that over 12√L in Theorem 1, and over 8 in Theorem 2. "
    "A normal tail has a factor 1/√n, which lifts the fitted power of ln(1/δ) a little above its limit of 1.",
)

if __name__ == "__main__":
    hardcmdp.main(STUDY)
