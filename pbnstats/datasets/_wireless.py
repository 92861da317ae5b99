"""The Wireless Indoor Localization data, and the paper's split of it."""

from __future__ import annotations

import hashlib
import http.client
import io
import os
import urllib.request
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from .._io import atomic
from .._utils.options import seed
from ._synthetic import Split

#: UCI's older site serves the file, and its newer one a zip that holds it.
_FILE = "wifi_localization.txt"
_URL = f"https://archive.ics.uci.edu/ml/machine-learning-databases/00422/{_FILE}"
_ZIP = "wireless+indoor+localization.zip"
_ZIP_URL = f"https://archive.ics.uci.edu/static/public/422/{_ZIP}"
#: The checksum of the values as little-endian int16, since copies differ in their whitespace.
_SHA256 = "43d827da16851221552fd0874e538979a8f756ecce5f3f2b43b1d566801371db"
#: The timeout of a download, and the maximum size that is read from a download or a zip.
_TIMEOUT_SECONDS = 30
_MAX_BYTES = 10**6

_COLUMNS = ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "room"]
_ROOMS = (1, 2, 3, 4)
_POSITIVE_ROOM = 2
_ROWS_PER_ROOM = 500
#: A split assigns each room's rows in blocks of this size.
_BLOCK_ROWS = 100


def load_wireless(path: str | os.PathLike[str] | None = None, *, url: str = _URL) -> pd.DataFrame:
    """Load the UCI Wireless Indoor Localization data.

    It has the signal strengths of seven Wi-Fi access points, measured in four rooms.
    The data is by Rajen Bhatt (2017), doi:10.24432/C51880, CC BY 4.0.

    Parameters
    ----------
    path : path, optional
        The file ``wifi_localization.txt``, UCI's zip of it, or a folder that holds either. Without
        a path, it is read from the folder ``$PBNSTATS_DATA``, by default ``~/.cache/pbnstats``,
        and is first downloaded there if need be.
    url : str
        Where to download the file or the zip from. By default both addresses of the UCI Machine
        Learning Repository are tried, the newer first.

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
        file = _file_in(Path(os.environ.get("PBNSTATS_DATA") or cache).expanduser())
        if not file.exists():
            content = _download([_ZIP_URL, _URL] if url == _URL else [url])
            file.parent.mkdir(parents=True, exist_ok=True)
            atomic.write(file, content)
    else:
        file = Path(path).expanduser()
        if file.is_dir():
            file = _file_in(file)
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {file}. Leave path out to download it.")
    return _parse(_unzipped(file.read_bytes()), str(file))


def split_wireless(
    data: pd.DataFrame, room: int | None = None, *, rng: int | np.random.Generator | None = 0
) -> Split:
    """Split the wireless data as Watanabe and Matsui do, with room 2 as the positive class.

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
    if "room" not in data or any((data["room"] == each).sum() != _ROWS_PER_ROOM for each in _ROOMS):
        raise ValueError("data must have 500 rows of each room, as load_wireless() returns it.")

    generator = np.random.default_rng(seed(rng))
    rows = data.iloc[generator.permutation(len(data))]
    rooms = rows["room"].to_numpy()
    block = rows.groupby("room").cumcount().to_numpy() // _BLOCK_ROWS
    positive = rooms == _POSITIVE_ROOM
    observed_negative = ~positive if room is None else rooms == room
    rows = rows.drop(columns="room")
    rows.insert(0, "label", positive.astype(int))

    # Blocks 0 and 1 of every room are the test and the reference set; the rest are for fitting.
    train_positives = rows[positive & (block > 2)]
    train_negatives = rows[observed_negative & (block > 1)].head(_BLOCK_ROWS)
    return Split(
        train=pd.concat([train_positives, train_negatives]),
        validation=rows[positive & (block == 2)],
        test=rows[block == 0],
        reference=rows[block == 1],
        prior=1 / len(_ROOMS),
    )


def _file_in(folder: Path) -> Path:
    """Return the file's path in a folder, or the zip's if only that is there."""
    only_zip = (folder / _ZIP).exists() and not (folder / _FILE).exists()
    return folder / (_ZIP if only_zip else _FILE)


def _unzipped(content: bytes) -> bytes:
    """Return the data file inside a zip. Other content is returned as it is, for `_parse`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            paths = {Path(name).name: name for name in archive.namelist()}
            return archive.open(paths[_FILE]).read(_MAX_BYTES)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return content


def _parse(content: bytes, source: str) -> pd.DataFrame:
    """Return the table that a file holds, having checked that it is the wireless data."""
    from charset_normalizer import from_bytes

    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"]).best()
    try:
        values = np.array(str(text).split(), dtype="<i2")
    except (ValueError, OverflowError):
        values = np.array([])  # which fails the check below
    if hashlib.sha256(values.tobytes()).hexdigest() != _SHA256:
        raise ValueError(
            f"{source} does not hold the wireless data: it is cut short, altered or another file. "
            f"Replace it with a copy of {_ZIP_URL}."
        )
    return pd.DataFrame(values.reshape(-1, len(_COLUMNS)).astype(int), columns=_COLUMNS)


def _download(urls: list[str]) -> bytes:
    """Return the data file from the first of `urls` that serves a valid copy."""
    failures: list[Exception] = []
    for url in urls:
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = _unzipped(response.read(_MAX_BYTES))
            _parse(content, url)
            return content
        except (OSError, http.client.HTTPException) as error:
            failures.append(OSError(f"Could not download {url} ({error})."))
        except ValueError as error:
            failures.append(error)
    causes = " ".join(map(str, failures))
    raise type(failures[-1])(f"{causes} Fetch it another way, and pass its path.")
