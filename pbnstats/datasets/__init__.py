"""Example data: simulations, real data sets, and the published results of the paper."""

from ._bundled import load_anes, load_example, load_published
from ._mnist import load_mnist
from ._synthetic import Split, make_pu, make_situation
from ._wireless import load_wireless, split_wireless

__all__ = [
    "Split",
    "load_anes",
    "load_example",
    "load_mnist",
    "load_published",
    "load_wireless",
    "make_pu",
    "make_situation",
    "split_wireless",
]
