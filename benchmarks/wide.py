"""With 100 columns, is the false-negative rate on new positives close to phi?

The classes are normal and 2 or 5 standard deviations apart, with 200 or 500 positives and 100
negatives. Each figure is the mean of 30 fits of pbn(), scored on 5,000 new positives.
"""

import numpy as np
import pandas as pd

import pbnstats as pb

COLUMNS, TRIALS = 100, 30


def trial(seed: int, n_positive: int, distance: float, phi: float) -> float:
    rng = np.random.default_rng(seed)
    label = np.repeat([1, 0], [n_positive, 100])
    x = rng.standard_normal((len(label), COLUMNS))
    x[label == 0] += distance / np.sqrt(COLUMNS)
    data = pd.DataFrame(x).add_prefix("x").assign(label=label)
    res = pb.pbn("label ~ .", data, prior=0.5, phi=phi, n_boot=0)
    fresh = pd.DataFrame(rng.standard_normal((5000, COLUMNS))).add_prefix("x")
    return (res.predict(fresh, which="class") == 0).mean()


if __name__ == "__main__":
    rows = [
        (n, distance, phi, np.mean([trial(seed, n, distance, phi) for seed in range(TRIALS)]))
        for n in (200, 500)
        for distance in (2.0, 5.0)
        for phi in (0.05, 0.15)
    ]
    table = pd.DataFrame(rows, columns=["positives", "distance", "phi", "fresh FNR"])
    print(table.round(3).to_string(index=False))
