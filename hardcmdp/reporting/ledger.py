"""The ledger, one row for each claim on each series, as CSV, Markdown and LaTeX."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from hardcmdp import files
from hardcmdp.reporting import captions, style
from hardcmdp.studykit.claims import Rate
from hardcmdp.studykit.verdicts import Finding

HEADS = "Claim,Study,Construction,Learner,Variable,Predicted,Measured,Bound / measured,Verdict".split(",")  # noqa: SIM905


class Entry(NamedTuple):
    study: str
    finding: Finding

    @property
    def anchor(self) -> str:
        line = self.finding.line
        return f"{self.study}-{line.key}-{line.claims.index(self.finding.claim) + 1}"

    def row(self) -> dict[str, Any]:
        line, claim, predicted, measured, verdict, raw, ratio, _ = vars(self.finding).values()
        return {
            "claim": claim.source,
            "study": self.study,
            "series": line.key,
            "construction": line.construction,
            "learner": line.label,
            "data": line.data,
            "variable": line.variable if line.variable and not line.has("axis") else line.panel.x,
            "side": claim.side,
            "measure": f"{line.growth} rate" if isinstance(claim, Rate) else "worst ratio",
            "predicted": predicted,
            "measured": measured.value,
            "low": measured.low,
            "high": measured.high,
            "divided_by": (line.factor or "") if isinstance(claim, Rate) else "",
            "raw": raw,
            "bound_ratio": ratio,
            "verdict": verdict,
            "statement": claim.says,
            "truth": line.truth if line.data else "",
        }

    def cells(self) -> list[str]:
        """What people read, under HEADS."""
        row, rate = self.row(), isinstance(self.finding.claim, Rate)
        sign = {"lower": "≥", "upper": "≤", "equal": "="}[row["side"]]
        if rate and self.finding.line.direction < 0:
            sign = {"≥": "≤", "≤": "≥"}.get(sign, sign)
        predicted = f"{sign} {style.decimals(row['predicted'])}" if rate else f"ratio {sign} 1"
        names = [row[key] for key in ("claim", "study", "construction", "learner", "variable")]
        return [*names, predicted, captions.interval(self.finding), style.number(row["bound_ratio"], 2), row["verdict"]]


def as_csv(entries: Sequence[Entry]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, str):
            return files.as_text(value)
        return "" if math.isnan(value) else f"{round(value, 9) + 0.0:.4g}" if abs(value) < 1e6 else f"{value:.4g}"

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    least = ["claim", "study", "variable", "predicted", "measured", "low", "high", "verdict"]
    writer.writerow(entries[0].row() if entries else least)
    writer.writerows(map(cell, entry.row().values()) for entry in entries)
    return text.getvalue()


def markdown(text: str) -> str:
    """Text that Markdown leaves as it is."""
    return re.sub(r"([\\`*\[\]<>|$&#~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


MATH = r"times cdot ge le infty ell Theta Pi Omega surd varepsilon delta pi mu eta theta alpha phi"
SYMBOLS = {
    **{sign: f"\\{sign}" for sign in "&%#"},
    **{sign: f"\\texttt{{\\char{ord(sign)}}}" for sign in '\\{}$^~"'},
    **{sign: f"${sign}$" for sign in "<>|*"},
    **{sign: f"$\\{name}$" for sign, name in zip("×·≥≤∞ℓΘΠΩ√εδπμηθαφ", MATH.split(), strict=True)},
    **{"_": "\\_\\allowbreak{}", "[": "{[}", "−": "$-$", "′": "$'$", "½": "1/2"},
}


def latex(text: str) -> str:
    """Text that pdfLaTeX sets as it is. A character that it has no glyph for becomes its plain letters, or "?"."""

    def piece(found: re.Match[str]) -> str:
        part = found[0]
        if found["raised"]:
            return f"$^{{{unicodedata.normalize('NFKC', part).replace('−', '-')}}}$"
        if found["barred"]:
            return f"$\\bar{{{part[0]}}}$"
        plain = "".join(c for c in unicodedata.normalize("NFKD", part) if c.isascii() and c.isalnum())
        return SYMBOLS.get(part) or (part if part.isascii() and part.isprintable() else plain or "?")

    return re.sub("(?P<raised>[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)|(?P<barred>[A-Za-z]\u0304)|.", piece, " ".join(text.split()))
