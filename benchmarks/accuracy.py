"""Test accuracy in the paper's settings, beside its published figures and logistic baselines.

The settings are the 16 simulations of the paper's Tables 1-4 and the four wireless tasks of its
Table 7. In each trial, every method is fitted to the same rows and scored on the same test rows.

paper PN, paper A.PbN   the published means of supervised learning and of adjusted PbN
pn                      plain logistic regression
pn(prior)               logistic regression with the classes weighted to the prior
recall 0.95             pn(prior) with its threshold moved to a recall of 95%
pbn                     pbn with only the prior given
recall 1-phi            pn(prior) with its threshold moved to a recall of 1 - phi
pbn(phi)                pbn with phi and the validation positives, as in the paper

As in the paper, phi is the false-negative rate of a supervised fit to a separate, unbiased sample.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import pbnstats as pb
from pbnstats.datasets import Split, load_published, load_wireless, make_situation, split_wireless

#: Each of pbn's fits, and the baseline that its paired difference is taken from.
PAIRS = [("pbn", "pn(prior)"), ("pbn", "recall 0.95"), ("pbn(phi)", "recall 1-phi")]


def trial(split: Split) -> dict:
    supervised = pb.pn("label ~ .", split.reference)
    phi = (supervised.predict(split.reference.query("label == 1"), "class") == 0).mean()
    weighted = pb.pn("label ~ .", split.train, prior=split.prior)
    pbn = partial(pb.pbn, "label ~ .", split.train, prior=split.prior)
    fits = {
        "pn": pb.pn("label ~ .", split.train),
        "pn(prior)": weighted,
        "recall 0.95": weighted.with_threshold(recall=0.95),
        "pbn": pbn(),
        "recall 1-phi": weighted.with_threshold(recall=min(1 - phi, 0.999)),  # phi can be 0
        "pbn(phi)": pbn(phi=phi, validation=split.validation),
    }
    truth = split.test["label"]
    found = {k: 100 * (res.predict(split.test, "class") == truth).mean() for k, res in fits.items()}
    gap = (fits["pbn"].params / weighted.params - 1).drop("Intercept").abs().max()
    return found | {"phi, %": 100 * phi, "slope gap": gap}


def report(tables: list[int], makers: list[Callable[..., Split]], trials: int) -> None:
    published = load_published().query(f"table in {tables} and column in ['PN', 'A.PbN']")
    paper = published.pivot_table("mean", ["table", "setting"], "column", sort=False)
    runs = pd.DataFrame(
        trial(make(rng=trials * cell + j)) | {"cell": cell}
        for cell, make in enumerate(makers)
        for j in range(trials)
    )
    gap, cells = runs.pop("slope gap").max(), runs.pop("cell")
    table = paper[["PN", "A.PbN"]].add_prefix("paper ")
    table = table.join(runs.groupby(cells).mean().set_axis(paper.index))
    print(table.round(2).to_string(), "\nmean:", table.mean().round(2).to_dict())
    for ours, baseline in PAIRS:
        gain = (runs[ours] - runs[baseline]).groupby(cells)
        means, error = gain.mean(), np.sqrt((gain.sem() ** 2).sum()) / len(makers)
        print(
            f"{ours} less {baseline}: {means.mean():+.2f} (standard error {error:.2f}); "
            f"by cell, {means.min():+.2f} to {means.max():+.2f}"
        )
    print(f"worst cell against the paper: {(table['pbn(phi)'] - table['paper A.PbN']).min():+.2f}")
    print(f"largest relative gap between the slopes of pbn and pn(prior): {gap:.1g}\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--wireless", help="the data file or its folder; by default, downloaded")
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pb.FitWarning)
    cells = [partial(make_situation, s, bias) for s in (1, 2, 3, 4) for bias in range(4)]
    report([1, 2, 3, 4], cells, args.trials)
    wireless = load_wireless(args.wireless)
    report([7], [partial(split_wireless, wireless, room) for room in (1, 3, 4, None)], args.trials)
