"""`hardcmdp fit`, on a trial without noise: y = 1 + [first is B] * (2 * x - 3) + 4 * [second is 2]."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from hardcmdp.checks import UsageError
from hardcmdp.cli.fit import fit

STAGES = ["--treatment", "first", "--model", "first * x", "--treatment", "second", "--model", "first * x + second"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(x, a, b, 1 + (a == "B") * (2 * x - 3) + 4 * (b == 2)) for x in range(4) for a in "AB" for b in (1, 2)]
    frame = pd.DataFrame(rows * 3, columns=["x", "first", "second", "y"])
    frame.to_csv("trial.csv", index=False)
    return frame


def run(*options):
    app = typer.Typer()
    app.command()(fit)
    return CliRunner().invoke(app, ["trial.csv", "--outcome", "y", *STAGES, *options], catch_exceptions=False).stdout


def written():
    return list(csv.reader(Path("out.csv").read_text("utf-8").splitlines()))


def test_json():
    result = json.loads(run("--json", "--probability", "0.5"))
    first, second = result["stages"]
    assert (result["value"], result["held_out"]["value"]) == pytest.approx((6, 6))
    assert (first["treatment"], second["treatment"]) == ("first", "second")
    assert first["coefficients"] == pytest.approx({"Intercept": 5, "first[T.B]": -3, "x": 0, "first[T.B]:x": 2})
    assert (first["recommended"], second["recommended"]) == ({"A": 24, "B": 24}, {"1": 0, "2": 48})


def test_the_summary():
    summary = run("--probability", "1/2")
    for line in (
        "Rule: Give B if x > 1.5; otherwise give A.",
        "Recommended: A (n = 24), B (n = 24)",
        "Rule: Give everyone 2.",
        "Estimated value: 6\n  This estimate tends to be too high",
        "Held-out value: 6 (95% interval",
    ):
        assert line in summary


def test_out_has_a_line_for_every_row_even_a_dropped_one(table):
    table.assign(second=table.second.mask(table.index == 1)).to_csv("trial.csv", index=False)
    run("--out", "out.csv", "--blank-treatment", "drop")
    expected = [[str(row), "B" if x > 1.5 else "A", "2"] for row, x in enumerate(table.x, 2)]
    expected[1] = ["3", "", ""]
    assert written() == [["row", "recommended_first", "recommended_second"], *expected]


def test_text_stays_text_in_what_is_written(table):
    table["@id"] = [f"=A{row}" for row in table.index]
    table.replace({"first": {"A": "=1+1"}, "second": {1: -2, 2: -1}}).to_csv("trial.csv", index=False)
    run("--out", "out.csv", "--id", "@id")
    assert written()[:2] == [["row", "'@id", "recommended_first", "recommended_second"], ["2", "'=A0", "'=1+1", "-1"]]


def test_out_never_replaces_the_table():
    before = Path("trial.csv").read_bytes()
    with pytest.raises(UsageError, match="is the table itself"):
        run("--out", "trial.csv")
    assert Path("trial.csv").read_bytes() == before


def test_a_missing_file_is_named():
    Path("trial.csv").unlink()
    with pytest.raises(UsageError, match=r"cannot read trial\.csv"):
        run()
