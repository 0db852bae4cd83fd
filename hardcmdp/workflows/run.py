"""Running studies into a folder."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hardcmdp import checks, loading
from hardcmdp.parallel.workers import Workers
from hardcmdp.reporting.report import rebuild
from hardcmdp.studies import NAMES
from hardcmdp.studykit import running, store
from hardcmdp.studykit.study import Study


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
        rows = rebuild(folder, Workers(jobs), chosen)
        for journal in journals:
            journal.discard()
    return [row for row in rows if row["study"] in chosen]


def find_study(study: Study | str) -> Study:
    if isinstance(study, str) and study.endswith(".py"):
        study = loading.load(f"{study}:STUDY")
    elif isinstance(study, str):
        study = importlib.import_module(f"hardcmdp.studies.{checks.choice('study', study, NAMES)}").STUDY
    if not isinstance(study, Study):
        raise checks.UsageError(f"{study!r:.80} is not a Study")
    return study
