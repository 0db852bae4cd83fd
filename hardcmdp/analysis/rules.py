"""A stage's decision rule, in words."""

import re
from collections import defaultdict

from hardcmdp.analysis.learning import Learned
from hardcmdp.analysis.matrices import PART, ModelMatrix
from hardcmdp.arrays import Floats

Score = dict[str, float]
"""A linear function of the history: each term's coefficient, with the constant under ""."""


def rule(design: ModelMatrix, learned: Learned) -> str:
    """Which treatment to give, from each one's gain in Q over the reference."""
    labels, actions = design.treatment.names, learned.actions[0, design.treated]
    scores = [_score(design, learned.coefficients, action) for action in range(len(labels))]
    gains = [_minus(score, scores[0]) for score in scores]
    only_rounding = learned.tied == len(actions) and not actions.any()
    if only_rounding or not any(term for gain in gains for term in gain):
        return f"Give everyone {labels[actions[0]]}."
    if len(labels) == 2:
        return f"Give {labels[1]} if {_is_positive(gains[1])}; otherwise give {labels[0]}."
    each = "; ".join(f"{label} scores {_written(gain)}" for label, gain in zip(labels, gains, strict=True))
    return f"Give the treatment with the highest score: {each}."


def _score(design: ModelMatrix, coefficients: Floats, action: int) -> Score:
    """Q with the treatment set to `action`."""
    score: Score = defaultdict(float)
    for feature, coefficient in zip(design.features, coefficients, strict=True):
        factors = []
        for part in feature.removeprefix("Intercept").split(":"):
            match = PART.fullmatch(part)
            if not (match and match[3]):
                factors.append(design.restore(part))
            elif (labels := design.labels[match[1]]) is not design.treatment:
                factors.append(f"[{labels.column} is {labels.names[int(match[3])]}]")
            elif int(match[3]) != action:
                break
        else:
            score[" * ".join(factors)] += coefficient
    return score


def _minus(score: Score, reference: Score) -> Score:
    differences = {term: score.get(term, 0) - reference.get(term, 0) for term in ["", *score, *reference]}
    return {term: difference for term, difference in differences.items() if difference}


def _is_positive(gain: Score) -> str:
    """With one term, as a threshold on it."""
    terms = [term for term in gain if term]
    if len(terms) > 1 or "[" in terms[0]:
        return f"{_written(gain)} > 0"
    slope = gain[terms[0]]
    return f"{terms[0]} {'>' if slope > 0 else '<'} {-gain.get('', 0) / slope + 0.0:.6g}"


def _written(score: Score) -> str:
    terms = (f"{'-' if value < 0 else '+'} {abs(value):.6g}{term and ' * '}{term}" for term, value in score.items())
    return re.sub(r"^\+ |(?<=^-) ", "", " ".join(terms)) or "0"
