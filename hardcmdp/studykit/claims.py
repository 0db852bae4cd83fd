"""What a theorem says of a series."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from hardcmdp import checks

Formula = Callable[..., float]
"""A function of one point of a sweep. Its parameters are filled by name: see `series.Case`."""


@dataclass(frozen=True)
class Rate:
    """The series grows at least ("lower"), at most ("upper") or exactly ("equal") at a rate.

    `exponent` is the predicted rate; left out, it is the bound's own over the points judged. With `constants`, the
    bound's values are claimed too, and not only its slope. `bound` is a formula, or a quantity that the series gives.
    A sweep's log factor is divided out of the measurement alone, so state the exponent of a bound that has it too.
    """

    source: str
    side: str
    exponent: float | None = None
    bound: Formula | str | None = None
    _: KW_ONLY
    says: str = ""
    constants: bool = False

    def __post_init__(self) -> None:
        checks.choice("side", self.side, ["lower", "upper", "equal"])
        if self.bound is None and (self.exponent is None or self.constants):
            raise checks.UsageError(f"{self.source} needs a bound, to have constants or to leave its exponent out")


@dataclass(frozen=True)
class Level:
    """A quantity is at most ("upper") or exactly ("equal") a bound: at every point, or with `limit` at the last."""

    source: str
    side: str
    quantity: str
    bound: Formula | str
    _: KW_ONLY
    says: str = ""
    limit: bool = False

    def __post_init__(self) -> None:
        checks.choice("side", self.side, ["upper", "equal"])


Claim = Rate | Level
