"""What the default summary shows, and what only ``verbose=True`` does."""

import pytest

import pbnstats as pb

from ..helpers import FORMULA, ROOT, codes, fit, simulate


def row_names(summary):
    return [name for name, _ in summary._summary_rows]


@pytest.fixture(scope="module")
def first_fit():
    return pb.pbn(FORMULA, pb.datasets.load_example("overlapping"), prior=0.5)


def test_the_readme_shows_the_first_summary_which_is_short(first_fit):
    text = str(first_fit.summary())
    assert len(text.splitlines()) <= 22
    assert f"```text\n{text}\n```" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_verbose_adds_rows_and_notes_and_changes_no_number(first_fit):
    short, full = first_fit.summary(), first_fit.summary(verbose=True)
    assert set(row_names(full)) - set(row_names(short)) == {
        "Rows dropped",
        "Observable negatives",
        "False-negative target",
        "Loss",
        "Solver",
    }
    assert set(short._summary_rows) < set(full._summary_rows)
    assert codes(short) == {"unseen-negatives", "use-bounds"}
    assert codes(full) == {"unseen-negatives", "use-bounds", "default-phi"}
    assert short.as_csv() == full.as_csv()
    for export in "as_text", "as_html", "as_markdown", "as_latex":
        assert "Solver" in getattr(full, export)()
        assert "Solver" not in getattr(short, export)()


@pytest.mark.parametrize(
    ("options", "distance", "name"),
    [
        ({"phi": 0.3}, 1.5, "False-negative target"),
        ({"phi": 0.3}, 1.5, "Observable negatives"),
        ({"rho": 0.2}, 1.5, "Observable negatives"),
        ({}, 6, "False-negative target"),
        ({"unseen": "anywhere"}, 1.5, "False-negative target"),
        ({"alpha": 0.1}, 1.5, "Loss"),
        ({"loss": "squared"}, 1.5, "Loss"),
    ],
)
def test_a_setting_that_shapes_the_fit_is_shown_by_default(options, distance, name):
    res = fit(simulate(0, 400, 300, distance=distance), n_boot=0, **options)
    assert name in row_names(res.summary())


def test_dropped_rows_are_shown_by_default():
    data = simulate()
    data.loc[:2, "x1"] = None
    assert ("Rows dropped", "3") in fit(data, n_boot=0).summary()._summary_rows


def test_verbose_must_be_true_or_false(first_fit):
    with pytest.raises(ValueError, match="verbose"):
        first_fit.summary(verbose="yes")
