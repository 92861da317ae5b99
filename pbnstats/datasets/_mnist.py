"""A reader for MNIST, and for other images in its IDX format."""

from __future__ import annotations

import gzip
import os
import struct
import zlib
from pathlib import Path

import numpy as np

from .._frame.sample import Array
from .._utils.options import choice

#: The prefix of the file names of each part.
_PREFIXES = {"train": "train", "test": "t10k"}
#: The first bytes of a gzip file.
_GZIP_MAGIC = b"\x1f\x8b"
#: An IDX header has 4-byte fields. The first is the magic number: this constant, for unsigned
#: bytes, plus the number of dimensions. The length of each dimension follows, and then the values.
_UNSIGNED_BYTES = 0x0800


def load_mnist(folder: str | os.PathLike[str], part: str = "train") -> tuple[Array, Array]:
    """Read MNIST or Fashion-MNIST from a folder of IDX files, which may be gzipped.

    Parameters
    ----------
    folder : path
        The folder with ``train-images-idx3-ubyte`` and ``train-labels-idx1-ubyte``, or with the
        test files, whose names start with ``t10k``.
    part : {"train", "test"}
        Which pair of files to read.

    Returns
    -------
    images : ndarray
        The pixels, of shape (images, height, width), scaled to [0, 1].
    labels : ndarray
        The class of each image, as an integer.

    Examples
    --------
    >>> from pbnstats.datasets import load_mnist
    >>> images, digits = load_mnist("mnist", "test")  # doctest: +SKIP
    """
    prefix = _PREFIXES[choice("part", part, _PREFIXES)]
    images = _read_idx(Path(folder), f"{prefix}-images", ndim=3)
    labels = _read_idx(Path(folder), f"{prefix}-labels", ndim=1)
    if len(images) != len(labels):
        raise ValueError(
            f"{folder} has {len(images)} images but {len(labels)} labels. Copy it again."
        )
    return images / np.float32(255), labels.astype(int)


def _read_idx(folder: Path, name: str, ndim: int) -> Array:
    files = [file for file in folder.expanduser().glob(f"{name}?idx*") if file.is_file()]
    if not files:
        raise FileNotFoundError(f"There is no {name}-idx{ndim}-ubyte in {folder}. Put it there.")
    file = min(files)
    damaged = ValueError(f"{file} is cut short, or is not an IDX file of bytes. Copy it again.")

    header = struct.Struct(f">{1 + ndim}I")
    content = file.read_bytes()
    try:
        if content.startswith(_GZIP_MAGIC):  # browsers may unpack a file but keep its name
            content = gzip.decompress(content)
        magic, *shape = header.unpack_from(content)
        values = np.frombuffer(content, np.uint8, offset=header.size).reshape(shape)
    except (OSError, EOFError, zlib.error, struct.error, ValueError):
        raise damaged from None
    if magic != _UNSIGNED_BYTES + ndim:
        raise damaged
    return values
