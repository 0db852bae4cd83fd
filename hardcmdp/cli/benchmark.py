"""The commands of the frozen suite."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import hardcmdp
from hardcmdp.cli import options as flags
from hardcmdp.cli.measuring import check_plot
from hardcmdp.common.checks import UsageError

Suite = Annotated[str, Option(metavar="NAME", help="The frozen suite: v1, or real-v1 for real problems.")]
Tracks = Annotated[
    list[str] | None, Option(metavar="NAME ...", help="Only these: offline, imitation, online, trials, evaluation.")
]
Quick = Annotated[bool, Option("--quick", help="Only the smallest size of each family.")]


@flags.taking("options", "min_samples", "seed", "jobs", "scheduler", "as_json")
def benchmark(
    learner: flags.Learner,
    suite: Suite = "v1",
    track: Tracks = None,
    quick: Quick = False,
    fixed: Annotated[bool, Option("--fixed", help="On real-v1, only the mean value at each task's fixed m.")] = False,
    name: Annotated[str | None, Option(metavar="TEXT", help="What a leaderboard calls the learner.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE.json", help="Keep the result here, and resume from it.")] = None,
    fresh: flags.Fresh = False,
    force: flags.Force = False,
    precision: Annotated[
        float | None, Option(metavar="P", help="Of each task's m*: on counts 0.1, or 0.15 on real-v1; else 0.25.")
    ] = None,
    max_runs: Annotated[
        str | None, Option(metavar="N", help="For each task. The default depends on the suite and the learner.")
    ] = None,
    **shared: Any,
) -> None:
    """Measure a learner's overhead on the frozen suite: how many times the floor, or the best known, it needs."""
    given = flags.keywords(locals(), "as_json")
    try:
        with flags.quiet_stdout():
            result = hardcmdp.benchmark(**given, progress=True)
    except KeyboardInterrupt:
        kept = "The same command resumes it." if out else "With --out FILE.json, it could have been resumed."
        print(f"Interrupted. {kept}", file=sys.stderr)
        raise typer.Exit(130) from None
    print(json.dumps(result.to_dict(), indent=2) if shared["as_json"] else result)


@flags.taking("plot", "as_json")
def leaderboard(
    results: Annotated[list[Path] | None, Argument(metavar="[FILE.json ...]", help="What benchmark wrote.")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="By default that of the first file, or else v1.")] = None,
    track: Tracks = None,
    quick: Quick = False,
    latex: Annotated[Path | None, Option(metavar="FILE.tex", help="Write the tables, to \\input in a paper.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE.md", help="Write the tables in Markdown.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE.html", help="Write them as a page.")] = None,
    force: flags.Force = False,
    **shared: Any,
) -> None:
    """Set results of benchmark beside the stored ones, with no simulation."""
    from hardcmdp.common.files import expanded
    from hardcmdp.common.templating import output

    given = expanded(results or ())
    check_plot(plot := shared["plot"], given)
    named = {"leaderboard.tex": latex, "leaderboard.md": markdown, "leaderboard.html": html}
    outputs = {page: output(path, page, force, given) for page, path in named.items() if path}
    if len({one.path.resolve() for one in outputs.values()}) < len(outputs):
        raise UsageError("--latex, --markdown and --html each need a file of their own")
    board = hardcmdp.leaderboard(given, suite=suite, track=track, quick=quick)
    writers = dict(zip(named, (board.to_latex, board.to_markdown, board.to_html), strict=True))
    texts = [(one, writers[page]()) for page, one in outputs.items()]
    for one, text in texts:
        one.check(text)
    for one, text in texts:
        one.write(text)
    if plot:
        board.plot(plot)
    print(json.dumps(board.to_dict(), indent=2) if shared["as_json"] else board)  # last, since a pipe may close
