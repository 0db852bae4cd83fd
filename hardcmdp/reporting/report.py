"""Rebuilding all that follows from a folder's counts."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hardcmdp import checks, files
from hardcmdp.parallel.workers import Workers
from hardcmdp.reporting import answers, estimates, figures, ledger, pages, style
from hardcmdp.reporting.overview import overview
from hardcmdp.studies import NAMES
from hardcmdp.studykit import store

SUFFIXES = (".png", ".pdf")


def report(out: str | os.PathLike[str] = "results", *, jobs: int | None = None) -> list[dict[str, Any]]:
    """Rebuild the figures, the ledger and the pages from the stored counts, with no simulation. Returns the ledger."""
    folder, workers = Path(out), Workers(jobs)
    if not stored(folder):
        raise checks.UsageError(
            f"{folder} holds no results. Make some with `hardcmdp run`, or name their folder with --out"
        )
    with store.locked(folder):
        return rebuild(folder, workers, [path.name for path in stored(folder)])


def stored(out: Path) -> list[Path]:
    """Our studies in their order, and then any others."""
    with files.naming(out, "read"):
        folders = sorted(filter(store.holds_results, out.glob("*/")))
    return sorted(folders, key=lambda folder: NAMES.index(folder.name) if folder.name in NAMES else len(NAMES))


def rebuild(out: Path, workers: Workers, redraw: Collection[str]) -> list[dict[str, Any]]:
    folders = stored(out)
    records = [store.read(folder) for folder in folders]
    for folder in folders:
        store.settle(folder)
    entries = [entry for record in records for entry in ledger.entries_of(record)]
    stale = [f for f in folders if f.name in redraw or not all((f / f"figure{kind}").exists() for kind in SUFFIXES)]
    for _ in workers.map(_draw, [folder.resolve() for folder in stale], patient=len(stale) < 4):
        pass
    with style.theme():
        style.refresh(overview(entries), out / "overview")
        if headlines := answers.headlines(records):
            style.refresh(figures.findings_figure([one.lines for one in headlines]), out / "findings")
    for record in records:
        files.write(out / record.name / "estimates.csv", ledger.as_csv(estimates.rows(record), [], 7))
    files.write(out / "ledger.csv", ledger.as_csv([entry.row() for entry in entries], ledger.LEAST, 4))
    for page in ("ledger.md", "ledger.tex", "README.md", "report.html"):
        files.write(out / page, pages.render(page, out, records, entries))
    return [entry.row() for entry in entries]


def _draw(folder: Path) -> None:
    with style.theme():
        style.refresh(figures.study_figure(store.read(folder)), folder / "figure")
