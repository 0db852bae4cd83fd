"""Stored results as DataFrames."""

import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hardcmdp import checks
from hardcmdp.reporting import estimates, ledger
from hardcmdp.reporting.report import stored
from hardcmdp.studykit import store


class Results(NamedTuple):
    """Each has a column `study`. docs/results.md lists the others."""

    estimates: pd.DataFrame
    ledger: pd.DataFrame
    counts: pd.DataFrame


def load(folder: str | os.PathLike[str] = "results") -> Results:
    """The `estimates`, `ledger` and `counts` of a results folder, or of one study's folder in it, as DataFrames.

    They are computed from the stored counts, at full precision, and nothing is written.
    """
    path = Path(folder)
    records = [store.read(one) for one in ([path.resolve()] if store.holds_results(path) else stored(path))]
    if not records:
        raise checks.UsageError(f"{path} holds no results. Make some with `hardcmdp run`")
    rows = [entry.row() for record in records for entry in ledger.entries_of(record)]
    counts = [
        (record.name, *at, row.quantity, row.m, *row.tally[:4], row.model)
        for record in records
        for at, point in record.counts.items()
        for row in point
    ]
    return Results(
        pd.DataFrame({"study": record.name} | row for record in records for row in estimates.rows(record)),
        pd.DataFrame(rows, columns=None if rows else ledger.LEAST),
        pd.DataFrame(counts, columns=["study", *store.COLUMNS]).astype({"m": "Int64"}),
    )
