"""Formats that declare their types: Stata, SPSS, SAS, Parquet, Feather and ARFF."""

import datetime
import io
import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf

import pbnstats as pb

from ..helpers import close

OFTEN = {0: "Never", 2: "Rarely", 5: "Often", 7: "Always"}
LABELS = {
    "often": OFTEN,
    "sex": {1: "Male", 2: "Female"},
    "age": {90: "90 and over"},
    "scale": {1: "Disagree", 7: "Agree"},
}


@pytest.fixture
def codes():
    rng = np.random.default_rng(0)
    n = 240
    table = pd.DataFrame(
        {
            "often": rng.choice(list(OFTEN), n),
            "sex": rng.integers(1, 3, n),
            "age": np.minimum(rng.integers(18, 99, n), 90),
            "scale": rng.integers(1, 8, n),
        }
    )
    return table.assign(y=(rng.logistic(size=n) < 0.2 * table["often"] - 0.5).astype(int))


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    """Return a function that gives the content of a Stata or SPSS file."""

    def labelled(table, **labels):
        labels = {name: each for name, each in (LABELS | labels).items() if name in table}
        write = getattr(pyreadstat, f"write_{request.param}")
        write(table, tmp_path / "written", variable_value_labels=labels)
        return (tmp_path / "written").read_bytes()

    return labelled


def stata(table, **options):
    table.to_stata(buffer := io.BytesIO(), write_index=False, **options)
    return buffer.getvalue()


def feather(table):
    table.to_feather(buffer := io.BytesIO())
    return buffer.getvalue()


def logit(formula, table):
    return smf.logit(formula, table.astype(float)).fit(disp=False)


def assert_fit(found, formula, table):
    """Assert that the coefficients are those of statsmodels on the codes, in the same order."""
    close(list(found.params.values()), logit(formula, table).params, atol=1e-5)


def test_one_labelled_table_in_every_format(fit, codes, labelled):
    factors = {
        name: pd.Categorical(codes[name].map(LABELS[name]), LABELS[name].values())
        for name in ("often", "sex")
    }
    table = codes.assign(**factors)
    for file in labelled(codes), table.to_parquet(), feather(table):
        found = fit(file, "y ~ often + sex + age + scale")
        levels = "often[T.Rarely]", "often[T.Often]", "often[T.Always]", "sex[T.Female]"
        assert list(found.params) == ["Intercept", *levels, "age", "scale"]
        assert_fit(found, "y ~ C(often) + C(sex) + age + scale", codes)
    # A CSV declares no order, so the formula gives it.
    often = "factor(often, c('Never', 'Rarely', 'Often', 'Always'))"
    from_csv = fit(table, f"y ~ {often} + relevel(sex, 'Male') + age + scale")
    close(list(from_csv.params.values()), list(found.params.values()))


@pytest.mark.parametrize(
    "names", [["None", "NA", "Missing", "-"], ["30", "10", "2", "0"], ["b", "a", "A", "a."]]
)
def test_labels_are_taken_as_typed(run, fit, codes, labelled, names):
    file = labelled(codes, often=dict(zip(OFTEN, names, strict=True)))
    found = fit(file, "y ~ often")
    assert list(found.params)[1:] == [f"often[T.{name}]" for name in names[1:]]
    assert_fit(found, "y ~ C(often)", codes)
    scored, _ = run(file, "predict", "m", "in")
    close([row[".prob"] for row in scored], logit("y ~ C(often)", codes).predict(), atol=1e-5)


def test_codes_that_share_a_label_stay_apart(fit, codes, labelled):
    file = labelled(codes, often=OFTEN | {5: "Other", 7: "Other"})
    found = fit(file, "y ~ often")
    assert list(found.params)[2:] == ["often[T.Other (5)]", "often[T.Other (7)]"]
    assert_fit(found, "y ~ C(often)", codes)
    assert fit(file, "y ~ often", "--missing", "Other").n_dropped == (codes["often"] > 2).sum()
    with pytest.raises(SystemExit, match=r"'Other' is not a value.*'Other \(5\)'"):
        fit(file, "y ~ I(often == 'Other')")


@pytest.mark.parametrize(
    ("labels", "missing"), [({}, "9"), ({9: "Refused"}, "9"), ({9: "Refused"}, "Refused")]
)
def test_missing_matches_a_code_or_a_label(fit, codes, labelled, labels, missing):
    file = labelled(
        codes.assign(often=codes["often"].mask(codes.index < 10, 9)), often=OFTEN | labels
    )
    found = fit(file, "y ~ often", "--missing", missing)
    assert found.n_dropped == 10
    assert_fit(found, "y ~ C(often)", codes[10:])


def test_the_files_own_missing_values(fit, codes, tmp_path):
    path, first = tmp_path / "written", codes.index < 10
    tagged = codes.assign(often=codes["often"].astype(object).mask(first, "a"))
    labels = {"often": OFTEN | {"a": "Refused"}}
    options = {"variable_value_labels": labels, "missing_user_values": {"often": ["a"]}}
    pyreadstat.write_dta(tagged, path, **options)
    assert_fit(fit(path.read_bytes(), "y ~ often"), "y ~ C(often)", codes[10:])
    ranged = codes.assign(often=codes["often"].mask(first, 98))
    options = {"variable_value_labels": LABELS, "missing_ranges": {"often": [{"lo": 97, "hi": 99}]}}
    pyreadstat.write_sav(ranged, path, compress=True, **options)
    assert_fit(fit(path.read_bytes(), "y ~ often"), "y ~ C(often)", codes[10:])


@pytest.mark.parametrize(
    ("term", "meant"),
    [
        ("I(sex == 2)", "I(sex == 2)"),
        ("I(sex == 'Female')", "I(sex == 2)"),
        ("I(factor(sex) == 2)", "I(sex == 2)"),
        ("I(sex != 2)", "I(sex != 2)"),
        ("I(often %in% c(5, 7))", "I(often > 2)"),
        ("I(often %in% c('Often', 'Always'))", "I(often > 2)"),
        ("I(often > 2 & sex == 'Male')", "I((often > 2) & (sex == 1))"),
        ("I(2 * often)", "I(2 * often)"),
        ("as.numeric(often)", "often"),
        ("relevel(often, 'Rarely')", "C(often, Treatment(2))"),
        ("factor(sex, levels=c(2, 1))", "I(sex == 1)"),
        ("scale + I(scale^2)", "scale + I(scale**2)"),
    ],
)
def test_a_formula_takes_codes_or_labels(run, fit, codes, labelled, term, meant):
    assert_fit(fit(labelled(codes), f"y ~ {term}"), f"y ~ {meant}", codes)
    scored, _ = run(labelled(codes), "predict", "m", "in")
    close([row[".prob"] for row in scored], logit(f"y ~ {meant}", codes).predict(), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ sex + age:I(sex == 2)", "Use a label.*'Female'"),
        ("y ~ relevel(often, 2)", "Use a label.*'Rarely'"),
        ("y ~ I(sex == '2')", "Use a label.*'Female'"),
        ("sex == 'Femal' ~ age", "Use a label.*'Female'"),
        ("y ~ I(often == 'Never' | often == 7)", "'Never' is not a value.*Use the code"),
        ("y ~ I(often %in% c('Never', 7))", "'Never' is not a value.*Use the code"),
        ("y ~ I(scale == 'Agree')", "'Agree' is not a value.*Use the code"),
    ],
)
def test_a_test_that_could_never_hold_is_refused(fit, codes, labelled, formula, message):
    with pytest.raises(SystemExit, match=message):
        fit(labelled(codes), formula)


@pytest.mark.parametrize(
    ("left", "labels", "flags"),
    [
        ("y", {0: "Control", 1: "Case"}, []),
        ("y", {1: "Case"}, []),
        ("y", {1: "Case"}, ["--positive", "Case"]),
        ("two", {1: "No", 2: "Yes"}, []),
        ("two", {1: "Well", 2: "Ill"}, ["--positive", "2"]),
        ("two", {1: "Well", 2: "Ill"}, ["--positive", "ill"]),
        ("two == 2", {1: "Well", 2: "Ill"}, []),
        ("two == 'Ill'", {1: "Well", 2: "Ill"}, []),
    ],
)
def test_a_labelled_response(run, fit, codes, labelled, left, labels, flags):
    file = labelled(codes.assign(two=codes["y"] + 1), y=labels, two=labels)
    assert_fit(fit(file, f"{left} ~ often", *flags), "y ~ C(often)", codes)
    accuracy = np.mean((logit("y ~ C(often)", codes).predict() > 0.5) == codes["y"])
    for has_rows in True, False:
        if not has_rows:
            pb.load("m").save("m", data=False)
        shown, _ = run(file, "evaluate", "m", "in")
        close(pd.DataFrame(shown["table"]).set_index("metric").iloc[:, 0]["accuracy"], accuracy)


def test_labelled_weights_offsets_and_clusters_are_their_codes(run, codes, labelled):
    flags = "--weights", "sex", "--offset", "often", "--groups", "scale", "--cov-type", "sandwich"
    command = "fit", "y ~ age", "in", "--method", "pn", *flags
    assert run(labelled(codes), *command) == run(codes, *command)


@pytest.mark.parametrize("margin", ["sex:2=0.52", "sex:Female=0.52", "sex=1.52"])
def test_margins_take_codes_or_labels(run, codes, labelled, margin):
    command = "fit", "y ~ age", "in", "--prior", "0.4", "--n-boot", "0", "--margins"
    found, _ = run(labelled(codes), *command, margin)
    expected = pb.pbn("y ~ age", codes, prior=0.4, n_boot=0, margins={"sex": {2: 0.52}})
    close([row["estimate"] for row in found["coefficients"]], expected.params, atol=1e-5)


def test_the_model_decides_the_type_in_a_new_file(run, fit, codes, labelled):
    fit(labelled(codes), "y ~ often + scale")
    ends = codes[codes["scale"].isin([1, 7])]
    scored = pd.DataFrame(run(labelled(ends), "predict", "m", "in")[0])
    close(scored[".prob"], logit("y ~ C(often) + scale", codes).predict(ends), atol=1e-5)
    written = ends.assign(often=ends["often"].map(OFTEN), sex=ends["sex"].map(LABELS["sex"]))
    assert scored[list(codes)].to_numpy().tolist() == written.to_numpy().tolist()
    with pytest.raises(SystemExit, match=r"'often' has 3 in row 1.*has not seen"):
        run(labelled(codes.assign(often=[3, *codes["often"][1:]])), "predict", "m", "in")
    # In a fit, the same rows are a factor, and as.numeric() gives their codes.
    assert list(fit(labelled(ends), "y ~ scale").params) == ["Intercept", "scale[T.Agree]"]
    assert_fit(fit(labelled(ends), "y ~ as.numeric(scale)"), "y ~ scale", ends)


def test_the_main_file_decides_the_type_in_a_further_file(run, codes, labelled, tmp_path):
    more = codes[codes["scale"].isin([1, 7]) & (codes["often"] > 0)]
    (tmp_path / "more").write_bytes(labelled(more))
    flags = "--method", "pubn", "--unlabeled", "more", "--prior", "0.5", "--rho", "0.2"
    found, _ = run(labelled(codes), "fit", "y ~ often + scale", "in", *flags, "--n-boot", "0")
    options = {"unlabeled": more, "prior": 0.5, "rho": 0.2, "n_boot": 0}
    expected = pb.pubn("y ~ factor(often) + scale", codes, **options)
    close([row["estimate"] for row in found["coefficients"]], expected.params, atol=1e-5)


def test_labelled_and_empty_text_in_spss(fit, codes, tmp_path):
    table = codes.assign(sex=codes["sex"].map({1: "a", 2: "b"}).mask(codes.index < 10, ""))
    labels = {"sex": {"a": "Male", "b": "Female"}}
    pyreadstat.write_sav(table, tmp_path / "written", variable_value_labels=labels)
    found = fit((tmp_path / "written").read_bytes(), "y ~ sex")
    assert list(found.params) == ["Intercept", "sex[T.Female]"]
    assert_fit(found, "y ~ C(sex)", codes[10:])


def test_a_column_that_is_not_used_cannot_stop_a_fit(run, fit, codes, tmp_path):
    file = stata(codes.assign(note="QQQ"), version=118).replace(b"QQQ", b"Q\x81Q")
    assert_fit(fit(file, "y ~ age"), "y ~ age", codes)
    with pytest.raises(SystemExit, match="--encoding"):
        fit(file, "y ~ age + note")
    dates = codes.assign(never=1e14, day=datetime.date(2020, 3, 1))
    pyreadstat.write_sav(dates, tmp_path / "written", variable_format={"never": "DATE11"})
    file = (tmp_path / "written").read_bytes()
    assert_fit(fit(file, "y ~ age"), "y ~ age", codes)
    first = run(file, "predict", "m", "in")[0][0]
    assert (first["never"], first["day"]) == (1e14, "2020-03-01")


@pytest.mark.parametrize(
    ("options", "change", "flags"),
    [
        ({"version": 114}, lambda file: file[:3] + b"w" + file[4:], []),  # the byte is unused
        ({"version": 114}, lambda f: f.replace(b"Z\xfc", b"Z\x9f"), ["--encoding", "macintosh"]),
        ({"version": 117}, bytes, []),
        ({"version": 118, "convert_strl": ["town"]}, bytes, []),
    ],
)
def test_text_in_each_version_of_stata(fit, codes, options, change, flags):
    file = stata(codes.assign(town=codes["sex"].map({1: "Bern", 2: "Zürich"})), **options)
    found = fit(change(file), "y ~ town", *flags)
    assert list(found.params) == ["Intercept", "town[T.Zürich]"]
    assert_fit(found, "y ~ C(sex)", codes)


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, feather, stata])
@pytest.mark.parametrize("texts", [["DE", "NA", "None", "na"], ["007", "010", "7", "7.0"]])
def test_declared_text_stays_text(run, fit, codes, save, texts):
    table = codes.assign(often=codes["often"].map(dict(zip(OFTEN, texts, strict=True))))
    found = fit(save(table), "y ~ often")
    assert list(found.params)[1:] == [f"often[T.{text}]" for text in texts[1:]]
    assert_fit(found, "y ~ C(often)", codes)
    scored, _ = run(table, "predict", "m", "in")  # from a CSV
    close([row[".prob"] for row in scored], logit("y ~ C(often)", codes).predict(), atol=1e-5)


def test_numbers_declared_as_text(fit, codes):
    file = codes.astype({"age": str, "often": str}).to_parquet()
    with pytest.raises(SystemExit, match=r"'age' as text.*as.numeric\(age\).*factor\(age\)"):
        fit(file, "y ~ age")
    assert_fit(fit(file, "y ~ as.numeric(age) + as.numeric(often)"), "y ~ age + often", codes)


def test_declared_categories_keep_their_order(run, fit, codes):
    site = pd.Categorical(codes["often"].astype(str), ["7", "0", "5", "2", "3"])
    table = codes.assign(site=site)[["site", "y"]]
    head = "@relation r\n@attribute site {7,0,5,2,3}\n@attribute y {0,1}\n@data\n"
    arff = head + table.to_csv(index=False, header=False)
    for file in table.to_parquet(), feather(table), arff:
        found = fit(file, "y ~ site")
        assert list(found.params)[1:] == ["site[T.0]", "site[T.5]", "site[T.2]"]
        assert_fit(found, "y ~ C(often, levels=[7, 0, 5, 2])", codes)
    scored, _ = run(stata(codes.assign(site=codes["often"] * 1.0)), "predict", "m", "in")
    close([row[".prob"] for row in scored], logit("y ~ C(often)", codes).predict(), atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_arff_as_weka_writes_it(fit, codes, encoding):
    towns = {0: "Zürich", 2: "'St Gallen'", 5: r"'l\'Isle, VD'", 7: "NA"}
    lines = [
        "@relation 'a survey'",
        f"@attribute 'home town' {{{','.join(towns.values())}}}",
        "@attribute\tage\tinteger",
        "@attribute day date 'yyyy-MM-dd'",
        "@attribute note string",
        "@attribute y {0,1}",
        "@data",
        "?,30,?,?,1",
        *(f"{towns[r.often]},{r.age / 2},2020-03-01,a,{r.y}" for r in codes.itertuples()),
    ]
    found = fit("\r\n".join(lines).encode(encoding), "y ~ `home town` + age")
    levels = re.findall(r"\[T\.(.*?)\]", " ".join(found.params))
    assert (levels, found.n_dropped) == (["St Gallen", "l'Isle, VD", "NA"], 1)
    assert_fit(found, "y ~ C(often) + I(age / 2)", codes)
    assert ("--encoding" in found.warned) == (encoding == "cp1252")


def test_skip_is_not_for_declared_formats(fit, codes):
    with pytest.raises(SystemExit, match="--skip is for text files and workbooks"):
        fit(stata(codes), "y ~ age", "--skip", "2")


def test_files_without_rows_or_without_used_columns(run, fit, codes, labelled):
    with pytest.raises(SystemExit, match="0 rows"):
        fit(labelled(codes[:0]), "y ~ age")
    fit(codes, "y ~ 1")
    scored, _ = run(labelled(codes), "predict", "m", "in")
    close([row[".prob"] for row in scored], [codes["y"].mean()] * len(codes))
