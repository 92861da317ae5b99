"""Test accuracy in the paper's settings, beside the figures that it reports."""

import argparse
from collections.abc import Callable
from functools import partial

import pandas as pd

import pbnstats as pb
from pbnstats.datasets import Split, load_published, load_wireless, make_situation, split_wireless


def trial(split: Split) -> dict:
    # As in the paper, phi is the error of a supervised fit on a data set of its own.
    supervised = pb.pn("label ~ .", split.reference)
    phi = (supervised.predict(split.reference.query("label == 1"), "class") == 0).mean()
    fit = partial(pb.pbn, "label ~ .", split.train, prior=split.prior)
    fits = {"phi given": fit(phi=phi, validation=split.validation), "nothing given": fit()}
    truth = split.test["label"]
    return {k: 100 * (res.predict(split.test, "class") == truth).mean() for k, res in fits.items()}


def report(tables: list[int], makers: list[Callable[..., Split]], trials: int) -> None:
    paper = load_published().query(f"table in {tables} and column == 'A.PbN'")
    ours = pd.DataFrame(
        pd.DataFrame(trial(make(rng=trials * cell + j)) for j in range(trials)).mean()
        for cell, make in enumerate(makers)
    )
    table = ours.set_axis(paper.set_index(["table", "setting"]).index)
    table.insert(0, "paper", paper["mean"].to_numpy())
    print(table.round(2).to_string(), "\nmean:", table.mean().round(2).to_dict())
    print(f"worst cell against the paper: {(table['phi given'] - table['paper']).min():+.2f}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wireless", help="the data file or its folder; by default, downloaded")
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    cells = [partial(make_situation, s, bias) for s in (1, 2, 3, 4) for bias in range(4)]
    report([1, 2, 3, 4], cells, args.trials)
    wireless = load_wireless(args.wireless)
    report([7], [partial(split_wireless, wireless, room) for room in (1, 3, 4, None)], args.trials)
