"""What `score` returns, as data, text and a figure."""

import os
from dataclasses import dataclass
from typing import Any

from hardcmdp import __version__
from hardcmdp.layout import columns
from hardcmdp.reporting import figures, style
from hardcmdp.reporting.display import Displayed
from hardcmdp.studykit.record import Line, Record

OURS = " (ours)"
"""It ends the label of each rival."""


@dataclass(frozen=True, repr=False)
class Scores(Displayed):
    """Learners across a suite of problems.

    Attributes
    ----------
    rows : tuple of dict
        For each problem and learner, m* at the problem's largest size, its rate of growth, and the floor there.
    skipped : tuple of str
        What could not be measured, each with its reason.
    """

    rows: tuple[dict[str, Any], ...]
    skipped: tuple[str, ...]
    _record: Record

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"rows": list(self.rows), "skipped": list(self.skipped), "version": __version__}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw m* against each problem's size.

        Parameters
        ----------
        path : str or path
            A .pdf, .png or .svg file.
        """
        self._save_figure(path)

    def _headline(self) -> str:
        learners, problems = (", ".join(dict.fromkeys(row[key] for row in self.rows)) for key in ("learner", "env"))
        return f"{learners}, on {problems}"

    def _figure(self) -> Any:
        learners = list(dict.fromkeys(map(_learner, self._record.lines)))
        colours = dict(zip(learners, style.distinct_colours(len(learners)), strict=True))
        return figures.study_figure(self._record, lambda lines: [colours[_learner(line)] for line in lines])

    def __str__(self) -> str:
        heads = ["Problem, size x", "ε", "Learner", "Data", "m* (95% interval)", "Growth"]
        whose = "the worst model's" if self.rows[0]["truth"] == "worst" else "averaged over the models"
        readers = ", ".join(dict.fromkeys(row["learner"] for row in self.rows if row["reads_class"]))
        return "\n".join(
            [
                columns([*heads, "Floor", "Lower bound", "Beside ours"], map(_cells, self.rows)),
                f"Success is {whose}, and δ = {self.rows[0]['delta']:g}.",
                *([f"These choose within the class of models, which they are given: {readers}."] if readers else []),
                *dict.fromkeys(note for row in self.rows for note in _notes(row)),
                *(f"Skipped {reason}" for reason in self.skipped),
            ]
        )


def _learner(line: Line) -> tuple[str, bool]:
    """A guest may be one of ours with other options."""
    return line.learner, line.label.endswith(OURS)


def _name(row: dict[str, Any]) -> str:
    """Name the problem, with the name that it was given by if that is another."""
    return str(row["name"] if row["name"].startswith(row["env"]) else f"{row['env']} ({row['name']})")


def _notes(row: dict[str, Any]) -> list[str]:
    if row["one_model"]:
        return [f"{_name(row)} has one model, so a learner may be right on it without learning."]
    if row["construction"] != row["env"]:
        return [f"{row['env']} has one model, and so is scored as the class {row['construction']}, which has two."]
    return []


def _cells(row: dict[str, Any]) -> list[str]:
    def growth(rate: str) -> str:
        return f"x^({rate})" if row["growth"] == "power" else f"exp(({rate})·x)"

    size = f"> {row['largest_m']:,}"
    if not row["censored"]:
        size = f"{row['m_star']:,} ({row['m_low']:,} to {'∞' if row['m_high'] is None else format(row['m_high'], ',')})"
    rate = (
        "" if row["rate"] is None else growth(f"{style.decimals(row['rate'])} ± {row['rate_high'] - row['rate']:.2f}")
    )
    bound = "" if row["lower_rate"] is None else growth(style.decimals(row["lower_rate"]))
    bound = bound if row["lower_bound"] is None else style.number(row["lower_bound"])
    floor = "" if row["floor"] is None else f"{row['floor']:,}{', attained' if row['floor_attained'] else ''}"
    cells = {"rate": rate, "floor": floor, "lower_bound": bound, "comparison": row["comparison"]}
    shown = (text or f"({row['why_blank'][name]})" for name, text in cells.items())
    return [f"{_name(row)}, {row['size']}", f"{row['epsilon']:g}", row["learner"], row["data"], size, *shown]
