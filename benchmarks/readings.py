"""Does any other reading of the paper give its naive PbN figures?

The paper does not state rho, any penalty, how long its SGD ran, or the units of its bandwidth. The
script varies each of these in two simulations and two wireless tasks, and prints the test accuracy
beside the published figure.
"""

import argparse
from functools import partial

import pandas as pd

import pbnstats as pb
from pbnstats.datasets import Split, load_published, load_wireless, make_situation, split_wireless

READINGS = {
    "default rho and penalty": {},
    "rho = 0.01": {"rho": 0.01},
    "rho = 0.25": {"rho": 0.25},
    "no ridge": {"alpha": 0},
    "ridge 0.1, like stopping early": {"alpha": 0.1},
    "bandwidth 0.1 SD": {"bandwidth": 0.1},
}


def naive(train: pd.DataFrame, split: Split, raw: bool = False, **options) -> pb.Results:
    rows = pd.concat([train, split.validation])
    if raw:
        options["bandwidth"] = 0.1 / rows.drop(columns="label").std(ddof=0)
    return pb.pbn("label ~ .", rows, prior=split.prior, k=1, calibrate=False, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wireless", help="the data file or its folder; by default, downloaded")
    wireless = load_wireless(parser.parse_args().wireless)
    cells = {
        (2, "(5.0, 5.0)"): partial(make_situation, 2, 3),
        (4, "(0.25, 0.25, 0.25, 0.25)"): partial(make_situation, 4, 0),
        (7, "Room 1"): partial(split_wireless, wireless, 1),
        (7, "Room 4"): partial(split_wireless, wireless, 4),
    }
    methods = {name: partial(naive, **options) for name, options in READINGS.items()}
    methods["bandwidth 0.1 in raw units"] = partial(naive, raw=True)
    found = pb.study(methods, cells, n_jobs=-1)
    table = pd.DataFrame({cell: 100 * found[cell].table["mean"] for cell in cells})
    paper = load_published().query("column == 'N.PbN'").set_index(["table", "setting"])
    table.loc["published"] = paper["mean"][list(cells)]
    print(table.round(1).to_string())
