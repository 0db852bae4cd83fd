"""What a fit found: as attributes, as JSON values, as text, and as a file of recommendations."""

import textwrap
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hardcmdp import files
from hardcmdp.analysis.weighting import HeldOut
from hardcmdp.checks import UsageError

OPTIMISM = (
    "This estimate tends to be too high: the same data choose the best treatments and score them, so noise counts as "
    "gain. It also takes the models to be right."
)


@dataclass(frozen=True)
class StageFit:
    """One stage's Q-function and rule. Counts are by label, lowest first, over those treated at this stage."""

    treatment: str
    model: str
    participants: int
    reference: str
    coefficients: dict[str, float]
    rule: str
    received: dict[str, int]
    recommended: dict[str, int]
    tied: int
    """How many have several best treatments, and are recommended the lowest."""


@dataclass(frozen=True, eq=False)
class TableFit:
    """The result of `fit_table`. Print it for a summary."""

    value: float
    """The mean over participants of the largest first-stage Q. It is optimistic."""
    held_out: HeldOut | None
    """The importance-weighted value and its interval, if the probabilities were given."""
    participants: int
    dropped: int
    stages: list[StageFit]
    notes: list[str]
    """Whatever was skipped, dropped, merged or assumed."""
    recommendations: pd.DataFrame = field(repr=False)
    """A column `recommended_<treatment>` for each stage, by row of the table; blank for the dropped or untreated."""
    source: Path | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the recommendations, as JSON values."""
        return {
            "value": self.value,
            "value_note": OPTIMISM,
            "held_out": self.held_out and asdict(self.held_out),
            "participants": self.participants,
            "dropped": self.dropped,
            "stages": [asdict(stage) for stage in self.stages],
            "notes": list(self.notes),
        }

    def write(self, path: str | PathLike[str]) -> None:
        """Save the recommendations as CSV, in which no text can run as a spreadsheet formula."""
        path = Path(path)
        with files.naming(path, "write"):
            if path.is_dir() or path.suffix.lower() in (".xlsx", ".xls"):
                raise UsageError(f"cannot write the recommendations to {path}. Name a .csv file")
            if self.source and self.source.exists() and path.exists() and path.samefile(self.source):
                raise UsageError(f"{path} is the table itself. Write the recommendations to another file")
        frame = self.recommendations
        names = ["row" if name is None else name for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
        columns = [
            column if column.dtype.kind in "biuf" else column.map(_as_text, na_action="ignore")
            for _, column in frame.items()
        ]
        header = [_as_text(name) for name in frame.columns]
        files.write(path, pd.concat(columns, axis=1).to_csv(index=False, header=header, lineterminator="\r\n"))

    def __str__(self) -> str:
        lines = [f"Batch Q-learning on {self.participants:,} participants. Larger outcomes count as better."]
        for number, stage in enumerate(self.stages, 1):
            lines += ["", *_stage_lines(number, stage)]
        lines += ["", f"Estimated value: {self.value:.6g}", *_wrapped(OPTIMISM)]
        if held_out := self.held_out:
            lines += [
                f"Held-out value: {held_out.value:.6g} "
                f"({held_out.level:.0%} interval {held_out.low:.6g} to {held_out.high:.6g})",
                *_wrapped(
                    f"Importance-weighted over {held_out.folds} folds, from the {held_out.followed:,} participants "
                    "who got what the rules learned without their fold recommend."
                ),
            ]
        else:
            lines += _wrapped("A held-out value, which is free of both faults, needs --probability.")
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {note}" for note in self.notes])


def _stage_lines(number: int, stage: StageFit) -> list[str]:
    width = max(map(len, stage.coefficients))
    ties = [f"  Tied: {stage.tied:,}, who are recommended the lowest of their best treatments"] if stage.tied else []
    return [
        f"Stage {number}: {stage.treatment} ({stage.participants:,} participants, reference {stage.reference})",
        *(f"    {name:<{width}} {value:>12.6g}" for name, value in stage.coefficients.items()),
        f"  Rule: {stage.rule}",
        f"  Recommended: {', '.join(f'{label} (n = {count:,})' for label, count in stage.recommended.items())}",
        *ties,
    ]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="  ", subsequent_indent="  ")


def _as_text(cell: object) -> str:
    return files.as_text(str(cell))
