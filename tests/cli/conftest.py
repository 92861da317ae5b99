"""Fixtures that run the command on a file's content."""

import json
from argparse import Namespace

import pandas as pd
import pytest

from pbnstats._cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command on the file "in", and gives its JSON and warnings."""
    monkeypatch.chdir(tmp_path)

    def run(file, *arguments):
        file = file.to_csv(index=False) if isinstance(file, pd.DataFrame) else file
        (tmp_path / "in").write_bytes(file.encode() if isinstance(file, str) else file)
        main([*arguments, "--format", "json"])
        out, err = capsys.readouterr()
        return json.loads(out), err

    return run


@pytest.fixture
def fit(run):
    def fit(file, formula="y ~ x + g", *more):
        options = "--method", "pn", "--alpha", "0", "--n-boot", "0", "--save", "m"
        shown, warned = run(file, "fit", formula, "in", *options, *more)
        params = {row["term"]: row["estimate"] for row in shown["coefficients"]}
        return Namespace(params=params, n_dropped=shown["fit"]["n_dropped"], warned=warned)

    return fit
