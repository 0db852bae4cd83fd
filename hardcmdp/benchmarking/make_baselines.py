"""Measuring the benchmark's stored baselines: `python -m hardcmdp.benchmarking.make_baselines [NAME ...]`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from hardcmdp.benchmarking.baselines import BY_SUITE, FOLDER
from hardcmdp.benchmarking.benchmark import benchmark
from hardcmdp.common import checks


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    suite: Annotated[str | None, typer.Option(help="By default, every suite.")] = None,
    out: Path = FOLDER,
    fresh: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Measure each baseline that the folder does not hold yet, or with --fresh, every one again."""
    suites = list(BY_SUITE) if suite is None else [checks.choice("suite", suite, BY_SUITE)]
    known = [(name, baseline) for name in suites for baseline in BY_SUITE[name]]
    asked = [checks.choice("baseline", name, {baseline.name for _, baseline in known}) for name in names or ()]
    for its_suite, baseline in [one for one in known if one[1].name in asked or not asked]:
        began, path = time.perf_counter(), baseline.path(its_suite, out)
        benchmark(
            **baseline._asdict(), suite=its_suite, out=path, fresh=fresh, jobs=jobs, scheduler=scheduler, progress=True
        )
        print(f"{baseline.name} on {its_suite}: {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    typer.run(main)
