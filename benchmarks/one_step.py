"""One-step replicates beside full ones, on the same resamples."""

import time

from speed import simulate

import pbnstats as pb

for n, d in (25_000, 7), (25_000, 20), (100_000, 20):
    for phi in None, 0.1:
        fits, seconds = [], []
        for scheme in "one-step", "full":
            start = time.perf_counter()
            fits.append(pb.pbn("y ~ .", simulate(n, d), prior=0.5, phi=phi, bootstrap=scheme))
            assert ("one-step rep" in str(fits[-1].summary())) == (scheme == "one-step")
            seconds.append(time.perf_counter() - start)
        ratio, alike = fits[0].bse / fits[1].bse, fits[0].draws.corrwith(fits[1].draws)
        print(
            f"n={n:,} d={d} phi={phi}: errors {ratio.min():.3f} to {ratio.max():.3f} of the full "
            f"ones, draws correlate at least {alike.min():.3f}, "
            f"{seconds[1] / seconds[0]:.1f} times as fast",
            flush=True,
        )
