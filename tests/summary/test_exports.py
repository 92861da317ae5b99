"""Users' text stays text in CSV, JSON and LaTeX, and prints in any encoding."""

import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._cli import output
from pbnstats._cli.main import main
from pbnstats._summary import text as tex

from ..helpers import FORMULA

LIVE = ["=1+1", "+1+1", "+A1&B1", "-1-1", "+A1", "-A1*2", "@SUM(A1)", "@A1", " =1", "\t=1", "\r=1"]
LIVE += ["-1\n+1", "+cmd|' /C x'!A0", "-Sheet!A1", "＝1+1"]
PLAIN = ["-1.5", "+2", "-1e-05", "-1,5", "-5%", "-inf", "+", "-", "+44 20", "-A12", "1+1", "a=b"]
PLAIN += ["a\rb", "a\r\nb", "a\nb", "a\r", 'say "a", b', "a\tb"]
NAMES = ["TNFα", "age≥65", "g %in% c(1,2)", "a & !b", "[0,1)", "cut(x)(0,1]", 'g == "é"', "µg/m³"]
NAMES += ["CO₂", "wiek_mąż", "возраст", "年齢", "🙂", "a\r\rb", "!`x`", "*x", "a--b", "e\u0301"]


def read(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


def summary_of(names):
    return pb.compare({name: [1, 2, 4] for name in names}, reference=names[0]).summary()


@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_command_and_the_summary_guard_the_same_cells(separator):
    expected = [*(f"'{cell}" for cell in LIVE), *PLAIN]
    table = pd.DataFrame({"=id": LIVE + PLAIN, "x": -1.5})
    with pytest.warns(UserWarning, match=f"^{len(LIVE) + 1} cells"):
        written = output.as_csv(table, separator)
    assert read(written, separator) == [["'=id", "x"], *([cell, "-1.5"] for cell in expected)]
    assert written.endswith("-1.5\n")
    assert [row[0] for row in read(summary_of(LIVE + PLAIN).as_csv())[1:]] == expected


def test_cells_with_parts_are_written_whole(data, tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    cells = {
        "x1": [0.0, 1.0],
        "x2": [0.0, 1.0],
        "long": [list(range(2000)), None],
        "gappy": [[0.5, None], []],
        "nested": [[["a"], ["b", None]], [[]]],
        "struct": [{"a": [1, 2], "b": "é"}, {"a": [], "b": None}],
    }
    model, file, out = (str(tmp_path / name) for name in ("model", "in.parquet", "out"))
    pb.pn(FORMULA, data, n_boot=0).save(model, data=True)
    parquet.write_table(pyarrow.table(cells), file)
    for kind in "json", "csv":
        main(["predict", model, file, "--format", kind, "--out", out])
        text = (tmp_path / "out").read_text(encoding="utf-8")
        rows = json.loads(text) if kind == "json" else list(csv.DictReader(io.StringIO(text)))
        for name, expected in cells.items():
            found = [row[name] for row in rows]
            if kind == "csv":
                found = [json.loads(cell or "null") for cell in found]
            assert found == expected


def test_json_keeps_times_in_a_list_as_times():
    times = np.array(["2020-01-02T03:04", "NaT"], dtype="datetime64[ns]")
    (row,) = json.loads(output.as_json(pd.DataFrame({"t": [times]})))
    assert (pd.Timestamp(row["t"][0]), row["t"][1]) == (times[0], None)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("ascii", r"sigma \xe9 \u5e74 +/-"), ("cp1252", r"sigma é \u5e74 ±"), ("utf-8", "σ̃ é 年 ±")],
)
def test_only_what_an_encoding_lacks_is_spelt_out(monkeypatch, encoding, expected):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), encoding=encoding))
    assert expected in repr(summary_of(["σ̃ é 年 ±", "b"]))


def test_markdown_rows_stay_on_one_line():
    assert "| a b c |" in summary_of(["a\rb\r\nc", "d"]).as_markdown()


def test_latex_spells_out_what_is_not_ascii():
    text = summary_of(NAMES).as_latex()
    assert text.isascii()
    for expected in r"TNF\ensuremath{\alpha}", r"age\ensuremath{\geq}65", r"g \%in\% c", "U+5E74":
        assert expected in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_latex_compiles_with_every_character_that_has_a_spelling(tmp_path, preamble):
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    characters = map(chr, [*range(256), *get_builtin_uni2latex_dict()])
    each = "\n\n".join(rf"x{tex.escape(c)}x \textbf{{{tex.escape(c)}}}" for c in characters)
    body = f"{summary_of(NAMES).as_latex()}\n{each}"
    source = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Missing character" not in (tmp_path / "a.log").read_text(errors="replace")
