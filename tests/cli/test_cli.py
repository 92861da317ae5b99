"""The command line, and files as people save them."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._cli.main import main

from ..archives import unpack
from ..helpers import close, simulate

FORMULA = "status ~ x1 + größe + g"
FIT = "fit", FORMULA, "in", "--prior", "0.5", "--positive", "ill", "--n-boot", "0"


@pytest.fixture
def rows():
    data = simulate(0, 50, 30).round(3)
    return pd.DataFrame(
        {
            "id": [f"{j:04}" for j in range(80)],
            "x1": data["x1"].mask(data.index == 2),
            "größe": (1000 * data["x2"] + 0.5).round(1),
            "g": data["g"].mask(data.index == 5),
            "status": data["label"].map({1: "ill", 0: "well"}),
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, file=None):
        if file is not None:
            (tmp_path / "in").write_bytes(file.encode() if isinstance(file, str) else file)
        main(arguments)
        return capsys.readouterr().out

    return run


def text(rows, **options):
    return rows.to_csv(index=False, lineterminator="\n", **options)


def workbook(rows, **sheets):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        for name, table in (sheets | {"data": rows}).items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


def grouped(rows, table):
    return rows.assign(größe=[f"{v:,.1f}".translate(table) for v in rows["größe"]])


SAVED = {
    "plain": text,
    "tabs": lambda r: text(r, sep="\t"),
    "spaces": lambda r: text(r, sep=" ", na_rep="NA"),
    "decimal commas": lambda r: text(r, sep=";", decimal=","),
    "quoted decimal commas": lambda r: text(r, decimal=",", quoting=csv.QUOTE_ALL),
    "thousands": lambda r: text(grouped(r, {})),
    "German thousands": lambda r: text(grouped(r, {44: 46, 46: 44}), sep=";", decimal=","),
    "hint": lambda r: "sep=|\r\n" + text(r, sep="|"),
    "BOM": lambda r: text(r).encode("utf-8-sig"),
    "UTF-16": lambda r: text(r, sep="\t").encode("utf-16"),
    "big-endian UTF-16": lambda r: ("\ufeff" + text(r)).encode("utf-16-be"),
    "Windows": lambda r: text(r).replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda r: text(r).replace("\n", "\r"),
    "titles": lambda r: "Survey; status, 2020\nstatus,,,,\n\n" + text(r),
    "empty rows": lambda r: text(r).replace("well\n", "well\n\n,,,,\n"),
    "empty columns": lambda r: text(r).replace("\n", ",,\n"),
    "row names": lambda r: r.to_csv(),
    "padding": lambda r: text(r).replace(",", " ,\xa0"),
    "case": lambda r: (
        text(r).replace("x1", "X1").replace("status", "STATUS").replace("ill", "Ill", 9)
    ),
    "minus signs": lambda r: text(r).replace("-", "−"),
    **{f"missing {na}": lambda r, na=na: text(r, na_rep=na) for na in ("NA", "#N/A", "null", ".")},
    "xlsx": lambda r: workbook(r, notes=pd.DataFrame({"about": ["a survey"]})),
    "Parquet": lambda r: r.set_index("id").to_parquet(),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(run, rows, how):
    expected = pb.pbn(FORMULA, rows, prior=0.5, positive="ill")
    shown = json.loads(run(*FIT, "--format", "json", "--save", "m", file=SAVED[how](rows)))
    assert [row["term"] for row in shown["coefficients"]] == list(expected.params.index)
    close([row["estimate"] for row in shown["coefficients"]], expected.params, rtol=1e-12)
    assert shown["fit"]["n_dropped"] == 2
    found = pd.read_csv(io.StringIO(run("predict", "m", "in")), dtype=str)
    close(found[".prob"], expected.predict(rows), atol=1e-12, equal_nan=True)
    assert found[".prob"].isna().sum() == 2
    assert found.filter(like="id").iloc[:, 0].str.strip().tolist() == rows["id"].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: "", "empty"),
        (lambda r: text(r.assign(x1=["1O"] + [1] * 79)), "'x1' has '1O' in row 2"),
        (lambda r: text(r.assign(x1=["1,5"] + [0.5] * 79)), "'x1' has '1,5' in row 2"),
        (lambda r: text(r.assign(x1=["1,234", "2,345"] * 40, größe=1), sep=";"), "--decimal"),
        (lambda r: text(r.assign(x1=["5%", "10%"] * 40)), "not a plain number"),
        (lambda r: text(r) + "0080,1,2,a,ill,extra\n", "Line 82 has 6 cells"),
        (lambda r: text(r)[:-8], "Line 81 has 3 cells"),
        (lambda r: text(r).replace("0007", '"0007'), "stray quote"),
        (lambda r: text(r).replace("id,x1", "X1,X_1"), "could each be 'x1'"),
        (lambda r: text(r).replace("x1", "x11"), "Did you mean 'x11'"),
        (lambda r: workbook(r, copy=r), "--sheet"),
        (lambda r: workbook(r)[:500], "damaged"),
        (lambda r: bytes(range(256)), "not text"),
    ],
)
def test_what_is_ambiguous_or_broken_gets_one_line(run, rows, change, message):
    with pytest.raises(SystemExit, match=message) as stop:
        run(*FIT, file=change(rows))
    assert "\n" not in stop.value.code


def test_predict_keeps_rows_and_ids_and_never_half_writes(run, rows, tmp_path):
    run(*FIT[:-1], "5", "--save", "m", file=text(rows))
    ids = ["007", "1e5", "NA", "-A1", "=1+1", "12345678901234567890"]
    run("predict", "m", "in", "-o", "out.csv", "--intervals", file=text(rows[:6].assign(id=ids)))
    written = (tmp_path / "out.csv").read_text(encoding="utf-8")
    found = pd.read_csv(io.StringIO(written), dtype=str, keep_default_na=False)
    assert found["id"].tolist() == [*ids[:4], "'=1+1", ids[5]]
    assert found[".class"].isin(["ill", "well"]).tolist() == [True, True, False] * 2
    assert float(found[".lower"][0]) < float(found[".prob"][0]) < float(found[".upper"][0])
    assert [row["id"] for row in json.loads(run("predict", "m", "in", "--format", "json"))] == ids
    for out, message in ("out.csv", "'z' in row 2"), ("in", "overwritten"), ("no/out", "folder"):
        with pytest.raises(SystemExit, match=message):
            run("predict", "m", "in", "-o", out, file=text(rows.assign(g="z")))
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == written
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in", "m", "out.csv"]


@pytest.mark.slow
def test_other_methods_and_second_files(run, data, tmp_path):
    file = text(data.assign(c=0.8 - 0.1 * np.tanh(data["x1"])))
    base = "fit", "label ~ x1 + g", "in", "--n-boot", "3", "--prior", "0.5"
    more = "--method", "pubn", "--unlabeled", "in", "--rho", "0.2", "--format", "csv"
    expected = pb.pubn(base[1], data, unlabeled=data, prior=0.5, rho=0.2, n_boot=3).tidy()
    written = pd.read_csv(io.StringIO(run(*base, *more, file=file)))
    pd.testing.assert_frame_equal(written, expected, rtol=1e-6, atol=0)
    assert "Pconf" in run("fit", "c ~ x1", "in", "--method", "pconf")
    run(
        *base,
        "--unseen",
        "anywhere",
        "--save",
        "a",
        "--with-data",
        "--report",
        "fit.html",
        "-o",
        "fit.tex",
    )
    assert "tabular" in (tmp_path / "fit.tex").read_text(encoding="utf-8")
    assert "Sensitivity" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    first = json.loads(run("predict", "a", "in", "--format", "json"))[0]
    assert (first[".class"], first[".rejected_by"]) == (1, "none")
    run(*base, "--method", "pn", "--save", "b")
    expected = pb.compare({name: pb.load(name) for name in "ab"}, test=data)
    in_the_commands_words = str(expected).replace("study()", "Python's study()")
    assert run("compare", "a", "b", "--test", "in") == f"{in_the_commands_words}\n"
    for arguments, message in (base[:-2], "needs --prior"), ((*base, "--tau", "1"), "no --tau"):
        with pytest.raises(SystemExit, match=message):
            run(*arguments)


def test_compare_scores(run):
    file = "Results\nTrial;a;b\n1;0,91;0,8\n2;0,93;0,84\n3;0,9;0,83\n"
    found = json.loads(run("compare", "in", "--format", "json", file=file))
    expected = pb.compare({"a": [0.91, 0.93, 0.9], "b": [0.8, 0.84, 0.83]})
    assert (found["best"], found["pairwise"][0]["p.value"]) == (
        "a",
        expected.pairwise["p.value"][0],
    )


@pytest.mark.parametrize(("arguments", "code"), [(["fit", "y ~ x"], 2), (["predict", "m", "f"], 1)])
def test_a_real_process_prints_one_line_and_fails(arguments, code, tmp_path):
    command = [sys.executable, "-m", "pbnstats", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)


@pytest.mark.parametrize("command", ["fit", "predict", "bounds", "compare", "replicate"])
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example: pbnstats {command}" in capsys.readouterr().out


def test_a_threshold_is_a_flag_of_fit_and_predict(run, rows, capsys):
    assert "probability 0.2 (a missed" in run(
        *FIT, "--cost-ratio", "4", "--save", "m", file=text(rows)
    )
    for flags, least in ((), 0.2), (("--threshold", "0.9"), 0.9):
        scored = pd.read_csv(io.StringIO(run("predict", "m", "in", *flags))).dropna()
        assert (scored[".class"] == "ill").equals(scored[".prob"] >= least)
    with pytest.raises(SystemExit, match="2"):
        run(*FIT, "--recall", "0.9", "--share", "0.1")
    with pytest.raises(SystemExit, match="not a percentage"):
        run(*FIT, "--recall", "90")


def test_a_saved_model_holds_its_rows_only_with_the_flag(run, rows):
    content = text(rows.assign(id=[f"patient {j % 40}" for j in range(len(rows))]))
    for flags in (), ("--with-data",):
        run(*FIT, "--groups", "id", "--save", "m", *flags, file=content)
        assert ("patient 7" in json.dumps(unpack("m")[0])) == bool(flags)
    run(*FIT, "--save", "m")
    for needs_rows in ["bounds", "m"], ["evaluate", "m"], ["predict", "m", "in", "--adapt"]:
        with pytest.raises(SystemExit, match=r"training rows are needed.*using --with-data"):
            run(*needs_rows)


@pytest.mark.parametrize("flags", [("--model", "rbf"), ("--unseen", "anywhere")])
def test_a_model_that_needs_its_rows_is_refused_before_it_is_fitted(run, flags):
    with pytest.raises(SystemExit, match="Add --with-data"):
        run(*FIT, *flags, "--save", "m", file="not even a table")


def test_a_column_that_counts_folds_is_no_method(run):
    scores = pd.DataFrame({"a": [0.8, 0.81, 0.79, 0.8, 0.82], "b": [0.85, 0.86, 0.84, 0.83, 0.88]})
    named = run("compare", "in", "--format", "json", file=text(scores.assign(fold=range(5))))
    assert json.loads(named)["best"] == "b"
    with pytest.raises(SystemExit, match=r"'split' looks as if it numbers.*--methods a b\."):
        run("compare", "in", file=text(scores.assign(split=range(5))))
    assert (
        json.loads(run("compare", "in", "--methods", "a", "b", "--format", "json"))["best"] == "b"
    )


def test_a_threshold_removes_the_note_on_a_rare_outcome(run, capsys):
    run("fit", "label ~ x1", "in", "--method", "pn", file=text(simulate(0, 200, 400, distance=1)))
    rare = "fit", "label ~ x1", "in", "--prior", "0.01", "--n-boot", "0"
    for flags, is_noted in ((), True), (("--recall", "0.8"), False):
        main([*rare, *flags])
        out, err = capsys.readouterr()
        assert ("the model misses" in " ".join(out.split())) == is_noted
        assert not err


def test_evaluate_gives_what_the_method_gives(run, rows):
    rows = rows.assign(n=1 + rows.index % 3, site=[f"{j % 20:03}" for j in rows.index])
    run(*FIT, "--weights", "n", "--save", "m", "--with-data", file=text(rows))
    res = pb.load("m")
    folded = pd.read_csv(io.StringIO(run("evaluate", "m", "--format", "csv")), index_col=0)
    close(folded, res.evaluate().table)
    flags = "--groups", "site", "--prior", "0.1", "--threshold", "0.3", "--format", "json"
    found = json.loads(run("evaluate", "m", "in", *flags, file=text(rows, sep=";", decimal=",")))
    expected = res.with_threshold(probability=0.3).evaluate(rows, groups="site", prior=0.1)
    close(pd.DataFrame(found["table"]).set_index("metric"), expected.table)
    close(pd.DataFrame(found["confusion"]).set_index("actual"), expected.confusion)
    assert "unlabeled" in run("evaluate", "m", "in", "--no-negatives", "--prior", "0.05")
