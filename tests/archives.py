"""Open saved models as the ZIP archives that they are, and change them."""

import hashlib
import io
import json
import shutil
import zipfile

import numpy as np

from .helpers import ROOT

KEPT = ROOT / "tests" / "saved"


def copy_of(name, folder):
    return shutil.copyfile(KEPT / f"{name}.pbn", folder / f"{name}.pbn")


def unpack(path):
    """Return the manifest, and the other files by name."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(files.pop("model.json")), files


def pack(path, manifest, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"model.json": json.dumps(manifest), **files}.items():
            archive.writestr(name, content)


def rewrite(path, change):
    manifest, files = unpack(path)
    change(manifest)
    pack(path, manifest, files)


def entry(mapping, key):
    """Return the value of `key` in an encoded dict."""
    return mapping["values"][mapping["keys"].index(key)]


def nodes(node):
    """Yield every JSON object in a manifest."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes(child)


def arrays(files):
    return {name: np.load(io.BytesIO(content)) for name, content in files.items()}


def encoded(values):
    """Return the name that an array has in an archive, and its content."""
    np.save(buffer := io.BytesIO(), values)
    return f"{hashlib.sha256(buffer.getvalue()).hexdigest()[:24]}.npy", buffer.getvalue()
