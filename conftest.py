"""Set-up shared by the tests and the examples in docstrings."""

import importlib.util
import os

import matplotlib
import pytest

import pbnstats as pb

# Workers inherit these. On small matrices, threads only wait for each other.
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.setdefault(name, "1")
matplotlib.use("Agg")

NO_TORCH = importlib.util.find_spec("torch") is None
collect_ignore = ["pbnstats/_learners/neural", "pbnstats/nn.py"] if NO_TORCH else []


def pytest_collection_modifyitems(items):
    for item in items:
        if NO_TORCH and item.name.endswith(".plot_history"):
            item.add_marker(pytest.mark.skip("needs PyTorch"))


@pytest.fixture(scope="session", autouse=True)
def _example_fit(doctest_namespace):
    """Provide the `res` that the examples of `Results` methods refer to."""
    data = pb.datasets.make_situation(1).train
    doctest_namespace["res"] = pb.pbn("label ~ x1 + x2", data, prior=0.5)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
