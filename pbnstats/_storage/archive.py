"""The container of a saved model: a ZIP archive of one JSON file and some NumPy arrays."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from .._results.fit import Fit
from .codec import Codec, Unsavable
from .safety import Untrusted
from .version1 import RECORDS, from_records, to_records

FORMAT, VERSION, _MANIFEST = "pbnstats model", 1, "model.json"


def write(fit: Fit, file: BinaryIO) -> None:
    """Write `fit`. The same fit always gives the same bytes."""
    codec = Codec(RECORDS, {})
    try:
        sections = {name: codec.encode(section) for name, section in to_records(fit).items()}
    except Unsavable as error:
        raise ValueError(
            f"A file cannot hold values of type {error}. Convert such a column, or the index, to "
            "numbers or text before fitting."
        ) from None
    manifest = json.dumps({"format": FORMAT, "version": VERSION, **sections}, allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {_MANIFEST: manifest.encode(), **codec.files}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read(
    path: str | os.PathLike[str],
    functions: Mapping[str, Callable[..., Any]],
    caller: Mapping[str, Any] | None,
) -> Fit:
    """Read a fit; `functions` are those that can refit it, by name."""
    foreign = ValueError(f"{path} is not a pbnstats model. Give a file that res.save() wrote.")
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                files = {name: archive.read(name) for name in names if _MANIFEST in names}
            manifest = json.loads(files.get(_MANIFEST, b"{}"))
        except Exception as error:  # each layer of a damaged archive fails in its own way
            raise _damaged(path) from error
    if not isinstance(manifest, dict) or manifest.pop("format", None) != FORMAT:
        raise foreign
    if (version := manifest.pop("version", None)) != VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to version {VERSION}. "
            "Upgrade pbnstats to a newer release."
        )
    try:
        decode = Codec(RECORDS, files).decode
        return from_records({k: decode(node) for k, node in manifest.items()}, functions, caller)
    except (Untrusted, ImportError, MemoryError):
        raise
    except Exception as error:
        raise _damaged(path) from error


def _damaged(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(f"{path} is truncated or damaged. Copy it again, or save the fit again.")
