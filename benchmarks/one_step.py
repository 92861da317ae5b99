"""Standard errors from the one-step bootstrap, beside those from full refits.

The one-step bootstrap takes a single Newton step for each replicate. Both schemes get the same
resamples of the data of speed.py, on 25,000 and 100,000 rows, with and without phi.
"""

import time

from speed import simulate

import pbnstats as pb
from pbnstats._diagnostics.fit_notes import notes

for n, d in (25_000, 7), (25_000, 20), (100_000, 20):
    for phi in None, 0.1:
        fits, seconds = [], []
        for scheme in "one-step", "full":
            start = time.perf_counter()
            fits.append(pb.pbn("y ~ .", simulate(n, d), prior=0.5, phi=phi, bootstrap=scheme))
            stepped = any(note.code == "one-step" for note in notes(fits[-1]._fit))
            assert stepped == (scheme == "one-step")
            seconds.append(time.perf_counter() - start)
        ratio, alike = fits[0].bse / fits[1].bse, fits[0].draws.corrwith(fits[1].draws)
        print(
            f"n={n:,} d={d} phi={phi}: standard errors {ratio.min():.3f} to {ratio.max():.3f} "
            f"of the full ones, draws correlate at least {alike.min():.3f}, "
            f"{seconds[1] / seconds[0]:.1f} times as fast",
            flush=True,
        )
