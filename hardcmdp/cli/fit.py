"""`hardcmdp fit`: batch Q-learning on the table of a trial."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hardcmdp
from hardcmdp.cli.options import keywords


def fit(
    table: Annotated[Path, Argument(help="A CSV or .xlsx file with one row for each participant.")],
    outcome: Annotated[
        list[str],
        Option(metavar="COLUMN", help="The final outcome; larger is better. Repeat it for one outcome at each stage."),
    ],
    treatment: Annotated[
        list[str], Option(metavar="COLUMN", help="A stage's treatment. Repeat it for each stage, in order of time.")
    ],
    model: Annotated[
        list[str], Option(metavar="FORMULA", help="A stage's model, such as 'A1 * (age + weight)'. One for each stage.")
    ],
    blank_treatment: Annotated[
        str | None,
        Option(
            metavar="carry|drop",
            help="What a blank treatment after the first stage means. carry: a responder, whose own outcome counts "
            "for the stage before. drop: a dropout, who is left out of every stage.",
        ),
    ] = None,
    probability: Annotated[
        list[str] | None,
        Option(
            metavar="P",
            help="A stage's randomization, for a held-out value: a number (0.5, 1/3), pairs (CD=0.3,MR=0.7), or a "
            "column with the probability of the treatment received. One for each stage, or one for all.",
        ),
    ] = None,
    folds: Annotated[int, Option(help="How many folds the held-out value uses.")] = 5,
    seed: Annotated[int, Option(help="Seed of the split into folds.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write each participant's recommendations to this CSV file.")
    ] = None,
    identifier: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="A column that names the participants, to copy to --out.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, if several have the columns.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, if the cells leave it in doubt.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The file's encoding, if it is neither Unicode nor Windows-1252.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")] = False,
) -> None:
    """Learn treatment rules from the table of your own trial, by batch Q-learning."""
    given = keywords(locals(), "treatment", "model", "probability", "out", "as_json")
    result = hardcmdp.fit_table(treatments=treatment, models=model, probabilities=probability, **given)
    if out is not None:
        result.write(out)
    typer.echo(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
