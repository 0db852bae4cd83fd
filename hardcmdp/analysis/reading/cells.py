"""What the cells of a column mean: blanks, numbers and labels, however they were typed."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hardcmdp.arrays import Bools, Floats, Ints
from hardcmdp.checks import UsageError

# "None" is absent on purpose: among words it is a common name for a control arm.
BLANKS = {"", "na", "n/a", "n.a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "#null!", "missing", ".", "?"}
BLANKS |= {"-", "--", "–", "—"}
LARGEST = 1e100
"""ModelSums of squares of numbers up to this size cannot overflow."""

_INVISIBLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff]+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_QUANTITY = re.compile(r"[-+(<>~$€£¥ ]*\d[\d.,' ]*\D{0,8}")
_SPREADSHEET_ERROR = re.compile(r"#(div/0|value|ref|num|spill|name)[!?]")
_SWAP_MARKS = str.maketrans(",.", ".,")


def tidy(cell: object) -> str:
    """The text as it is shown: no stray spaces or control characters, and accents composed."""
    return _INVISIBLE.sub(" ", unicodedata.normalize("NFC", str(cell))).strip()


def fold(cell: object) -> str:
    """The text as it is compared: also blind to letter case, full-width forms and the typographic minus."""
    return unicodedata.normalize("NFKC", tidy(cell)).casefold().replace("−", "-")


def number(cell: object, decimal: str = ".") -> float:
    """The number that the cell spells with this decimal mark, or NaN."""
    text = fold(cell).translate(_SWAP_MARKS) if decimal == "," else fold(cell)
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def listing(items: Iterable[object], count: int, shown: int = 10) -> str:
    """The first few of `count` items, and how many are left."""
    first = ", ".join(str(item) for _, item in zip(range(shown), items, strict=False))
    return first if count <= shown else f"{first} and {count - shown:,} more"


def name_rows(rows: "pd.Index[Any]") -> str:
    return f"row{'s' * (len(rows) > 1)} {listing(rows, len(rows))}"


@dataclass(frozen=True)
class Labels:
    """A column of categories. The lowest label comes first: numbers by size, then words by alphabet."""

    column: str
    codes: Ints
    """[row] the position of each row's label."""
    names: list[str]
    values: list[Any]
    """The labels as the table holds them: the numbers of a DataFrame's numeric column, else the names."""
    keys: list[float | str]
    notes: list[str]

    def find(self, label: object) -> int:
        """The position of a label that the user names in an option."""
        for key in (_key(label, "."), _key(label, ",")):
            if key in self.keys:
                return self.keys.index(key)
        raise UsageError(f"{self.column} has no label {label!r}. Choose from: {listing(self.names, len(self.names))}")


@dataclass(frozen=True)
class Column:
    """One column, as text or as a DataFrame's numbers, with each row's name as the user sees it."""

    name: str
    cells: NDArray[Any]
    rows: "pd.Index[Any]"
    decimal: str = "."
    categorical: bool = False
    """Whether a DataFrame declares it so."""

    def __getitem__(self, chosen: Bools) -> "Column":
        return self if chosen.all() else replace(self, cells=self.cells[chosen], rows=self.rows[chosen])

    def blank(self) -> Bools:
        codes, spellings = self._spellings()
        return _blank(spellings)[codes]

    def refuse_blanks(self) -> None:
        if (blank := self.blank()).any():
            spelled = tidy(self.cells[blank.argmax()]) if self._is_text else ""
            raise UsageError(
                f"{self.name} is blank{f' ({spelled!r})' if spelled else ''} in {name_rows(self.rows[blank])}, "
                "where the fit needs it. Fill in those cells, or remove those rows"
            )

    def numbers(self) -> Floats:
        """[row] the numbers. Anything else is refused."""
        values = self._parse()
        self._refuse_other_than_numbers(values)
        return values

    def labels(self) -> Labels:
        """The categories. Spellings of one label are merged under the commonest."""
        self.refuse_blanks()
        codes, spellings = self._spellings()
        groups: dict[float | str, list[int]] = {}
        for index in np.argsort(-np.bincount(codes), kind="stable"):
            groups.setdefault(_key(spellings[index], self.decimal), []).append(index)
        keys = sorted(groups, key=lambda key: (isinstance(key, str), key))
        words = [key for key in keys if isinstance(key, str)]
        for word in words:
            if _SPREADSHEET_ERROR.fullmatch(word) or (words == ["none"] and len(keys) > 1):
                raise UsageError(
                    f"{self.name} is {tidy(spellings[groups[word][0]])!r} in "
                    f"{name_rows(self.rows[np.isin(codes, groups[word])])}, which may be a label or a blank. "
                    "Write another label there, or empty those cells"
                )
        position = np.empty(len(spellings), int)
        names, values, merged = [], [], []
        for code, key in enumerate(keys):
            position[groups[key]] = code
            name, *others = dict.fromkeys(_name(spellings[index], key) for index in groups[key])
            names.append(name)
            values.append(name if self._is_text else _plain(spellings[groups[key][0]]))
            merged += [f"{other!r} as {name!r}" for other in others]
        notes = [f"In {self.name}, read {listing(merged, len(merged))}."] if merged else []
        return Labels(self.name, position[codes], names, values, keys, notes)

    def numbers_or_labels(self) -> Floats | Labels:
        """Labels if the cells are words. One mistyped number must not turn a covariate into categories."""
        if self.categorical:
            return self.labels()
        values = self._parse()
        if np.isnan(values).all():
            labels = self.labels()
            if not all(_QUANTITY.fullmatch(name) for name in labels.names):
                return labels
        self._refuse_other_than_numbers(values, f" If it holds categories, write C({quoted(self.name)}) in the model.")
        return values

    @property
    def _is_text(self) -> bool:
        return self.cells.dtype.kind == "T"

    def _spellings(self) -> tuple[Ints, NDArray[Any]]:
        """Each row's position among the distinct cells, so that slow work is done once for each of those."""
        return pd.factorize(self.cells.astype(object) if self._is_text else self.cells, use_na_sentinel=False)

    def _parse(self) -> Floats:
        """[row] the numbers, and NaN for anything else."""
        if not self._is_text:
            return self.cells.astype(float)
        # Most columns are clean, and convert at once. Python's own conversion would read 1_2 as 12.
        if all((np.strings.find(self.cells, mark) < 0).all() for mark in {"_", ".", ","} - {self.decimal}):
            with suppress(ValueError):
                return (np.strings.replace(self.cells, ",", ".") if self.decimal == "," else self.cells).astype(float)
        codes, spellings = self._spellings()
        return np.array([number(cell, self.decimal) for cell in spellings])[codes]

    def _refuse_other_than_numbers(self, values: Floats, remedy: str = "") -> None:
        wrong = ~(abs(values) < LARGEST)
        if not wrong.any():
            return
        faulty = self[wrong]
        faulty.refuse_blanks()
        example, other = tidy(faulty.cells[0]), "." if self.decimal == "," else ","
        if abs(number(example, other)) < LARGEST:
            remedy = f" The decimal mark was taken to be {self.decimal!r}: if it is not, pass --decimal {other!r}."
        raise UsageError(
            f"{self.name} is not a usable number in {name_rows(faulty.rows)}, such as {reprlib.repr(example)}. "
            f"Write plain, finite numbers, without units or thousands separators.{remedy}"
        )


def quoted(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.replace(".", "_").isidentifier() and name != "Intercept" else f"`{name}`"


def _blank(spellings: NDArray[Any]) -> Bools:
    texts = [fold(cell) for cell in spellings]
    blanks = BLANKS - {"-"} if "+" in texts else BLANKS
    return np.array([text in blanks for text in texts], bool)


def _key(cell: object, decimal: str) -> float | str:
    value = number(cell, decimal)
    return fold(cell).rstrip(".") if math.isnan(value) else value


def _name(cell: object, key: float | str) -> str:
    """A column with blanks is often saved as 1.0 and 2.0. Three zeros stay, since 1.000 may be a thousand."""
    return tidy(cell) if isinstance(key, str) else re.sub(r"(?<=\d)[.,]00?$", "", tidy(cell))


def _plain(value: np.generic) -> Any:
    item = value.item()
    return int(item) if isinstance(item, float) and item.is_integer() else item
