"""The container of a saved model: a ZIP archive of one JSON file and some NumPy arrays."""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._api.fit import Fit
from . import reading
from .atomic import replacing
from .codec import Unsavable, ValueReader, ValueWriter
from .migrations import version1
from .record import Damaged, Record, TooNew
from .writing import require_no_stored_rows, to_record

FORMAT = "pbnstats model"
VERSION = 2
_MANIFEST = "model.json"
#: The reader of each format version. It takes the contents, and a trusted file's caller names.
_READERS: dict[int, Callable[[Record, Mapping[str, Any] | None], Fit]] = {
    1: version1.read,
    2: reading.read,
}


def save(fit: Fit, path: str | os.PathLike[str], with_rows: bool) -> None:
    """Write `fit` in the newest format. The same fit always gives the same bytes."""
    if not with_rows:
        require_no_stored_rows(fit)
    with_rows = with_rows and fit.frame is not None
    with replacing(path) as file:
        writer = ValueWriter()
        try:
            sections = writer.encode(to_record(fit, with_rows))
        except Unsavable as error:
            raise ValueError(
                f"A saved model cannot hold values of type {error}. Convert such a column, or the "
                "index, to numbers or text before fitting."
            ) from None
        del sections["type"]
        header = {"format": FORMAT, "version": VERSION, "checksum": _checksum(sections)}
        manifest = json.dumps(header | sections, allow_nan=False)
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in {_MANIFEST: manifest.encode(), **writer.files}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read(path: str | os.PathLike[str], caller: Mapping[str, Any] | None) -> Fit:
    """Read a fit in any format version. `caller` has the caller's names if the file is trusted."""
    try:
        manifest, files = _unpack(path)
        version = manifest.pop("version", None)
        if type(version) is not int or version < 1:
            raise Damaged("it has no format version")
        if version not in _READERS:
            raise ValueError(
                f"{path} has format version {version}, and this release reads up to version "
                f"{VERSION}. Upgrade pbnstats to a newer release."
            )
        checksum = manifest.pop("checksum", None)
        reader = ValueReader(files)
        fit = _READERS[version](reader.contents(manifest), caller)
        if version > 1:  # version 1 has no checksum, and never gains fields
            reader.require_all_read()
            # The checksum comes last, because the checks above give more specific messages.
            if checksum != _checksum(manifest):
                raise Damaged("its contents do not match their checksum")
    except Damaged as error:
        raise ValueError(
            f"{path} is truncated or damaged: {error}. Copy it again, or save the fit again."
        ) from None
    except TooNew as error:
        raise ValueError(
            f"{path} has {error}, which this release does not know. Upgrade pbnstats to a newer "
            "release."
        ) from None
    return fit


def _unpack(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the manifest without its "format" key, and the contents of all the archive's files."""
    not_a_model = ValueError(f"{path} is not a pbnstats model. Give a file that res.save() wrote.")
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise not_a_model
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist() if _MANIFEST in archive.namelist() else []
                files = {name: archive.read(name) for name in names}
            manifest = json.loads(files.get(_MANIFEST, b"{}"))
        except MemoryError:
            raise
        except Exception as error:  # each layer of a damaged archive fails in its own way
            raise Damaged(f"it cannot be unpacked ({error})") from None
    if not isinstance(manifest, dict) or manifest.pop("format", None) != FORMAT:
        raise not_a_model
    return manifest, files


def _checksum(sections: dict[str, Any]) -> str:
    """Return the manifest's SHA-256. It covers the arrays, whose file names are their checksums."""
    return hashlib.sha256(json.dumps(sections, sort_keys=True).encode()).hexdigest()
