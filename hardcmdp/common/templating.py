"""Filling the templates of the report and of the leaderboard, and recognising the pages that they gave."""

from pathlib import Path

import jinja2

from hardcmdp.common import escaping, files, mathematics, style

LINE = r"[^\n]*"
PAGE = r"<!doctype html>\n<html lang=.en.>\n<head>\n(?:<(?:meta|link) [^\n]*\n)*<title>hard-cmdp: %s.*</html>\s*"
OWN = {
    "README.md": rf"# Results\n.*`hardcmdp report` writes(?:.*\[Counts\]\(| these pages){LINE}\s*",
    "study.md": rf"# {LINE}\n.*\n\[All results\]\(\.\./README\.md\){LINE}\s*",
    "ledger.md": rf"(?:# The ledger\n.*)?\| Claim \| Study \|{LINE}(?:\n\|{LINE})*\s*",
    "ledger.tex": r"\\documentclass\{article\}\n(?:\\[^\n]*\n){6}Claim & Study & .*\\end\{document\}\s*",
    "ledger.csv": r"claim,study,(?:series,construction,learner|variable,predicted,measured),.*",
    "estimates.csv": r"series,label,construction,learner,.*",
    "report.html": PAGE % "measured sample complexity",
    "leaderboard.html": PAGE % "the leaderboard",
    "leaderboard.md": rf"Suite {LINE} of hard-cmdp\. {LINE}(?:\n(?:(?:### |\|){LINE})?)*",
    "leaderboard.tex": (
        rf"(?:\\begin\{{table\}}{LINE}\n{LINE}\n\\caption{LINE} of hard-cmdp\.{LINE}\n\\label\{{tab:hardcmdp-"
        r"(?>.*?\\end\{table\})\s*)+"
    ),
}
"""How to recognise each page and table, as any release wrote it. A paper that holds a table does not match."""


def output(path: Path, page: str, force: bool, inputs: object = ()) -> files.Output:
    """Describe where a page or a table of one of these kinds goes."""
    return files.Output(path, OWN[page], force, inputs)


def environment(package: str, template: str) -> jinja2.Environment:
    """Set up the filters for a package's templates, and the escaping that this one needs."""
    found = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=template.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters |= {"markdown": escaping.markdown, "latex": escaping.latex, "worded": style.worded}
    writers = {".md": mathematics.for_markdown, ".tex": mathematics.for_latex, ".html": mathematics.for_html}
    found.filters["typeset"] = writers[Path(template).suffix]
    return found
