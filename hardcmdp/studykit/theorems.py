"""The claims that several studies make."""

from functools import partial
from math import log

from hardcmdp.bounds import murphy, nair
from hardcmdp.studykit.claims import Rate

UNION = ("ln(K/δ)", lambda n_variants, delta: log(n_variants / delta))
"""The factor that a union bound over K candidates costs maximum likelihood."""
ROUNDS = ("log₂ K", lambda n_variants: log(n_variants, 2))
"""The factor that its rounds cost sequential halving."""


def bandit(source: str, exponent: float) -> list[Rate]:
    """Appendix A.2's lower bound, as stated and one step earlier in its proof."""
    bound, per = (nair.permutation_bandit, "ε²L") if source == "A.2.2" else (nair.first_round_bandit, "ε²")
    sharp = f"m ≥ 4K(1 − δ − 1/K)²/(−ln(1 − 9ε²){'·L' if source == 'A.2.2' else ''})"
    return [
        Rate(source, "lower", exponent, bound, says=f"m ≥ K/(162{per})", constants=True),
        Rate(f"{source}, sharp form", "lower", exponent, partial(bound, sharp=True), says=sharp, constants=True),
    ]


def imitation(lower: float, upper: float) -> list[Rate]:
    """Theorems 4.3 and 4.2 with these exponents, on a construction whose contexts have a `dimension`."""
    return [
        Rate("Theorem 4.3", "lower", lower, nair.theorem_4_3, says="m = Ω(L(d + ln(1/δ))/ε)"),
        Rate(
            "Theorem 4.2",
            "upper",
            upper,
            nair.theorem_4_2,
            says="m = O(L⁴d/ε² · (ln(Ld/ε) + (d/L)·ln(LA) + L²·ln(1/δ)))",
        ),
    ]


def q_learning(first: float | None = None, second: float | None = None) -> list[Rate]:
    """Murphy's two upper bounds, with their exponents. A regret of ε is their value error, not their ε."""

    def theorem_1(constants: murphy.Constants, epsilon: float, delta: float, corrected: bool = False) -> float:
        return 10 ** murphy.theorem_1_samples(constants, value_error=epsilon, delta=delta, corrected=corrected)

    def theorem_2(constants: murphy.Constants, epsilon: float, delta: float) -> float:
        return 10 ** murphy.theorem_2_samples(constants, value_error=epsilon, delta=delta)

    mended, says = partial(theorem_1, corrected=True), "n from (9), with (1 + M′)⁴, is enough"
    return [
        Rate("Murphy, Theorem 1", "upper", first, theorem_1, says="n from condition (9) is enough", constants=True),
        Rate("Murphy, Theorem 1, corrected", "upper", first, mended, says=says, constants=True),
        Rate("Murphy, Theorem 2", "upper", second, theorem_2, says="n from condition (14) is enough", constants=True),
    ]
