"""The command's reading of files: formats, quotes, levels, and that no line is lost."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
from argparse import Namespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._cli.formats import read_content
from pbnstats._cli.grids import SAMPLE_ROWS
from pbnstats._cli.tables import InputFile

from ..helpers import ROOT, close

FILES = ROOT / "tests" / "files"
CSV = (FILES / "rows.csv").read_bytes()
#: R's glm(y ~ x + g, binomial) on rows.csv.
GLM = {
    "Intercept": 0.0227704,
    "g[T.low]": -0.0990795,
    "g[T.medium rare]": 0.7614112,
    "x": 0.5298019,
}


@pytest.fixture
def rows():
    return pd.read_csv(io.BytesIO(CSV))


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.add(FILES / "rows.csv", "rows.csv")
    return buffer.getvalue()


def arff():
    header = "% rows\n@RELATION r\n@attribute x real\n@attribute g {high,low,'medium rare'}\n"
    body = CSV.decode().split("\n", 1)[1].replace("NA", "?").replace('"', "'")
    return f"{header}@attribute y {{0,1}}\n@data\n{body}"


READABLE = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip from a Mac": zipped({"a/": "", "a/rows.csv": CSV, "__MACOSX/a/._rows.csv": "x"}),
    "gzip of Stata": gzip.compress((FILES / "rows.dta").read_bytes()),
    "ARFF": arff(),
    "UTF-32": CSV.decode().encode("utf-32"),
    **{name: (FILES / name).read_bytes() for name in ("spaces.txt", "tabs.txt")},
}


@pytest.mark.parametrize("name", READABLE)
def test_each_format_gives_the_fit_of_r(fit, name):
    found = fit(READABLE[name])
    assert (found.params, found.n_dropped) == (pytest.approx(GLM, abs=1e-6), 1)


def test_stata_labels_keep_their_order(fit):
    found = fit((FILES / "labelled.dta").read_bytes()).params
    assert list(found) == ["Intercept", "g[T.medium rare]", "g[T.high]", "x"]
    close(found["g[T.high]"], -GLM["g[T.low]"])


def test_feather(fit, rows):
    rows.to_feather(buffer := io.BytesIO())
    assert fit(buffer.getvalue()).params == pytest.approx(GLM, abs=1e-6)


@pytest.mark.parametrize(
    "name", ["rows.sav", "rows.dta", "rows.sas7bdat", "padded.xpt", "version8.xpt"]
)
def test_files_that_haven_wrote(fit, name):
    found = fit((FILES / name).read_bytes())
    assert (found.params, found.n_dropped) == (pytest.approx(GLM, abs=1e-6), 1)


UNREADABLE = {
    "xlsx or zip file needs a package.*openpyxl": zipped({"[Content_Types].xml": ""}),
    "Stata file is damaged": (FILES / "rows.dta").read_bytes()[:-200],
    "RDS": (FILES / "rows.rds").read_bytes(),
    "gzip file is damaged": gzip.compress(CSV)[:-20],
    "holds 2 files": zipped({"a.csv": CSV, "b.csv": CSV}),
    "OpenDocument": zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}),
    "is tar": tarred(),
    "is xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "JSON": '[{"y": 1, "x": 2}]',
    "ARFF.*value 1 not found": arff().replace("{0,1}", "{0,2}"),
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_what_cannot_be_read_has_its_format_named(fit, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(SystemExit, match=message):
        fit(UNREADABLE[message])


@pytest.mark.parametrize("name", ["PAR1", "BZh", "PK", "ARROW1", "%", "X"])
def test_no_name_of_a_column_is_taken_for_a_format(fit, rows, name):
    found = fit(pd.concat([rows["x"].rename(name), rows], axis=1))
    assert found.params == pytest.approx(GLM, abs=1e-6)


@pytest.mark.parametrize(
    ("encoding", "level", "flags"),
    [
        ("utf-8-sig", "é", ["--encoding", "utf-8-sig"]),
        ("cp1252", "été", []),
        ("utf-16", "été", []),
        ("utf-16-le", "été", ["--encoding", "utf-16-le"]),
        ("mac_roman", "maçon", ["--encoding", "mac_roman"]),
        ("cp1250", "łż", ["--encoding", "cp1250"]),
    ],
)
def test_encodings(fit, encoding, level, flags):
    found = fit(CSV.decode().replace("low", level).encode(encoding), "y ~ x + g", *flags)
    close(found.params[f"g[T.{level}]"], GLM["g[T.low]"])
    assert ("Windows-1252" in found.warned) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("encoding", "level"),
    [
        ("mac_roman", "garçon"),
        ("cp850", "Müller"),
        ("cp1250", "Šťastný"),
        ("utf-16-le", "été"),
        ("utf-16-be", "low"),
    ],
)
@pytest.mark.parametrize("end", ["", "\n"])  # only an even number of bytes could pass for UTF-16
def test_another_encoding_gets_an_error_that_names_the_flag(fit, encoding, level, end):
    with pytest.raises(SystemExit, match="--encoding"):
        fit((CSV.decode().replace("low", level) + end).encode(encoding))


def with_notes(rows, sep, notes):
    lines = rows.to_csv(sep=sep, index=False).splitlines()
    return "".join(f"{line}{sep}{notes.get(n, 'note')}\n" for n, line in enumerate(lines, 1))


@pytest.mark.parametrize(
    ("sep", "notes", "line"),
    [
        ("\t", {5: '"by the mill', 30: 'depth 4"'}, 5),
        (",", {5: '"by the mill', 6: 'depth 4"'}, 5),
        (",", {3: '"said, ""hi"""', 9: '"open'}, 9),
        (",", {1: '"note', 4: '4"'}, 1),
        (";", {3: '"two\nlines"', 40: '"open'}, 41),
    ],
)
def test_a_quote_that_would_swallow_rows_is_named(fit, rows, sep, notes, line):
    with pytest.raises(SystemExit, match=f"Line {line} has a stray quote"):
        fit(with_notes(rows, sep, notes))


@pytest.mark.parametrize(
    ("sep", "typed", "meant"),
    [
        ("\t", '"Big Pond" north end', '"Big Pond" north end'),
        ("\t", '"by the mill', '"by the mill'),
        ("\t", '"a\tb"', "a\tb"),
        (",", 'depth 4"', 'depth 4"'),
        (",", '"a, b, c, d\ne, f, g, h"', "a, b, c, d\ne, f, g, h"),
        pytest.param(",", "long " * 40_000, "long " * 40_000, id="long"),
    ],
)
def test_odd_cells_are_read(run, fit, rows, sep, typed, meant):
    file = with_notes(rows, sep, {5: typed})
    assert fit(file).params == pytest.approx(GLM, abs=1e-6)
    scored, _ = run(file, "predict", "m", "in")
    assert [row["note"] for row in scored] == ["note"] * 3 + [meant] + ["note"] * 36


@pytest.mark.parametrize("corner", ["", ","])
def test_a_label_spelt_like_its_column_is_not_taken_for_the_header(fit, rows, corner):
    file = corner + rows.assign(y=rows["y"].map({1: "Y", 0: "N"})).to_csv()[1:]
    assert fit(file, "y ~ .", "--positive", "Y").params == pytest.approx(GLM, abs=1e-6)


def test_a_cell_too_many_in_each_row_is_no_row_name_if_it_repeats(fit):
    with pytest.raises(SystemExit, match="Line 2 has 3 cells"):
        fit("x,y\n1,5,0\n1,7,1\n2,5,0\n", "y ~ x")


@pytest.mark.parametrize(
    "levels", [["AA", "Aa", "aa"], ["1.1", "1.10", "1.2"], ["1", "2", "3+"], ["01", "1", "1.0"]]
)
def test_a_factor_takes_cells_as_typed(run, fit, rows, levels):
    rows["g"] = rows["g"].map(dict(zip(["high", "low", "medium rare"], levels, strict=True)))
    found = fit(rows, "y ~ x + factor(g)")
    assert list(found.params)[1:3] == [f"factor(g)[T.{level}]" for level in levels[1:]]
    close(list(found.params.values()), list(GLM.values()))
    assert not found.warned
    for level, effect in zip(levels, [0, GLM["g[T.low]"], GLM["g[T.medium rare]"]], strict=True):
        (scored,), _ = run(f"x,g\n0,{level}\n", "predict", "m", "in")
        close(scored[".linear"], GLM["Intercept"] + effect)
    with pytest.raises(SystemExit, match="has not seen"):
        run("x,g\n0,aA\n0,1.100\n", "predict", "m", "in")


def test_a_factor_of_numbers_is_in_their_order(run, fit, rows):
    rows["g"] = rows["g"].map({"high": 2, "low": 9, "medium rare": 10})
    found = fit(rows, "y ~ x + factor(g)").params
    assert list(found)[1:3] == ["factor(g)[T.9]", "factor(g)[T.10]"]
    (scored,), _ = run("x,g\n0,9.0\n", "predict", "m", "in")
    close(scored[".linear"], GLM["Intercept"] + GLM["g[T.low]"])
    with pytest.raises(SystemExit, match=r"'11\+' in row 3, a level"):
        run("x,g\n0,9\n0,11+\n", "predict", "m", "in")


def test_outside_a_factor_the_way_out_is_named(fit, rows):
    assert "factor(g) to keep the levels distinct" in fit(rows.replace("low", "High")).warned
    with pytest.raises(SystemExit, match=r"'3\+' in row.*factor\(g\)"):
        fit(rows.assign(g=["1", "2", "2", "3+"] * 10))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ g + factor(k)"])
@pytest.mark.parametrize(
    "save",
    [
        lambda r: r.to_csv(),
        lambda r: r.to_csv(sep=";", decimal=",", float_format="%.2f"),
        lambda r: r.to_csv() + "\n,,,,\n",
        lambda r: r.to_parquet(),
    ],
)
def test_a_code_for_missing_matches_by_its_value(fit, rows, save, formula):
    rows["k"] = (rows["x"] > 0).astype(float).mask(rows["x"].isna())
    found = fit(save(rows.fillna(-9999.0)), formula, "--missing", "-9999")
    assert found.n_dropped == 1
    close(list(found.params.values()), pb.pn(formula, rows, alpha=0, n_boot=0).params)


def test_a_minus_beside_a_plus_is_a_value(run, fit, rows):
    signs = rows.assign(y=rows["y"].map({1: "+", 0: "-"}))
    assert fit(signs, "y ~ x + g", "--positive", "+").params == pytest.approx(GLM, abs=1e-6)
    found = fit(rows.assign(g=rows["g"].map({"high": "+", "low": "++", "medium rare": "-"})))
    assert found.params["g[T.-]"] == pytest.approx(GLM["g[T.medium rare]"], abs=1e-6)
    (scored,), _ = run("x,g\n0,-\n", "predict", "m", "in")
    close(scored[".linear"], GLM["Intercept"] + GLM["g[T.medium rare]"])


def test_formulas_without_a_stored_value(fit, rows):
    book = openpyxl.Workbook()
    book.active.append(["x", "g", "y", "twice"])
    for n, row in enumerate(rows.fillna({"x": 1}).itertuples(index=False), 2):
        book.active.append([*row, "=2*A5" if n == 5 else 2 * row.x])
    book.save(buffer := io.BytesIO())
    assert fit(buffer.getvalue()).n_dropped == 0
    with pytest.raises(SystemExit, match=r"'twice' .* row 5, a formula that was never calculated"):
        fit(buffer.getvalue(), "y ~ twice")

    # A formula whose stored value is the empty text is an ordinary gap.
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b'<c r="D5"', b'<c r="D5" t="str"')
    assert fit(zipped(parts), "y ~ twice").n_dropped == 1


def generated(rng):
    """Return a file, the first line and x of each row, and whether a line was spoilt."""
    sep, end = str(rng.choice(list(",;\t|"))), str(rng.choice(["\n", "\r\n", "\r"]))
    order = rng.permutation(4)
    quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    notes = ["a", "", 'said "hi"', f"a{sep}b", f'a{sep} "b"', f"two{end}lines", '"']
    notes = rng.choice(notes, 3)
    strays = ['"open', 'shut"', '"Big" pond', '""', f'"a{sep}b', f"a{sep}b", None]
    spoilt = rng.random() < 0.6

    def record(cells, stray="STRAY"):
        writer = csv.writer(buffer := io.StringIO(), delimiter=sep, quoting=quoting)
        writer.writerow(cells[j] for j in order if stray is not None or j != 3)
        return re.sub('"?STRAY"?', stray or "", buffer.getvalue()[:-2]) + end

    text = f"Ponds{end}{end}" * int(rng.integers(2)) + record(["id", "x", "y", "note"])
    # Half the files have more clean rows than those from which the layout is inferred.
    n_clean = SAMPLE_ROWS * int(rng.integers(2))
    expected = {text.count(end) + 1 + number: 0.5 for number in range(n_clean)}
    text += record(["clean", 0.5, 1, "a"]) * n_clean
    for number in range(rng.integers(2, 12)):
        text += rng.choice(["", end, sep * 3 + end], p=[0.94, 0.03, 0.03])
        x = rng.choice([number + 0.5, np.nan], p=[0.8, 0.2])
        expected[text.count(end) + 1] = x
        cells = [f"r{number}", "NA" if np.isnan(x) else x, number % 2, rng.choice(notes)]
        is_stray = spoilt and rng.random() < 0.3
        text += record([*cells[:3], "STRAY"], rng.choice(strays)) if is_stray else record(cells)
    return text.removesuffix(end * int(rng.integers(2))), expected, spoilt


@pytest.mark.slow
def test_every_line_is_a_row_a_title_or_a_named_error(tmp_path):
    path = tmp_path / "in"
    args = Namespace(sep=None, encoding=None, sheet=None, decimal=None, missing=None, skip=[])
    outcomes = []
    for seed in range(300):
        text, expected, spoilt = generated(np.random.default_rng(seed))
        path.write_bytes(text.encode())
        try:
            file = InputFile(str(path), ["x", "y"], args)
            found = file.frame({"x": (), "y": ()}, (), ())
        except ValueError as error:
            found = str(error)
        if isinstance(found, str):
            assert spoilt, (text, found)
            assert re.search(r"(Line|row) \d+", found), (text, found)
            outcomes.append("error")
        else:
            assert list(found.index) == list(file.cells(()).index) == list(expected), text
            close(found["x"], list(expected.values()), equal_nan=True)
            outcomes.append("read")
    assert min(outcomes.count("error"), outcomes.count("read")) > 50


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1,a", "Line 322 has 2 cells"),
        ('1,"a,b"', "Line 322 has 2 cells"),
        ("1,low,0,0", "Line 322 has 4 cells"),
        ('1,"low,0\n1,low",1', "Line 322 has a stray quote"),
        ('1,a"b,"c,0\n1,a"b,"c,0', "Line 322"),
        ("1O,low,0", "'1O' in row 322"),
    ],
)
def test_a_fault_far_down_a_file_is_named(fit, rows, last, message):
    with pytest.raises(SystemExit, match=message):
        fit(pd.concat([rows] * 8).to_csv(index=False) + last)


def test_a_run_of_spaces_does_not_hide_a_short_row(fit, rows):
    file = pd.concat([rows] * 8).to_csv(sep=" ", na_rep="NA", index=False)
    with pytest.raises(SystemExit, match="Line 322 has 2 cells"):
        fit(file + "1  0")


@pytest.mark.parametrize("header", ["id,x,g,y", "x,g,y"])
def test_a_file_with_only_a_header_has_no_rows(fit, header):
    with pytest.raises(SystemExit, match="0 rows"):
        fit(f"{header}\n")


@pytest.mark.parametrize(("sep", "decimal", "thousands"), [(",", ".", ","), (";", ",", ".")])
def test_one_columns_decimal_mark_shows_that_anothers_is_for_thousands(
    fit, rows, sep, decimal, thousands
):
    rows = rows.assign(pay=np.arange(len(rows)) * 37 % 9000 + 1001)
    grouped = rows.assign(pay=[f"{pay:,}".replace(",", thousands) for pay in rows["pay"]])
    found = fit(grouped.to_csv(sep=sep, decimal=decimal, index=False), "y ~ x + pay")
    assert found.params == pytest.approx(fit(rows, "y ~ x + pay").params)


def test_a_separator_may_be_any_character(fit, rows):
    found = fit(rows.to_csv(sep="§", index=False), "y ~ x + g", "--sep", "§")
    assert (found.params, found.warned) == (pytest.approx(GLM, abs=1e-6), "")


def test_a_header_that_was_sorted_in_among_the_rows_is_named(fit):
    header, *lines = CSV.decode().splitlines()
    with pytest.raises(SystemExit, match="rows above its header, which is in line 21"):
        fit("\n".join([*lines[:20], header, *lines[20:]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_short_tables_of_accents_and_signs_are_decoded_rightly(encoding, recwarn):
    rng = np.random.default_rng(0)
    words = ["é", "été", "Müller", "°C", "€5", "ß", "±", "a", "œuf", "–", "µg", "½", "ÀÉ", "“q”"]
    for _ in range(100):
        text = "".join(f"{word},1\n" for word in rng.choice(words, rng.integers(1, 6)))
        assert read_content(text.encode(encoding), None).lstrip("\ufeff") == text


def test_an_unseen_level_need_not_stop_a_batch(run, fit, rows):
    fit(rows, "y ~ x + g", "--n-boot", "20")
    new = rows[:4].assign(g=["low", "novel", "low", "novel"], x=[0, 0, None, None])
    with pytest.raises(SystemExit, match=r"'novel' in row 3.*--unknown missing"):
        run(new, "predict", "m", "in")
    found, warned = run(new, "predict", "m", "in", "--unknown", "missing", "--intervals")
    assert [row["g"] for row in found] == list(new["g"])
    assert [row[".upper"] is None for row in found] == [False, True, True, True]
    assert warned.count("2 of 4 rows") == 1
    assert "1 rows lack an input" in warned


@pytest.mark.parametrize(
    "formula",
    [
        "cbind(y, 3 - y) ~ ns(x, 2) + relevel(g, 'low')",
        "y ~ ifelse(is.na(u), 0, u) + is.na(u) + I(g %in% c('low') & x > 0)",
        "y ~ cut(x, c(-1, 0, 1)) + addNA(w) + factor(k, levels=c(2, 1), labels=c('two', 'one'))",
    ],
)
@pytest.mark.filterwarnings("ignore:.* rows lack an input")
def test_rs_formulas_give_what_they_give_in_python(run, fit, rows, formula):
    gaps = rows.index % 5 == 0
    rows = rows.assign(u=rows["x"].mask(gaps), w=rows["g"].mask(gaps), k=1 + rows.index % 2)
    expected = pb.pn(formula, rows, alpha=0)
    assert fit(rows, formula, "--positive", "1").params == pytest.approx(expected.params.to_dict())
    found, _ = run(rows, "predict", "m", "in")
    close([row[".prob"] or np.nan for row in found], expected.predict(rows), equal_nan=True)


QUESTIONS = ["Response ID", "What is your x?", "How is it done,\nif at all?", "Do you agree?"]
IMPORT_IDS = [f'{{"ImportId":"{name}"}}' for name in ("_recordId", "QID1", "QID2", "QID3")]


def survey(rows, *extra_headers):
    table = rows.reset_index(names="ResponseId")
    return pd.concat([pd.DataFrame(extra_headers, columns=table.columns, dtype=object), table])


def workbook(table):
    table.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("save", "n_skipped"),
    [
        (lambda r: survey(r, QUESTIONS, IMPORT_IDS), 2),
        (lambda r: survey(r, QUESTIONS, IMPORT_IDS).iloc[:, 1:], 2),
        (lambda r: survey(r, QUESTIONS, IMPORT_IDS).to_csv(sep="\t").encode("utf-16"), 2),
        (lambda r: survey(r, IMPORT_IDS), 1),
        (lambda r: workbook(survey(r, QUESTIONS)), 1),
    ],
)
def test_qualtrics_header_rows_are_skipped_and_counted(run, fit, rows, save, n_skipped):
    found = fit(save(rows))
    assert (found.params, found.n_dropped) == (pytest.approx(GLM, abs=1e-6), 1)
    assert f"extra header rows in in were skipped: {n_skipped}." in found.warned
    assert len(run(save(rows), "predict", "m", "in")[0]) == len(rows)


@pytest.mark.parametrize(("save", "lines"), [(workbook, "2-2"), (lambda table: table, "2-3")])
def test_another_row_of_questions_is_named(fit, rows, save, lines):
    file = save(survey(rows, QUESTIONS).iloc[:, 1:])
    with pytest.raises(SystemExit, match=f"Line 2 looks like a second header.*--skip {lines} "):
        fit(file, "y == 1 ~ g")
    assert fit(file, "y ~ x + g", "--skip", lines).params == pytest.approx(GLM, abs=1e-6)


def test_a_first_row_of_phrases_may_be_data(run, fit, rows):
    fit(rows, "y ~ g")
    file = "name,g\nAnn Lee,medium rare\n" + "Bo Li,low\n" * 9
    assert len(run(file, "predict", "m", "in", "--skip", "0")[0]) == 10
    assert len(run(file + "Cy Wu,medium rare\n", "predict", "m", "in")[0]) == 11


def test_skipped_lines_leave_the_numbers_of_the_others(fit):
    file = CSV.decode().replace("\n", "\ncm,,\n", 1) + 'Notes\n"Source: a survey, 2020\n'
    with pytest.raises(SystemExit, match=r"Line 43 has 1 cells.*--skip 43"):
        fit(file, "y ~ x + g", "--skip", "2")
    with pytest.raises(SystemExit, match=r"'cm' in row 2.*--skip"):
        fit(file, "y ~ x + g", "--skip", "43-44")
    found = fit(file, "y ~ x + g", "--skip", "2", "--skip", "43-")
    assert (found.params, found.n_dropped) == (pytest.approx(GLM, abs=1e-6), 1)


def test_skip_takes_no_rows_from_a_further_file(run, rows, tmp_path):
    pd.concat([rows.dropna()] * 2).to_csv(tmp_path / "more", index=False)
    flags = "--method", "pubn", "--unlabeled", "more", "--prior", "0.5", "--rho", "0.2"
    command = "fit", "y ~ x", "in", *flags, "--n-boot", "0"
    assert run(CSV + b"Notes\n", *command, "--skip", "42-") == run(CSV, *command)


@pytest.mark.parametrize("lines", ["3-2", "-4", "a", "2,3"])
def test_skip_takes_only_lines(fit, lines):
    with pytest.raises(SystemExit, match="2"):
        fit(CSV, "y ~ x", f"--skip={lines}")
