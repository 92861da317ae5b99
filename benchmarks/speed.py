"""The time and peak memory of pbn() and pn(), beside statsmodels, scikit-learn and plain scripts.

The classes are normal, with one negative to five positives. Each call runs in a process of its own,
on the same number of threads. Times leave out imports and the making of the data; memory is that
of the whole process (Unix).

The scripts are those of plain.py, which estimate the densities and choose k again in each bootstrap
replicate. pbn() holds both fixed across replicates. Only a few replicates of a script are timed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

REPLICATES, PRIOR, PHI = 200, 0.5, 0.2
GRID = [0.3, 0.5, 0.7, 1, 1.5, 2.5, 4]
#: The replicates of a plain script that are timed; its time is scaled up to all of them.
TIMED = {1100: 20, 5000: 3}


def simulate(n: int, d: int, distance: float = 2) -> pd.DataFrame:
    """Return normal groups `distance` SD apart, with a negative to five positives."""
    x, label = np.random.default_rng(0).standard_normal((d, n)), np.arange(n) % 6 > 0
    x += ~label * distance / np.sqrt(d)
    return pd.DataFrame(x.T, columns=[f"x{j}" for j in range(d)], copy=False).assign(y=label * 1)


def work(name: str, n: int, d: int):
    """Return a function to time, and what to multiply its time by."""
    import scipy.optimize  # noqa: F401

    data = simulate(n, d)
    formula = "y ~ " + " + ".join(data.columns[:-1])
    if name.startswith("ours"):
        import pbnstats as pb

        def fit(**options):
            return pb.pbn(formula, data, prior=PRIOR, **options)

        def densities():
            from pbnstats._nuisance.kde import Density

            x = data.to_numpy()[:, :-1]
            return Density(x, np.zeros(d, int), np.full(d, 0.5)).logpdf(x, np.ones((1, n)))

        nearly_separated = simulate(n, d, distance=4) if name == "ours, profile" else None
        if n <= 10_000:
            import statsmodels.nonparametric.kernel_density  # noqa: F401
        return {
            "ours, phi given": lambda: fit(k=GRID, phi=PHI).bse,
            "ours, default phi": lambda: fit(k=GRID).bse,
            "ours, densities": densities,
            "ours, fit": lambda: fit().k_star,
            "ours, summary": lambda: fit().summary(),
            "ours, sandwich": lambda: str(fit(cov_type="sandwich").summary()),
            "ours, sandwich, phi given": lambda: str(fit(cov_type="sandwich", phi=PHI).summary()),
            "ours, anywhere": lambda: fit(unseen="anywhere").k_star,
            "ours, pn": lambda: pb.pn(formula, data).params,
            "ours, pn sandwich": lambda: str(
                pb.pn(formula, data, prior=PRIOR, cov_type="sandwich").summary()
            ),
            "ours, profile": lambda: str(pb.pbn(formula, nearly_separated, prior=PRIOR).summary()),
        }[name], 1
    x, y = np.ascontiguousarray(data.iloc[:, :-1]), data["y"].to_numpy() == 1
    if name.endswith("script"):
        import plain

        best = name == "gaussian_kde script"
        options = PRIOR, PHI, GRID, plain.scipy_density if best else plain.statsmodels_density, best
        return lambda: plain.replicates(x, y, TIMED[n], *options), (REPLICATES + 1) / TIMED[n]
    if name == "newton-cholesky":
        from sklearn.linear_model import LogisticRegression

        return lambda: LogisticRegression(solver=name, tol=1e-6).fit(x, y), 1
    import statsmodels.api as sm

    if name == "KDEMultivariate":
        from plain import SEED

        return lambda: sm.nonparametric.KDEMultivariate(x, "c" * d, [0.5] * d, **SEED).pdf(), 1
    x = sm.add_constant(x)
    if name == "200 Logit fits":
        resamples = np.random.default_rng(0).integers(n, size=(REPLICATES, n))
        return lambda: [sm.Logit(y[rows], x[rows]).fit(disp=0).params for rows in resamples], 1
    return lambda: str(sm.GLM(y, x, sm.families.Binomial()).fit().summary()), 1


def measure(name: str, n: int, d: int) -> None:
    """Print the least time of up to five runs, and the peak memory."""
    (run, factor), times = work(name, n, d), []
    while len(times) < 5 and sum(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([min(times) * factor, peak / 2 ** (20 if sys.platform == "darwin" else 10)]))


def child(*arguments: object) -> list[float]:
    command = [sys.executable, __file__, "--one", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def import_time(module: str) -> float:
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def ratios() -> None:
    scripts, inference = ["statsmodels script", "gaussian_kde script"], ["phi given", "default phi"]
    print(f"Scripts: {TIMED} replicates by rows are timed, and scaled to {REPLICATES + 1} fits.")
    for n, d, peers, ours in [
        (1100, 2, scripts, inference),
        (5000, 7, scripts, inference),
        (6000, 7, ["KDEMultivariate"], ["densities"]),
        (10**6, 20, ["one GLM fit and summary"], ["fit", "sandwich", "sandwich, phi given"]),
        (10**6, 20, ["newton-cholesky"], ["pn"]),
        (10**4, 20, ["ours, pn sandwich"], ["sandwich"]),
        (10**6, 20, ["ours, pn sandwich"], ["sandwich"]),
        (1000, 20, ["200 Logit fits"], ["profile"]),
    ]:
        theirs = {name: child(name, n, d) for name in peers}
        for each in ours:
            seconds, memory = child(f"ours, {each}", n, d)
            for name, (other, used) in theirs.items():
                print(
                    f"n={n:,} d={d} {each}: {seconds:.3g} s, {memory:.0f} MiB; {name}: "
                    f"{other:.3g} s, {used:.0f} MiB; theirs / ours {other / seconds:.3g}",
                    flush=True,
                )
    share = import_time("pbnstats") / import_time("statsmodels.api")
    print(f"import pbnstats / import statsmodels.api: {share:.2f}")


def growth() -> None:
    for n in 10**3, 10**4, 10**5, 10**6:
        found = {each: child(f"ours, {each}", n, 7) for each in ("fit", "anywhere", "summary")}
        shown = (
            f"{each} {seconds:.3g} s, {memory:.0f} MiB" for each, (seconds, memory) in found.items()
        )
        print(f"n={n:,} d=7: {'; '.join(shown)}", flush=True)
    print(
        "n=1,000,000 d=20: summary {:.3g} s, {:.0f} MiB".format(*child("ours, summary", 10**6, 20))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", default="1", help="for BLAS (default: 1)")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        measure(args.one[0], int(args.one[1]), int(args.one[2]))
    else:
        os.environ |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], args.threads)
        ratios()
        growth()
