"""Write a file whole, or not at all."""

from __future__ import annotations

import contextlib
import glob
import io
import os
import signal
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import BinaryIO

#: The signals that end a process without running its ``finally`` clauses. Windows has no SIGHUP.
_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
#: A draft that has not been written to for this many seconds belongs to a process that is gone.
_ABANDONED = 600
#: A draft's name starts with this many characters of its file's, so that it is never too long.
_NAME = 50
_ANY_WRITE_PERMISSION = 0o222


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that `path` means, or raise an error that says why it cannot be written."""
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
    """Put `content` in the place of `path`."""
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block ends without an error.

    The path is checked before the block's work, and nothing is on the disk until that is done.
    """
    target = check_writable(path)
    content = io.BytesIO()
    yield content
    try:
        _write(target, content.getbuffer())
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _write(target: Path, content: memoryview) -> None:
    prefix = f".{target.name[:_NAME]}."
    for old in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 32}.part"):
        with contextlib.suppress(OSError):  # another process's, or just removed by one
            if time.time() - old.stat().st_mtime > _ABANDONED:
                old.unlink()
    draft = target.with_name(f"{prefix}{uuid.uuid4().hex}.part")
    with _removing(draft):
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextlib.contextmanager
def _removing(draft: Path) -> Iterator[None]:
    """Remove the draft when the block ends, or when a signal ends the process within it."""

    def remove_and_end(number: int, frame: FrameType | None) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only the main thread may set a handler, and one that the program has set is left alone.
    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [n for n in _ENDING if in_main_thread and signal.getsignal(n) is signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, remove_and_end)
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
