"""pandas and the csv module must give the same table, or the same error."""

import numpy as np
import pytest

from pbnstats._cli.grids import DelimitedText

CELLS = [
    "1",
    "2.5",
    "",
    " ",
    "NA",
    "a b",
    '"q"',
    '"a{sep}b"',
    '"say ""hi"""',
    'depth 4"',
    "é",
    " 7",
]
RARE = ['"two\nlines"', '"open', "{sep}", "\n", "\n{sep}{sep}\n", "\xa0"]


def outcome(text, sep, names):
    try:
        table = DelimitedText(text, ["a", "b"], (), sep).read(list(names))
    except ValueError as error:
        return str(error)
    return list(table.columns), list(table.index), table.to_numpy().tolist()


@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
def test_both_read_any_text_alike(sep, monkeypatch):
    rng = np.random.default_rng(0)
    cases = []
    for _ in range(150):
        cells = rng.choice(CELLS + RARE * (rng.random() < 0.5), (4, 3))
        lines = [sep.join(row).replace("{sep}", sep) for row in [["a", "b", "c"], *cells]]
        cases.append(("\n".join(lines) + "\n" * rng.integers(3), sep, "abc"[: rng.integers(1, 4)]))
    with_pandas = [outcome(*case) for case in cases]
    monkeypatch.setattr(DelimitedText, "_read_at_once", lambda *_: None)
    assert with_pandas == [outcome(*case) for case in cases]
