"""MNIST, and other images in its IDX format."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from pathlib import Path

import numpy as np

from .._core.options import choice
from .._core.sample import Array

#: How the names of each part's files begin.
_PREFIXES = {"train": "train", "test": "t10k"}
#: The first bytes of a gzip file.
_GZIP_MAGIC = b"\x1f\x8b"
#: An IDX file opens with a field that holds two zeros, the type of its values and its number of
#: dimensions. A field with the length of each dimension follows, and then the values.
_FIELD_BYTES = 4
_UNSIGNED_BYTE_TYPE = 8


def load_mnist(folder: str | os.PathLike[str], part: str = "train") -> tuple[Array, Array]:
    """Read MNIST or Fashion-MNIST from a folder of IDX files, which may be gzipped.

    Parameters
    ----------
    folder : path
        It holds ``train-images-idx3-ubyte``, ``train-labels-idx1-ubyte`` and their ``t10k`` twins.
    part : {"train", "test"}

    Returns
    -------
    images : ndarray
        (images, height, width), scaled to [0, 1].
    labels : ndarray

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

    content = file.read_bytes()
    if content.startswith(_GZIP_MAGIC):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error):
            raise damaged from None

    if not content.startswith(bytes([0, 0, _UNSIGNED_BYTE_TYPE, ndim])):
        raise damaged
    header_bytes = _FIELD_BYTES * (1 + ndim)
    shape = [
        int.from_bytes(content[start : start + _FIELD_BYTES], "big")
        for start in range(_FIELD_BYTES, header_bytes, _FIELD_BYTES)
    ]
    if len(content) != header_bytes + math.prod(shape):
        raise damaged
    return np.frombuffer(content, np.uint8, offset=header_bytes).reshape(shape)
