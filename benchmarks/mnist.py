"""Kiryo et al.'s experiment on MNIST: even against odd digits, with a neural network.

uPU and nnPU get 1,000 positives and 60,000 unlabeled images, and PN gets 271 negatives instead.
The script prints each test error, and plots the training risk and test error by epoch.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import pbnstats as pb

PRIOR, LABELLED = 0.49, 1000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="the folder of MNIST's IDX files")
parser.add_argument("--epochs", type=int, default=50)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--figure", type=Path, help="where to save the histories")
args = parser.parse_args()

images, digits = pb.datasets.load_mnist(args.folder)
test_images, test_digits = pb.datasets.load_mnist(args.folder, "test")
test = test_images, test_digits % 2 == 0
rng = np.random.default_rng(args.seed)
positives = images[rng.permutation(np.flatnonzero(digits % 2 == 0))[:LABELLED]]
# As in the paper, PN gets ((1 - prior) / (2 prior))² negatives for each positive.
n_negative = round(LABELLED * ((1 - PRIOR) / (2 * PRIOR)) ** 2)
negatives = images[rng.permutation(np.flatnonzero(digits % 2))[:n_negative]]

to_the_end = pb.Training(epochs=args.epochs, patience=None, test=test)
runs = {
    "PN": (pb.pn, negatives, to_the_end),
    "uPU": (pb.upu, images, to_the_end),
    "nnPU": (pb.nnpu, images, to_the_end),
    "nnPU, default early stopping": (pb.nnpu, images, pb.Training(test=test)),
}
figure, axes = plt.subplots(2, 2, figsize=(9, 6.5), sharey=True, layout="constrained")
for ax, (name, (method, others, training)) in zip(axes.flat, runs.items(), strict=True):
    x = np.concatenate([positives, others])
    options = {"model": "mlp", "loss": "sigmoid", "training": training, "rng": args.seed}
    res = method(x, np.arange(len(x)) < LABELLED, prior=PRIOR, **options)
    error, history = np.mean(res.predict(test[0], "class") != test[1]), res.history
    print(
        f"{name}: test error {error:.2%} (lowest {history['test_error'].min():.2%}), "
        f"lowest training risk {history['train_risk'].min():.3f}, {len(history)} epochs",
        flush=True,
    )
    res.plot_history(ax).set_title(name)
if args.figure:
    figure.savefig(args.figure, dpi=90)
