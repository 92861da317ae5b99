"""Files that are damaged, foreign, too new or not to be trusted; and saves that fail."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import pbnstats as pb
from pbnstats._decision.gate import Gate

from ..archives import arrays, copy_of, encoded, entry, nodes, pack, rewrite, unpack
from ..helpers import FORMULA, ROOT, fit, simulate

KEPT = ["v1-terms", "v1-kernel", "v1-guarantee-gate", "v2-terms", "v2-kernel", "v2-no-rows"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.pbn"


def test_bad_files(data, path):
    fit(data, n_boot=0).save(path, data=True)
    whole = path.read_bytes()

    def changed(**fields):
        path.write_bytes(whole)
        rewrite(path, lambda manifest: manifest.update(fields))
        return path.read_bytes()

    np.savez(path.with_suffix(".npz"), x=[1])
    for content, message in [
        (whole[:-200], "truncated"),
        (whole[:100] + b"?" * 9 + whole[109:], "damaged"),
        (changed(rule=None), "damaged: its model's 'rule' is of the wrong type"),
        (changed(prior=0.6), "damaged: its contents do not match their checksum"),
        (changed(version=1), "damaged"),
        (changed(version="2"), "damaged: it has no format version"),
        (changed(version=3), "version 3.*Upgrade"),
        (changed(threshold=0.3), "a field 'threshold'.*Upgrade"),
        (changed(covariance={"type": "jackknife"}), "the covariance 'jackknife'.*Upgrade"),
        (b"", "not a pbnstats model"),
        (pickle.dumps([1]), "not a pbnstats model"),
        (path.with_suffix(".npz").read_bytes(), "not a pbnstats model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            pb.load(path)


@pytest.mark.parametrize("name", KEPT)
def test_any_array_that_was_shortened_zeroed_or_lost_is_noticed(name, tmp_path):
    path = copy_of(name, tmp_path)
    manifest, files = unpack(path)
    for file, values in arrays(files).items():
        others = {key: content for key, content in files.items() if key != file}
        altered = [encoded(each)[1] for each in (values[:-1], np.zeros_like(values))]
        for change in [{}, *({file: content} for content in altered if content != files[file])]:
            pack(path, manifest, others | change)
            with pytest.raises(ValueError, match="damaged: its array"):
                pb.load(path)


@pytest.mark.parametrize("name", ["v2-terms", "v2-kernel", "v2-no-rows"])
def test_a_short_array_is_noticed_even_under_a_new_name(name, tmp_path):
    path = copy_of(name, tmp_path)
    manifest, files = unpack(path)
    for node in [node for node in nodes(manifest) if node.get("type") == "array"]:
        original = node["file"]
        values = arrays(files)[original]
        if len(values):
            node["file"], content = encoded(values[:-1])
            pack(path, manifest, files | {node["file"]: content})
            node["file"] = original
            with pytest.raises(ValueError, match=r"damaged|no longer gives|Cannot evaluate"):
                pb.load(path)


@pytest.mark.parametrize("name", ["v2-terms", "v2-no-rows"])
def test_any_missing_field_is_named(name, tmp_path):
    path = copy_of(name, tmp_path)
    manifest, files = unpack(path)
    for node in {node.get("type"): node for node in nodes(manifest)}.values():
        for field in set(node) - {"type", "format", "version", "checksum"}:
            value = node.pop(field)
            pack(path, manifest, files)
            node[field] = value
            with pytest.raises(ValueError, match=f"damaged: .*'{field}' is missing"):
                pb.load(path)


@pytest.mark.parametrize("name", ["v1-kernel", "v2-kernel"])
@pytest.mark.parametrize("bug", [KeyError, TypeError, ValueError])
def test_a_bug_in_the_reader_is_not_blamed_on_the_file(name, bug, tmp_path, monkeypatch):
    def broken(*arguments):
        raise bug("the reader's own")

    monkeypatch.setattr(Gate, "from_record", broken)
    with pytest.raises(bug, match="the reader's own") as caught:
        pb.load(copy_of(name, tmp_path))
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    "code",
    [
        "I({x} + len(open('{mark}', 'w').name))",
        "I({x}.to_csv('{mark}'))",
        "I(np.savetxt('{mark}', {x}))",
        "I([eval][0](\"open('{mark}', 'w')\") + {x})",
        "I({x}.__class__.to_csv({x}, '{mark}'))",
        "I((lambda: __import__('os').mkdir('{mark}'))() + {x})",
        "I({x} + max([\"open('{mark}', 'w')\"], key=eval))",
    ],
)
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_untrusted_formula_is_not_run(data, tmp_path, path, code, side, version):
    mark = tmp_path / "ran"
    if version == 1:
        path = copy_of("v1-clusters", tmp_path)
    else:
        fit(data, n_boot=0).save(path, data=True)

    def change(manifest):
        formula = entry(manifest["design"], "formula") if version == 1 else manifest["formula"]
        column = formula["left"] if side == "left" else "_column1_"
        text = code.format(x=column, mark=mark.as_posix())
        formula.update({"terms": [[text]]} if (version, side) == (2, "right") else {side: text})

    rewrite(path, change)
    with pytest.raises(ValueError, match="not known to be safe"):
        pb.load(path)
    assert not mark.exists()


def test_a_name_with_a_value_of_its_own_cannot_reach_a_built_in(data, path):
    mark = path.with_name("ran")
    fit(data, n_boot=0).save(path, data=True)
    terms = [[f"I(_column0_ + open('{mark.as_posix()}', 'w'))"], ["I(_column1_ * open)"]]
    names = {"type": "dict", "keys": ["open"], "values": [1]}
    rewrite(path, lambda manifest: manifest["formula"].update(terms=terms, names=names))
    with pytest.raises(ValueError, match="not known to be safe"):
        pb.load(path)
    assert not mark.exists()


def test_a_column_that_has_gone_does_not_become_a_built_in(path):
    rows = simulate(0, 20, 20).assign(print=np.arange(40.0))
    formula = "label ~ x1 + I(x2 * max([], key=print, default=1))"
    fit(rows, formula, n_boot=0).save(path, data=True)
    loaded, without = pb.load(path), rows.drop(columns="print")
    for res in loaded, loaded.update(), loaded.update(". ~ . + x2"):
        for change in None, ". ~ . - x1":
            with pytest.raises(ValueError, match="Column 'print' is not in data"):
                res.update(change, data=without)


@pytest.mark.parametrize("name", ["v1-clusters", "v2-terms"])
def test_stored_rows_that_lack_a_column_are_refused(name, tmp_path):
    def rename(manifest):
        for frame in (node for node in nodes(manifest) if node.get("type") == "frame"):
            frame["names"] = json.loads(json.dumps(frame["names"]).replace('"x1"', '"other"'))

    rewrite(path := copy_of(name, tmp_path), rename)
    with pytest.raises(ValueError, match=r"damaged: .* lacks a column"):
        pb.load(path)


@pytest.mark.parametrize("name", ["a`b", "it's", "'''", "x) + print(1", "lambda", "a\nb", "~"])
def test_no_name_of_a_column_is_read_as_code(name, data, path):
    rows = data.rename(columns={"x1": name})[["label", name, "x2"]]
    for options in {}, {"offset": name}:
        res = pb.pn("label ~ .", rows, n_boot=0, **options)
        res.save(path, data=True)
        for change in None, ". ~ .":
            assert pb.load(path).update(change).params.equals(res.params)


def test_a_failed_save_leaves_the_old_file(data, path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*fit\.pbn'"):
        fit(data, n_boot=0).save(path, data=True)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("write", ["save", "report"])
def test_a_read_only_file_is_refused(data, path, write):
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"fit\.pbn: it is read-only"):
        getattr(fit(data), write)(path)
    assert path.read_text() == "old"


SAVING = f"""
import os, sys, pbnstats as pb
res = pb.pn({FORMULA!r}, pb.datasets.load_example("overlapping"), n_boot=0)
res.save("first.pbn")
os.remove("first.pbn")
"""


def save_in_a_new_process(folder, before):
    command = [sys.executable, "-c", f"{SAVING}{before}\nres.save('fit.pbn')"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs permissions on a folder")
def test_a_read_only_folder_is_refused_by_the_users_own_path():
    # The superuser may write anywhere, and so becomes someone else.
    before = "os.chmod('.', 0o555)\nif os.geteuid() == 0: os.setuid(65534)"
    with tempfile.TemporaryDirectory() as folder:
        done = save_in_a_new_process(folder, before)
    assert "Cannot write fit.pbn: its folder is read-only" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_process_that_is_killed_while_saving_leaves_the_old_file(path):
    path.write_text("old")
    done = save_in_a_new_process(path.parent, "os.fsync = lambda file: os.kill(os.getpid(), 15)")
    assert done.returncode == -signal.SIGTERM
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs permissions on a file")
def test_a_new_file_has_ordinary_permissions_and_a_replaced_one_keeps_its_own(data, tmp_path):
    res, path, ordinary = fit(data, n_boot=0), tmp_path / "new.pbn", tmp_path / "ordinary"
    ordinary.touch()
    res.save(path, data=True)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    res.save(path, data=True)
    assert path.stat().st_mode & 0o777 == 0o640
    assert set(tmp_path.iterdir()) == {path, ordinary}
