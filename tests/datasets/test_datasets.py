"""The simulated and bundled data sets, and the download of the wireless data."""

import functools
import http.server
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats.datasets import _wireless, load_anes, load_published, load_wireless, make_situation

from ..helpers import close, real_data

FILE = "wifi_localization.txt"
ZIP = "wireless+indoor+localization.zip"


@pytest.mark.parametrize(
    ("situation", "bias", "seen", "everyone"),
    [(1, 0, 1, 1.75), (2, 3, 5, 3.5), (3, 1, 1.625, 1.75), (4, 2, 3.65, 3.5)],
)
def test_situations_have_the_papers_means(situation, bias, seen, everyone):
    split = make_situation(situation, bias, n_positive=20_000, n_negative=20_000, n_test=40_000)
    for rows, centre in (split.train, seen), (split.test, everyone), (split.reference, everyone):
        assert np.abs(rows.groupby("label").mean().to_numpy() - [[centre], [0]]).max() < 0.04
    close(split.validation[["x1", "x2"]].cov(), np.eye(2), atol=0.04)


def test_situations_are_seeded():
    assert make_situation(1).train.equals(make_situation(1).train)
    assert not make_situation(1).train.equals(make_situation(1, rng=1).train)
    with pytest.raises(ValueError, match="1 to 4"):
        make_situation(5)


def test_published_figures():
    adjusted = load_published().query("column == 'A.PbN'")
    assert adjusted.query("table <= 4")["mean"].mean() == pytest.approx(90.925)
    assert adjusted.query("table == 7")["mean"].mean() == pytest.approx(88.5925)


def test_pbn_beats_logistic_regression_on_the_voters():
    seen, everyone = load_anes(), load_anes(biased=False)
    assert set(seen.query("vote == 'Clinton'")["PID"]) == {0}
    formula = "vote ~ selfLR + ClinLR + DoleLR + age + educ + income"
    ours = pb.pbn(formula, seen, prior=0.42, positive="Dole")
    plain = pb.pn(formula, seen, positive="Dole")
    hits = [(res.predict(everyone, "class") == everyone["vote"]).mean() for res in (ours, plain)]
    assert hits[0] > hits[1] + 0.02


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a folder on loopback; yield it, its address and the (empty) cache."""
    folder, cache = tmp_path / "served", tmp_path / "cache"
    folder.mkdir()
    (folder / FILE).write_bytes(real_data(FILE).read_bytes())
    monkeypatch.setenv("PBNSTATS_DATA", str(cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{httpd.server_port}/{FILE}", cache
        httpd.shutdown()


def test_download_once_into_the_cache(server):
    folder, url, cache = server
    expected = np.loadtxt(folder / FILE)
    close(load_wireless(url=url), expected)
    (folder / FILE).unlink()
    close(load_wireless(url=url), expected)
    assert [path.name for path in cache.iterdir()] == [FILE]


def test_a_bad_download_is_not_cached(server):
    folder, url, cache = server
    (folder / FILE).write_text("<html>Please log in</html>")
    with pytest.raises(ValueError, match="does not hold the wireless data"):
        load_wireless(url=url)
    with pytest.raises(OSError, match=r"404.*pass its path"):
        load_wireless(url=url + ".gone")
    assert not cache.exists()


def write_zip(path, source, member=FILE):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "Seven access points.")
        archive.write(source, member)


def test_a_zip_is_downloaded_and_cached_as_its_file(server):
    folder, url, cache = server
    write_zip(folder / "download", folder / FILE)
    close(load_wireless(url=url.replace(FILE, "download")), np.loadtxt(folder / FILE))
    assert (cache / FILE).read_bytes() == (folder / FILE).read_bytes()


@pytest.mark.parametrize("served", [FILE, ZIP, None])
def test_by_default_either_address_will_do(server, monkeypatch, served):
    folder, url, _ = server
    monkeypatch.setattr(_wireless, "_URL", url)
    monkeypatch.setattr(_wireless, "_ZIP_URL", url.replace(FILE, ZIP))
    write_zip(folder / ZIP, folder / FILE)
    expected = np.loadtxt(folder / FILE)
    for name in {FILE, ZIP} - {served}:
        (folder / name).unlink()
    if served:
        close(load_wireless(url=url), expected)
    else:
        with pytest.raises(OSError, match=r"\.zip .*404.*\.txt .*404.*pass its path"):
            load_wireless(url=url)


def test_wireless_from_a_zip(tmp_path):
    path = tmp_path / ZIP
    write_zip(path, real_data(FILE), f"folder/{FILE}")
    for given in path, tmp_path:
        close(load_wireless(given), np.loadtxt(real_data(FILE)))
    whole = path.read_bytes()
    write_zip(path, real_data(FILE), "another.txt")
    for content in path.read_bytes(), whole[:-50], whole[:200] + bytes(50) + whole[250:], b"":
        path.write_bytes(content)
        with pytest.raises(ValueError, match="does not hold the wireless data"):
            load_wireless(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_wireless_in_any_unicode(tmp_path, encoding):
    (tmp_path / FILE).write_text(real_data(FILE).read_text(), encoding)
    close(load_wireless(tmp_path), np.loadtxt(real_data(FILE)))


def test_wireless_from_a_file_or_folder(tmp_path):
    text = real_data(FILE).read_text()
    with pytest.raises(FileNotFoundError, match=FILE):
        load_wireless(tmp_path)
    (tmp_path / FILE).write_text(text.replace("\t", "  ") + "\n", "utf-8-sig", newline="\r\n")
    assert load_wireless(tmp_path).equals(load_wireless(real_data(FILE)))
    (tmp_path / FILE).write_text(text.replace("-64", "-65", 1))
    with pytest.raises(ValueError, match="altered"):
        load_wireless(tmp_path)


def test_wireless_split():
    data = load_wireless(real_data(FILE))
    split = pb.datasets.split_wireless(data, room=4)
    parts = split.train, split.validation, split.test, split.reference
    assert pd.concat(parts).index.is_unique
    rooms = [data["room"][part.index].value_counts().to_dict() for part in parts]
    each = dict.fromkeys([1, 2, 3, 4], 100)
    assert rooms == [{2: 200, 4: 100}, {2: 100}, each, each]
