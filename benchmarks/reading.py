"""Time `pbnstats fit` on a large CSV against a script that calls pandas.read_csv and fits.

Each runs in a process of its own, in turn, and the least of several times counts. The fit is the
quickest that there is, so that reading weighs as much as it can.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SCRIPT = """
import pandas as pd, pbnstats as pb
print(pb.pn({formula!r}, pd.read_csv({path!r}, **{options!r}), n_boot=0).summary())
"""


def cases(n_rows: int):
    """Yield each case's name and table, and the options with which it is written and read."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.standard_normal((n_rows, 5))).add_prefix("x")
    numbers = x.assign(y=(x["x0"] + rng.standard_normal(n_rows) > 0).astype(int))
    short = numbers.round(4)
    text = short.assign(site=rng.choice(["north", "south", "east"], n_rows))
    commas = short.assign(site=rng.choice(["Leeds, UK", 'the "Big" pond', "east"], n_rows))
    german = {"sep": ";", "decimal": ","}
    yield "numbers, 17 digits", numbers, {}, {}
    yield "numbers, 4 decimals", short, {}, {}
    yield "whole numbers", (x * 10).astype(int).assign(y=numbers["y"]), {}, {}
    yield "missing values", short.mask(rng.random(short.shape) < 0.01), {"na_rep": "NA"}, {}
    yield "decimal commas", short, german, german
    yield "a text column", text, {}, {}
    yield "unused columns", short.assign(id=[f"P{j}" for j in range(n_rows)], name="Zoë"), {}, {}
    yield "every cell quoted", commas, {"quoting": csv.QUOTE_ALL}, {}
    yield "line breaks in cells", text.replace("east", "far\neast"), {}, {}


def seconds(*arguments: str) -> tuple[float, float]:
    """Return the time by the clock, and that of the processor."""
    clock, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - clock, sum(os.times()[2:4]) - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print(f"{'':22} {'command':>8} {'script':>8} {'ratio':>6} {'by CPU':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "rows.csv")
        for name, table, writing, reading in cases(args.rows):
            table.to_csv(path, index=False, **writing)
            formula = "y ~ x0 + x1" if "id" in table else "y ~ ."
            command = "-m", "pbnstats", "fit", formula, path, "--method", "pn", "--n-boot", "0"
            script = "-c", SCRIPT.format(formula=formula, path=path, options=reading)
            times = [(seconds(*command), seconds(*script)) for _ in range(args.repeats)]
            ours, theirs = np.min(times, axis=0)
            by_clock, by_cpu = ours / theirs
            print(f"{name:22} {ours[0]:7.1f}s {theirs[0]:7.1f}s {by_clock:6.2f} {by_cpu:7.2f}")
