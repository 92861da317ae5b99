"""Atomic writes: a file is replaced completely or not at all.

The new file is written in a hidden folder beside the target, named ``.pbnstats-*``. A process that
is killed meanwhile leaves that folder behind, and it is safe to delete.
"""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ANY_WRITE_PERMISSION = 0o222


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the resolved `path`, or raise an error that says why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists():
        if not target.is_file():
            raise OSError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
        # Replacing a file needs no permission on it, and the superuser has every permission.
        if not (os.access(target, os.W_OK) and target.stat().st_mode & _ANY_WRITE_PERMISSION):
            raise PermissionError(
                f"Cannot write {path}: it is read-only. Make it writable, or give another name."
            )
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only. Choose another.")
    return target


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a buffer whose contents replace `path` if the block ends without an exception.

    The path is checked before the block runs, and nothing is written to disk until it ends.
    """
    target = check_writable(path)
    content = io.BytesIO()
    yield content
    try:
        _write(target, content.getbuffer())
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _write(target: Path, content: memoryview) -> None:
    # A file in a temporary folder gets ordinary permissions, unlike one that `tempfile` creates.
    with tempfile.TemporaryDirectory(prefix=".pbnstats-", dir=target.parent) as folder:
        temporary = Path(folder, target.name)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
