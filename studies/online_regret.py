"""Theorem 5.2 sets passive data against a simulator. Where does a learner that plays its own episodes stand?"""

from collections.abc import Sequence

import hardcmdp
from hardcmdp.studykit import Panel, Rate, Setting, Study, Sweep

EPISODES = [2**k for k in range(5, 12)]
ROOT = Rate("Minimax regret, √m", "equal", 0.5, says="with a gap of order 1/√m, cumulative regret grows as √m")


def learners(env: str, variable: str, values: Sequence[int], **params: int) -> list[Sweep]:
    """`ucbvi` ignores the class of models and needs most episodes, so it is spared the largest size."""
    data = {"model-based": "explore", "ucbvi": "online", "psrl": "online", "halving": "active"}
    return [
        Sweep(
            Setting(env, name, params, data=kind, epsilon=0.2),
            variable,
            values[: -1 if name == "ucbvi" else None],
            label=f"{name}, {kind}",
            precision=3 if kind == "online" else 1,
        )
        for name, kind in data.items()
    ]


def cumulative(learner: str, shrinking: bool) -> Sweep:
    setting = Setting("PermutationBandit-v0", learner, {"n_arms": 4, "epsilon": 0.2})
    if not shrinking:
        return Sweep(setting, "m", EPISODES, label=f"{learner}, fixed gap", trials=400)
    label = f"{learner}, gap 1.5/√m"
    return Sweep(setting, "m", EPISODES, [ROOT], label=label, also=lambda m: {"epsilon": m**-0.5}, trials=400)


STUDY = Study(
    "online_regret",
    "What does playing online buy, and what does it cost along the way?",
    [
        Panel("NeedleTree", "Horizon L", learners("NeedleTree-v0", "horizon", [2, 3, 4, 5]), scales=("linear", "log")),
        Panel(
            "PermutationTree (L = 2)", "Leaves K", learners("PermutationTree-v0", "n_actions", [2, 4, 8, 16], horizon=2)
        ),
        Panel("PermutationBandit (L = 4)", "Arms K", learners("PermutationBandit-v0", "n_arms", [2, 4, 8, 16])),
        Panel(
            "PermutationBandit (K = 4)",
            "Episodes m",
            [cumulative(name, shrinking) for name in ("ucbvi", "psrl") for shrinking in (False, True)],
            y="cumulative regret",
        ),
    ],
    "In (a) to (c), ε = 0.2. An episode of a tree tries one leaf, where a simulator's context allows L. Optimism "
    "learns each context apart, and the others know the class of models. In (d) each point is a pass of its own.",
    answer="Part of what a simulator buys. On the tree at L = 5, posterior sampling needs {a3[-1]} episodes, between "
    "{a1[-1]} passive ones and {a4[-1]} contexts of a simulator. Where the gap shrinks as 1/√m, cumulative "
    "regret has exponent {d2.rate} for optimism and {d4.rate} for posterior sampling; at a fixed gap it has "
    "{d1.rate} and {d3.rate}.",
)

if __name__ == "__main__":
    hardcmdp.main(STUDY)
