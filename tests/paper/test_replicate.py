"""The replication command, on two trials a cell."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from pbnstats._cli.main import main
from pbnstats._paper import protocol, tables
from pbnstats.datasets import load_published, make_situation

from ..helpers import real_data


@pytest.fixture
def _short(monkeypatch):
    def shortened(full):
        return lambda which: replace(full(which), n_trials=2)

    for name in "synthetic", "wireless":
        monkeypatch.setattr(protocol, name, shortened(getattr(protocol, name)))


@pytest.mark.usefixtures("_short")
@pytest.mark.slow
def test_every_published_figure_is_set_beside_ours(tmp_path, capsys):
    data = real_data("wifi_localization.txt")
    main(["replicate", "--out", str(tmp_path), "--wireless", str(data), "--n-jobs", "1"])
    parts = (tmp_path / "tables.md").read_text(encoding="utf-8").split("\n## Table ")
    for cell in load_published().itertuples():
        assert f"{cell.mean:.2f} ± {cell.sd:.2f}" in parts[cell.table]
    assert "has not finished" not in parts[0]
    for part in parts[1:]:
        assert "as printed" in part
        assert "fail" not in part
    assert "Table 7" in capsys.readouterr().out
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_missing_wireless_data_keeps_the_other_tables(tmp_path, monkeypatch):
    small = replace(protocol.synthetic(1), n_trials=2)
    table = tables.accuracy_table(small, 1)
    for name in "accuracy_table", "sensitivity_table":
        monkeypatch.setattr(f"pbnstats._paper.replicate.{name}", lambda *_: table)
    with pytest.raises(SystemExit, match="There is no file"):
        main(["replicate", "--out", str(tmp_path), "--wireless", str(tmp_path)])
    page = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert page.count("\n## Table") == 6
    assert "has not finished" in page


@pytest.mark.parametrize("name", ["tables.md", "figure1.png"])
def test_a_read_only_result_is_kept(tmp_path, name):
    (tmp_path / name).write_text("mine")
    (tmp_path / name).chmod(0o444)
    with pytest.raises(SystemExit, match=f"{name}: it is read-only"):
        main(["replicate", "--out", str(tmp_path)])
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_phi_comes_from_the_reference_set_and_is_near_that_of_the_best_rule():
    split = make_situation(1, n_test=40_000)
    cuts = np.linspace(0, 3, 3001)
    accepted = norm.cdf(cuts[:, None] - np.sqrt(2) * np.array([1, 1.5, 2, 2.5])).mean(axis=1)
    best = norm.sf(cuts[np.argmin(norm.sf(cuts) + accepted)])
    phi = protocol.estimate_phi(replace(split, test=None, train=None, validation=None))
    assert phi == pytest.approx(best, abs=0.015)


def test_cells_are_marked_only_beyond_sampling_error():
    # With SD 1 and 10 trials each, Welch's 5% limit is 2.101 * sqrt(0.2) = 0.94.
    paper = {"mean": 90, "sd": 1}
    marks = [tables._cell(mean, 1, False, paper, 10)[12:] for mean in (89.05, 89.07, 90.93, 90.95)]
    assert marks == [" (-)", "", "", " (+)"]
