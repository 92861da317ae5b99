"""Large samples, limits, progress, interruption, and work on several processes."""

import subprocess
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import pbnstats as pb
from pbnstats._inference import bootstrap
from pbnstats._optimize import workspace
from pbnstats._utils.limits import MatrixSize, check_size
from pbnstats.datasets import make_pu, make_situation

from ..helpers import FORMULA, ROOT, close, codes, fit, note_text, simulate, warning_codes

METHODS = {"PbN": pb.pbn, "PN": pb.pn}
SETTINGS = {bias: partial(make_situation, 1, bias, n_positive=60, n_test=50) for bias in (0, 3)}


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done


def test_importing_loads_nothing_heavy():
    heavy = {"matplotlib", "torch", "sklearn", "statsmodels", "joblib", "scipy.optimize"}
    assert not heavy & set(python("import sys, pbnstats; print(*sys.modules)").stdout.split())


def test_a_linear_fit_and_its_summary_do_not_import_scikit_learn():
    code = f"""
import sys, pbnstats as pb
pb.pbn({FORMULA!r}, pb.datasets.make_situation(1).train, prior=0.5).summary()
print(*sys.modules)
"""
    assert "sklearn" not in python(code).stdout.split()


@pytest.mark.parametrize("solver", ["lbfgs", "newton"])
@pytest.mark.slow
def test_a_start_from_a_thinned_sample_reaches_the_same_fit(monkeypatch, solver):
    rows = simulate(0, 55_000, 300, columns=3, distance=2)
    quick = fit(rows, "label ~ .", solver=solver, phi=0.1)
    monkeypatch.setattr(workspace, "_MANY_ROWS", np.inf)
    plain = fit(rows, "label ~ .", solver=solver, phi=0.1)
    close(quick.params, plain.params, atol=1e-4)
    close(quick.k_profile, plain.k_profile, atol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda rows, **o: fit(rows, **o),
        lambda rows, **o: fit(rows, phi=0.1, groups=np.arange(len(rows)) // 4, **o),
        lambda rows, **o: fit(rows, phi=0.3, validation=simulate(1, 3000, 0), **o),
        lambda rows, **o: pb.pn("label ~ x1 * g", rows, **o),
        lambda rows, **o: pb.upu(FORMULA, rows, prior=0.1, loss="squared", **o),
    ],
)
def test_one_step_replicates_are_near_full_ones(make):
    rows = simulate(0, 16_000, 8000, distance=2)
    quick, full = (make(rows, n_boot=20, bootstrap=scheme) for scheme in ("auto", "full"))
    close(quick.bse / full.bse, np.ones(len(full.bse)), rtol=0.05)
    assert ((quick.draws - full.draws).abs().median() < 0.15 * full.bse).all()
    assert "20 one-step bootstrap replicates" in str(quick.summary())
    assert "one-step" in codes(quick)
    assert "one-step" not in codes(quick.summary())
    assert "one-step" not in str(full.summary(verbose=True))


def test_one_step_is_not_taken_where_it_is_not_accurate(data):
    data["rare"] = data.index.isin([0, 1, 200]) * 1
    res = fit(data, "label ~ x1 + rare", alpha=0.005, bootstrap="one-step", n_boot=5)
    assert res.draws.equals(res.update(bootstrap="full").draws)
    assert "one-step-refused" in codes(res)
    rows = make_pu(n_positive=8000, n_unlabeled=16_000, distance=2)
    assert "one-step" not in str(pb.nnpu(FORMULA, rows, prior=0.4, n_boot=2).summary(verbose=True))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.slow
def test_what_cannot_fit_is_refused_under_a_memory_cap():
    done = python(
        """
import os, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
import numpy as np, pandas as pd, pbnstats as pb
i = np.arange(2_000_000)
long = pd.DataFrame({"y": i % 2, "x": np.sin(i), "a": i % 317, "b": i % 331, "id": i % 100_003})
wide = pd.DataFrame(np.eye(90)).add_prefix("x").assign(y=i[:90] % 2)
for formula, rows, more in [
    ("y ~ x", long, {"sigma": "kde"}),
    ("y ~ factor(a) * factor(b)", long, {}),
    ("y ~ factor(id)", long, {}),
    ("y ~ .^3", wide, {}),
    ("y ~ bs(x, df=100000)", long[:999], {}),
    ("y ~ factor(a) * bs(x, df=30)", long[:999], {}),
    ("y ~ factor(a)", long, {}),
]:
    try:
        pb.pbn(formula, rows, prior=0.5, **more)
    except ValueError as error:
        print(error)
"""
    )
    limits = ["is 100,000 rows", *["limit is 20,000"] * 3, "spline is 5,000", "lasso is 5,000"]
    limits.append("out of memory")
    for line, limit in zip(done.stdout.splitlines(), limits, strict=True):
        assert limit in line


def test_the_limit_on_memory_is_fixed():
    check_size(MatrixSize(10_000_000, 1000, 1000, 1000), with_hessian=True)
    with pytest.raises(ValueError, match="about 1,490 GiB, and the limit is 512 GiB"):
        check_size(MatrixSize(100_000_000, 1000, 1000, 1000), with_hessian=True)


@pytest.mark.slow
def test_a_lasso_fit_that_is_too_wide_for_the_gate_is_told_so():
    x, y = np.random.default_rng(0).normal(size=(20, 5001)), np.arange(20) % 2
    with pytest.raises(ValueError, match=r"novelty gate of unseen= is 5,000.*leave out unseen"):
        pb.pbn(x, y, prior=0.4, l1_ratio=1, unseen="anywhere")


def test_progress_shows_on_request_and_not_in_a_pipe(data, capsys):
    fit(data).summary()
    assert capsys.readouterr().err == ""
    fit(data, progress=True).summary()
    assert "Bootstrap" in capsys.readouterr().err


def test_a_notebook_without_widgets_gets_no_warning():
    code = f"""
import sys, types, pbnstats as pb
kernel = types.SimpleNamespace(config={{"IPKernelApp": 1}})
shell = types.SimpleNamespace(get_ipython=lambda: kernel)
sys.modules.update({{"IPython": shell, "ipykernel.zmqshell": shell, "ipywidgets": None}})
pb.pbn({FORMULA!r}, pb.datasets.make_situation(1).train, prior=0.5, n_boot=10).summary()
"""
    assert python(code).stderr == ""


def test_an_interrupted_bootstrap_goes_on_where_it_stopped(data, monkeypatch):
    expected, res, calls, original = fit(data).draws, fit(data), [], bootstrap.resample

    def resample(*arguments):
        calls.append(arguments[3].start)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(bootstrap, "resample", resample)
    with pytest.raises(KeyboardInterrupt):
        res.summary()
    assert res.predict().notna().all()
    assert res.draws.equals(expected)
    assert calls == [0, 25, *range(25, 200, 25)]


def test_a_study_is_interrupted_and_resumed(tmp_path):
    calls, path = [], tmp_path / "study.jsonl"

    def counted(train):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return pb.pn(FORMULA, train)

    run = partial(pb.study, {"PbN": pb.pbn, "PN": counted}, SETTINGS, n_trials=5)
    with pytest.warns(pb.FitWarning) as caught:
        part = run(checkpoint=path)
    assert warning_codes(caught, part) == {"interrupted"}
    assert "3 of its 5 trials" in note_text(part, "interrupted")
    path.write_bytes(path.read_bytes()[:-20])  # as if the machine had failed while writing
    resumed = run(checkpoint=path)
    assert len(calls) == 8 + 4
    whole = run()
    assert str(resumed) == str(whole)
    pd.testing.assert_frame_equal(part[0].scores, whole[0].scores[:3], check_exact=True)
    kept = path.read_bytes()
    with pytest.raises(ValueError, match="another study"):
        run(checkpoint=path, rng=1)
    assert path.read_bytes() == kept
    path.write_text("notes")
    with pytest.raises(ValueError, match="not a study checkpoint"):
        run(checkpoint=path)


@pytest.mark.parametrize("sigma", ["kde", "classifier"])
def test_processes_give_the_same_draws(data, sigma):
    # BLAS rounds its last bit by its number of threads, which joblib lowers in a worker.
    close(fit(data, sigma=sigma, n_jobs=2).draws, fit(data, sigma=sigma).draws, atol=1e-11)
    with threadpool_limits(1), joblib.parallel_config("loky", inner_max_num_threads=1):
        assert fit(data, sigma=sigma, n_jobs=2).draws.equals(fit(data, sigma=sigma).draws)


# From Python 3.12, forking warns if the process has threads.
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.slow
def test_the_multiprocessing_backend_gives_the_same_numbers(data, n_jobs):
    methods = METHODS | {"lambda": lambda train: pb.pn("label ~ x1", train)}
    jobs = [
        lambda: fit(data, n_boot=250).draws,
        lambda: fit(data, n_boot=50).sensitivity(prior=[0.4]).coefficients,
        lambda: pb.study(methods, SETTINGS[0], n_trials=3).scores,
    ]
    serial = [job() for job in jobs]
    with joblib.parallel_config(backend="multiprocessing", n_jobs=n_jobs):
        for job, expected in zip(jobs, serial, strict=True):
            pd.testing.assert_frame_equal(job(), expected, rtol=0, atol=1e-9)
