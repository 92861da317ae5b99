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
    prefix = "train" if choice("part", part, ("train", "test")) == "train" else "t10k"
    images, labels = (
        _read(Path(folder), f"{prefix}-images", 3),
        _read(Path(folder), f"{prefix}-labels", 1),
    )
    if len(images) != len(labels):
        raise ValueError(
            f"{folder} has {len(images)} images but {len(labels)} labels. Copy it again."
        )
    return images / np.float32(255), labels.astype(int)


def _read(folder: Path, name: str, ndim: int) -> Array:
    file = min((f for f in folder.expanduser().glob(f"{name}?idx*") if f.is_file()), default=None)
    if file is None:
        raise FileNotFoundError(f"There is no {name}-idx{ndim}-ubyte in {folder}. Put it there.")
    damaged = ValueError(f"{file} is cut short, or is not an IDX file of bytes. Copy it again.")
    content, start = file.read_bytes(), 4 + 4 * ndim
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error):
        raise damaged from None
    shape = [int.from_bytes(content[j : j + 4], "big") for j in range(4, start, 4)]
    if content[:4] != bytes([0, 0, 8, ndim]) or len(content) != start + math.prod(shape):
        raise damaged
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
