"""Running studies into a folder, and rebuilding all that follows from its counts."""

import importlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from hardcmdp import checks, files, loading
from hardcmdp.measuring.workers import Workers
from hardcmdp.reporting import figures, ledger, pages, style
from hardcmdp.reporting.overview import overview
from hardcmdp.studies import NAMES
from hardcmdp.studykit import Study, running, store, verdicts

KINDS = (".png", ".pdf")


def run(
    studies: Study | str | Iterable[Study | str] = (),
    *,
    out: str | os.PathLike[str] = "results",
    seed: int = 0,
    precision: float = 0.05,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: bool = False,
) -> list[dict[str, Any]]:
    """Run studies, by default all of ours, and write their counts, figures and ledger. Returns their ledger rows.

    A study is a name, a script's path, or a `Study`. One that `out` already holds is kept, unless `fresh`; one that
    it holds with other settings is refused. After an interruption, the same call resumes.
    """
    given = [studies] if isinstance(studies, Study | str) else list(studies)
    chosen = {study.name: study for study in map(find_study, given or NAMES)}
    seed, precision = checks.seed("seed", seed), checks.real("precision", precision, 0, 1)
    folder = Path(out)
    with Workers(jobs, scheduler) as workers, store.locked(folder):
        journals = running.run(list(chosen.values()), folder, seed, precision, fresh, workers, progress, NAMES)
        workers.close()  # figures are drawn on this machine
        rows = _rebuild(folder, Workers(jobs), chosen)
        for journal in journals:
            journal.discard()
    return [row for row in rows if row["study"] in chosen]


def report(out: str | os.PathLike[str] = "results", *, jobs: int | None = None) -> list[dict[str, Any]]:
    """Rebuild the figures, the ledger and the pages from the stored counts, with no simulation. Returns the ledger."""
    folder, workers = Path(out), Workers(jobs)
    if not _stored(folder):
        raise checks.UsageError(
            f"{folder} holds no results. Make some with `hardcmdp run`, or name their folder with --out"
        )
    with store.locked(folder):
        return _rebuild(folder, workers, [path.name for path in _stored(folder)])


def find_study(study: Study | str) -> Study:
    if isinstance(study, str) and study.endswith(".py"):
        study = loading.load(f"{study}:STUDY")
    elif isinstance(study, str):
        study = importlib.import_module(f"hardcmdp.studies.{checks.choice('study', study, NAMES)}").STUDY
    if not isinstance(study, Study):
        raise checks.UsageError(f"{study!r:.80} is not a Study")
    return study


def _stored(out: Path) -> list[Path]:
    """Our studies in their order, and then any others."""
    with files.naming(out, "read"):
        folders = sorted(filter(store.holds_results, out.glob("*/")))
    return sorted(folders, key=lambda folder: NAMES.index(folder.name) if folder.name in NAMES else len(NAMES))


def _rebuild(out: Path, workers: Workers, redraw: Collection[str]) -> list[dict[str, Any]]:
    folders = _stored(out)
    records = [store.read(folder) for folder in folders]
    for folder in folders:
        store.settle(folder)
    entries = [
        ledger.Entry(r.name, finding) for r in records for line in r.lines for finding in verdicts.findings(line)
    ]
    stale = [f for f in folders if f.name in redraw or not all((f / f"figure{kind}").exists() for kind in KINDS)]
    for _ in workers.map(_draw, [folder.resolve() for folder in stale], patient=len(stale) < 4):
        pass
    with style.theme():
        figure = overview([entry.finding for entry in entries])
        style.refresh(figure, out / "overview")
    for suffix, form in (("csv", ledger.as_csv), ("md", ledger.as_markdown), ("tex", ledger.as_latex)):
        files.write(out / f"ledger.{suffix}", form(entries))
    for page in ("README.md", "report.html"):
        files.write(out / page, pages.render(page, out, records, entries))
    return [entry.row() for entry in entries]


def _draw(folder: Path) -> None:
    with style.theme():
        style.refresh(figures.study_figure(store.read(folder)), folder / "figure")
