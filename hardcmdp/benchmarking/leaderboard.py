"""Results of the benchmark, side by side."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hardcmdp.benchmarking import baselines, reading
from hardcmdp.benchmarking import suite as suites
from hardcmdp.benchmarking.board import Leaderboard
from hardcmdp.benchmarking.result import Benchmark, printable, shown_name
from hardcmdp.benchmarking.standings import Entry, fixed_sizes, table
from hardcmdp.common import checks, files


def leaderboard(
    results: Any = (), *, suite: str | None = None, track: str | Iterable[str] | None = None, quick: bool = False
) -> Leaderboard:
    """Set results of `benchmark` beside the stored ones, with no simulation.

    Parameters
    ----------
    results : path, result, or iterable of them
        Files that `benchmark` wrote, what it returned, or the `to_dict()` of that. With none, the stored ones alone.
    suite : str, optional
        The suite's name, by default that of the first result, or with none "v1". A result of any other is refused.
    track : str or iterable of str, optional
        The tracks to show. By default those of which some result has every task, or with no results, all.
    quick : bool
        Whether to compare on the smallest size of each family only, as is done anyway if any result is quick.

    Returns
    -------
    Leaderboard
    """
    results = [results] if isinstance(results, dict) else files.expanded(checks.several(results))
    given = [_entry(one, place) for place, one in enumerate(results, 1)]
    frozen = suites.load(suite if suite is not None else given[0].result.suite if given else "v1")
    for place, one in enumerate(given, 1):
        if one.result.suite != frozen.name:
            source = one.file or f"result {place}"
            raise checks.UsageError(f"{source} is of suite {one.result.suite}, and not of {frozen.name}")
    given = [one for place, one in enumerate(given) if one.result not in (other.result for other in given[:place])]
    tracks = frozen.named_tracks(track)
    if given and track is None:
        run = {name for one in given for name in (*one.result.tracks, *(row["track"] for row in one.result.fixed))}
        tracks = [name for name in tracks if name in run]
    stored = [Entry(result.learner, result, stored=True) for result in baselines.stored(frozen.name)]
    quick = checks.flag("quick", quick) or any(one.result.quick for one in given)
    entries = _named_apart(stored, given)
    tables = tuple(table(frozen, name, entries, quick) for name in tracks)
    at_fixed_sizes = (fixed_sizes(frozen, name, entries, quick) for name in tracks)
    return Leaderboard(quick, frozen, tables, tuple(one for one in at_fixed_sizes if one.entries))


def _entry(given: Any, place: int) -> Entry:
    file = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    source = file or f"result {place}"
    if file is not None:
        result = reading.read(Path(file))
    else:
        result = reading.parsed(given.to_dict() if isinstance(given, Benchmark) else given, source)
    if not result.finished:
        raise checks.UsageError(f"{source} is not finished. Run its benchmark command again, which resumes it")
    return Entry(shown_name(result.learner), result, file)


def _named_apart(stored: list[Entry], given: list[Entry]) -> list[Entry]:
    """A name that another entry has too is followed by its file's, and if need be by a number."""
    names, named = [one.name for one in stored + given], list(stored)
    for one in given:
        shared = names.count(one.name) > 1 and one.file is not None
        base = f"{one.name} ({printable(Path(str(one.file)).name)})" if shared else one.name
        tries = (base if count == 1 else f"{base} ({count})" for count in itertools.count(1))
        named.append(one._replace(name=next(name for name in tries if name not in (other.name for other in named))))
    return named
