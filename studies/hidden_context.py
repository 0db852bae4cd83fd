"""Nair & Doshi-Velez's last open question: does imitation keep its lead when only the expert sees the context?"""

from dataclasses import replace

import hardcmdp
from hardcmdp.studykit import Level, Panel, Setting, Study, Sweep

SIZES = [1, 3, 10, 30, 100, 300, 1000, 3000, 10**4]
STUCK = Level("Imitation with θ hidden", "equal", "regret", lambda: 0.34375, says="its regret is 11/32 at every m")


def panel(title: str, hidden: bool) -> Panel:
    regression = ("batch-q", {}) if hidden else ("fqi", {"functions": "tabular"})
    learners = [
        ("dpl", {}, "expert"),
        ("model-based", {}, "expert"),
        ("model-based", {}, "explore"),
        (*regression, "explore"),
    ]
    series = []
    for name, options, data in learners:
        setting = Setting("Diagnosis-v0", name, {"hidden": hidden}, options, data, truth="worst")
        claims = [STUCK] if hidden and name == "dpl" else []
        series.append(Sweep(setting, "m", SIZES, claims, label=f"{name}, {data} data", trials=2000))
    return Panel(title, "Trajectories m", series, y="regret", scales=("log", "linear"))


FINDING = (
    "Imitation fails when the expert sees something that the learner cannot: imitation's regret stays at {b1[-1]} "
    "however long it watches, while a model learned from 100 exploring trajectories has {b3[4]}."
)
STUDY = Study(
    "hidden_context",
    "What does hiding the context do to imitation?",
    [panel("Diagnosis, θ seen", False), replace(panel("Diagnosis, θ hidden", True), finding=FINDING)],
    "With θ seen, both models have the same optimal policy, so a learner that knows the "
    "class needs no data, and tabular FQI stands in for batch Q-learning. With θ hidden, regret is against the best "
    "policy that does not see it.",
    answer="It removes its lead. With θ seen, imitation's regret is {a1[0]} after one trajectory. With θ hidden it is "
    "still {b1[-1]} after 10,000, and a model learned from those has {b2[-1]}. From 100 trajectories that "
    "explore, the model's regret is {b3[4]}.",
)

if __name__ == "__main__":
    hardcmdp.main(STUDY)
