"""The Wireless Indoor Localization data, and the paper's split of it."""

from __future__ import annotations

import hashlib
import http.client
import os
import tempfile
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd

from .._core.options import seed
from ._synthetic import Split

_FILE = "wifi_localization.txt"
_URL = f"https://archive.ics.uci.edu/ml/machine-learning-databases/00422/{_FILE}"
#: Of the parsed values as little-endian int16, since copies differ in blanks and line ends.
_SHA256 = "43d827da16851221552fd0874e538979a8f756ecce5f3f2b43b1d566801371db"


def load_wireless(path: str | os.PathLike[str] | None = None, *, url: str = _URL) -> pd.DataFrame:
    """Load the signal strengths of seven access points, measured in four rooms.

    The data is by Rajen Bhatt (2017), doi:10.24432/C51880, CC BY 4.0.

    Parameters
    ----------
    path : path, optional
        The file ``wifi_localization.txt``, or a folder that holds it. Without a path, the file
        is read from the folder ``$PBNSTATS_DATA``, by default ``~/.cache/pbnstats``, and is
        first downloaded there if need be.
    url : str
        Where to download from; by default the UCI Machine Learning Repository.

    Returns
    -------
    DataFrame
        2,000 rows of ``x1`` to ``x7`` and ``room`` (1 to 4).

    Examples
    --------
    >>> from pbnstats.datasets import load_wireless
    >>> load_wireless().shape  # doctest: +SKIP
    (2000, 8)
    """
    if path is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pbnstats"
        file = Path(os.environ.get("PBNSTATS_DATA") or cache).expanduser() / _FILE
        if not file.exists():
            _download(url, file)
    else:
        file = Path(path).expanduser()
        file = file / _FILE if file.is_dir() else file
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {file}. Leave path out to download it.")
    return _parse(file.read_bytes(), str(file))


def split_wireless(
    data: pd.DataFrame, room: int | None = None, *, rng: int | np.random.Generator | None = 0
) -> Split:
    """Split the wireless data as the paper does, with room 2 as the positive class.

    Training has 200 positives and 100 negatives, validation 100 positives, and the test and
    reference sets 100 rows of each room. No row is in two of them.

    Parameters
    ----------
    data : DataFrame
        As `load_wireless` returns it.
    room : {1, 3, 4}, optional
        The only room whose negatives are observed. By default they come from all three.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    Split

    Examples
    --------
    >>> from pbnstats.datasets import load_wireless, split_wireless
    >>> split_wireless(load_wireless(), room=1).train.shape  # doctest: +SKIP
    (300, 8)
    """
    if room not in (None, 1, 3, 4):
        raise ValueError(f"room must be 1, 3, 4 or None (room 2 is positive); got {room!r}.")
    if "room" not in data or any((data["room"] == r).sum() != 500 for r in (1, 2, 3, 4)):
        raise ValueError("data must have 500 rows of each room, as load_wireless() returns it.")
    rows = data.iloc[np.random.default_rng(seed(rng)).permutation(len(data))]
    rooms = rows["room"].to_numpy()
    hundred = rows.groupby("room").cumcount().to_numpy() // 100
    rows = rows.drop(columns="room")
    rows.insert(0, "label", (rooms == 2).astype(int))
    seen = (rooms != 2) if room is None else (rooms == room)
    train = pd.concat([rows[(rooms == 2) & (hundred > 2)], rows[seen & (hundred > 1)][:100]])
    validation = rows[(rooms == 2) & (hundred == 2)]
    return Split(train, validation, rows[hundred == 0], rows[hundred == 1], 0.25)


def _parse(content: bytes, source: str) -> pd.DataFrame:
    try:
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
        values = np.array(text.split(), dtype="<i2")
    except (ValueError, OverflowError):
        values = np.array([])
    if hashlib.sha256(values.tobytes()).hexdigest() != _SHA256:
        raise ValueError(
            f"{source} does not hold the wireless data: it is cut short, altered or another file. "
            f"Replace it with a copy of {_URL}."
        )
    columns = [*(f"x{j}" for j in range(1, 8)), "room"]
    return pd.DataFrame(values.reshape(-1, 8).astype(int), columns=columns)


def _download(url: str, file: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(10**6)
    except (OSError, http.client.HTTPException) as error:
        raise OSError(
            f"Could not download {url} ({error}). Fetch it another way, and pass its path."
        ) from None
    _parse(content, url)
    file.parent.mkdir(parents=True, exist_ok=True)
    # Renaming a finished file keeps a half-written one out of the cache.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        partial = Path(folder) / _FILE
        partial.write_bytes(content)
        partial.replace(file)
