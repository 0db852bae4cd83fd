"""Rebuilding all that follows from a folder's counts."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from hardcmdp import files
from hardcmdp.parallel.workers import Workers
from hardcmdp.reporting import answers, estimates, figures, freshness, front, ledger, pages, style
from hardcmdp.reporting.overview import overview
from hardcmdp.studies import NAMES
from hardcmdp.studykit import store


def stored(out: Path) -> list[Path]:
    """List the folders of our studies in their order, and then any others."""
    with files.naming(out, "read"):
        folders = sorted(filter(store.holds_results, out.glob("*/")))
    return sorted(folders, key=lambda folder: NAMES.index(folder.name) if folder.name in NAMES else len(NAMES))


class Drawing(NamedTuple):
    """A figure to be made, as `figure(subject)`."""

    stem: Path
    """Its path, without a suffix."""
    figure: Callable[[Any], Figure]
    subject: Any


def rebuild(out: Path, workers: Workers) -> list[dict[str, Any]]:
    """Write all that follows from the counts, drawing only the figures that are out of date. Return the ledger."""
    folders = stored(out)
    with _collecting_once():
        records = [store.read(folder) for folder in folders]
        entries = [entry for record in records for entry in ledger.entries_of(record)]
        for folder, record in zip(folders, records, strict=True):
            store.settle(folder)
            # A record keeps its estimates, so a worker that draws it does not compute them again.
            files.write(folder / "estimates.csv", ledger.as_csv(estimates.rows(record), [], 7))

    drawings = [Drawing(out / "overview", overview, entries)]
    if headlines := answers.headlines(records):
        drawings.append(Drawing(out / "findings", figures.findings_figure, [one.lines for one in headlines]))
    if chosen := front.chosen(records):
        drawings.append(Drawing(out / "floor", front.floor_figure, chosen))
    drawings += [Drawing(out / record.name / "figure", figures.study_figure, record) for record in records]
    shown = {folder / "figure": [folder] for folder in folders}
    index = freshness.Index(out, shown | {out / name: folders for name in ("overview", "findings", "floor")})
    stale = [drawing for drawing in drawings if not index.is_current(drawing.stem)]
    for _ in workers.map(_draw, stale, patient=len(stale) < 7):
        pass
    index.write()

    rows = [entry.row() for entry in entries]
    files.write(out / "ledger.csv", ledger.as_csv(rows, ledger.LEAST, 4))
    for page in ("ledger.md", "ledger.tex", "README.md", "report.html"):
        files.write(out / page, pages.render(page, out, records, entries))
    return rows


def _draw(drawing: Drawing) -> None:
    with _collecting_once(), style.theme():
        style.refresh(drawing.figure(drawing.subject), drawing.stem)


@contextlib.contextmanager
def _collecting_once() -> Iterator[None]:
    """Put off the collection of garbage until the end.

    A figure is thousands of objects. Collections during its life would age them, and so bring on searches of the whole
    heap, which would take a tenth of the report's time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
