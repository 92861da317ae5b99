"""Hold this code, with debias=False, to the first release: the same numbers to the last bit.

The tests compare the words. With --speed, the default calls are timed. Both run here, each in
processes of its own. Needs git, scikit-learn and PyTorch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

RELEASE = "9085835"
ROOT = Path(__file__).resolve().parents[1]
#: The name, rows and columns of each case of speed.py that is timed.
TIMED = [
    ("phi given", 1100, 2),
    ("default phi", 1100, 2),
    ("phi given", 5000, 7),
    ("default phi", 5000, 7),
    ("anywhere", 10**4, 7),
    ("summary", 10**5, 7),
    ("fit", 10**6, 20),
    ("pn", 10**6, 20),
]


def attempt(work):
    """Return what `work` gives, or the words of its refusal."""
    try:
        return work()
    except ValueError as error:
        return str(error)


def more_of(res, folder):
    """Return what is derived from a fit, beyond what the tests pin."""
    import pbnstats as pb

    def reloaded():
        res.save(folder / "fit.pbn")
        return pb.load(folder / "fit.pbn")

    derived = {
        "glance": lambda: res.glance().to_csv(),
        "errors": lambda: res.bse.tolist(),
        "errors after loading": lambda: reloaded().bse.tolist(),
        "refit after loading": lambda: reloaded().update(n_boot=0).predict().tolist(),
    }
    return {name: attempt(work) for name, work in derived.items()}


def observe_all(quick):
    sys.path.insert(0, str(ROOT / "tests"))
    from release import calls

    assert Path(calls.pb.__file__).is_relative_to(os.environ["PYTHONPATH"])
    found = {}
    for name, make in (calls.CALLS | calls.NETWORKS).items():
        found[name] = calls.observe(make)
        del found[name]["summary"]
        if not quick:
            with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
                found[name] |= more_of(make(), Path(folder))
    return found


def run(code, script, *arguments):
    """Return the JSON that a script prints when it imports the package from the folder `code`."""
    threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    environment = os.environ | threads | {"PYTHONPATH": str(code)}
    command = [sys.executable, ROOT / "benchmarks" / script, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=environment))


def compare_results(release, quick):
    arguments = ["release.py", "--observe", *(["--quick"] if quick else [])]
    theirs, ours = run(release, *arguments), run(ROOT, *arguments)
    differences = 0
    for call, observed in theirs.items():
        for name, expected in observed.items():
            found = ours[call].get(name)
            if found != expected:
                differences += 1
                print(f"{call}, {name}: {difference(found, expected)}")
    total = sum(map(len, theirs.values()))
    print(f"{len(theirs)} calls: {total - differences} of {total} results equal to the last bit")


def difference(found, expected):
    try:
        return f"differs by up to {np.abs(np.subtract(found, expected)).max():.1e}"
    except (TypeError, ValueError):
        return f"gives\n{found}\nin place of\n{expected}"


def compare_speed(release):
    for name, n, d in TIMED:
        arguments = "speed.py", "--one", f"ours, {name}", n, d
        # The release runs twice in each turn, to show how much noise alone moves a ratio.
        turns = [[run(code, *arguments) for code in (release, ROOT, release)] for _ in range(5)]
        theirs, ours, again = np.min(turns, axis=0)
        seconds, memory = ours / theirs
        print(
            f"n={n:,} d={d} {name}: {seconds:.2f} of the time (the release again: "
            f"{again[0] / theirs[0]:.2f}), {memory:.2f} of the memory",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only fits, draws and predictions")
    parser.add_argument("--speed", action="store_true", help="compare time and memory instead")
    parser.add_argument("--observe", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.observe:
        print(json.dumps(observe_all(args.quick)))
        sys.exit()
    with tempfile.TemporaryDirectory() as checkout:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        if args.speed:
            compare_speed(checkout)
        else:
            compare_results(checkout, args.quick)
