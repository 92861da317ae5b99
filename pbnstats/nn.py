"""The risks as plain PyTorch losses, for your own training loop.

Each function takes a batch's scores and labels, and returns a scalar tensor. A label is 1 (or True)
for a positive and 0 (or -1) for a negative or unlabeled row, and a batch must hold every label.
`loss`, `prior` and the other arguments are as in the fitting function of the same name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._frame.sample import POSITIVE, Array, ReplicateWeights
from ._frame.tables import as_array
from ._methods.base import SIGMA_FLOOR, Method
from ._methods.nnpu import NNPU
from ._methods.pbn import PbN
from ._methods.pconf import Pconf
from ._methods.pn import PN
from ._methods.pubn import PUbN
from ._methods.upu import UPU
from ._utils import options

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["nnpu_risk", "pbn_risk", "pconf_risk", "pn_risk", "pubn_risk", "upu_risk"]


def pn_risk(
    score: Tensor, label: Any, *, prior: float | None = None, loss: str = "logistic"
) -> Tensor:
    """Return the supervised risk, weighted to `prior`; without a prior, the batch's mean loss.

    Examples
    --------
    >>> import torch
    >>> round(pn_risk(torch.zeros(4), [1, 1, 0, 0]).item(), 4)
    0.6931
    """
    method = PN(None if prior is None else _checked_prior(prior))
    return _risk(method, _roles(label), score, loss)


def upu_risk(
    score: Tensor,
    label: Any,
    *,
    prior: float,
    sampling: str = "case-control",
    loss: str = "logistic",
) -> Tensor:
    """Return the unbiased PU risk, which can be negative.

    Examples
    --------
    >>> import torch
    >>> upu_risk(torch.tensor([99.0, -99.0]), [1, 0], prior=0.5, loss="sigmoid").item()
    -0.5
    """
    method = UPU(_checked_prior(prior), single=options.is_single(sampling))
    return _risk(method, _roles(label), score, loss)


def nnpu_risk(
    score: Tensor,
    label: Any,
    *,
    prior: float,
    sampling: str = "case-control",
    beta: float = 0.0,
    gamma: float = 1.0,
    loss: str = "sigmoid",
) -> Tensor:
    """Return the non-negative PU risk.

    Where the negative class's part of the risk, r, is under ``-beta``, the gradient is that of
    ``-gamma * r``. An optimiser's step then follows Algorithm 1 of Kiryo et al. (2017).

    Examples
    --------
    >>> import torch
    >>> nnpu_risk(torch.tensor([99.0, -99.0]), [1, 0], prior=0.5).item()
    0.0
    """
    beta = options.number("beta", beta, 0, np.inf, "[)")
    gamma = options.number("gamma", gamma, 0, 1, "[]")
    method = NNPU(_checked_prior(prior), single=options.is_single(sampling), beta=beta)
    return _risk(method, _roles(label), score, loss, gamma=gamma)


def pbn_risk(
    score: Tensor,
    label: Any,
    sigma: Any,
    *,
    prior: float,
    rho: float,
    k: float = 1.0,
    loss: str = "logistic",
) -> Tensor:
    """Return the PbN risk of a batch of positives and biased negatives.

    `sigma` is each row's probability of being observed, such as `Results.sigma` of a `pbn` fit.

    Examples
    --------
    >>> import torch
    >>> pbn_risk(torch.zeros(2), [1, 0], [1, 1], prior=0.5, rho=0.5, loss="sigmoid").item()
    0.5
    """
    sigma = _floored_probabilities("sigma", sigma)
    method = PbN(_checked_prior(prior), given_rho=options.rho(rho, prior))
    return _risk(method, _roles(label), score, loss, sigma, options.power(k))


def pubn_risk(
    score: Tensor,
    label: Any,
    sigma: Any,
    *,
    prior: float,
    rho: float,
    tau: float = 0.7,
    loss: str = "logistic",
) -> Tensor:
    """Return the PUbN risk, given each row's probability of being observed, `sigma`.

    Here a label is 1 for a positive, -1 for a biased negative and 0 for an unlabeled row. The
    threshold on `sigma` is a quantile over the batch's unlabeled rows.

    Examples
    --------
    >>> import torch
    >>> risk = pubn_risk(torch.zeros(3), [1, -1, 0], [1, 1, 0.5], prior=0.25, rho=0.25)
    >>> round(risk.item(), 4)
    0.6931
    """
    method = PUbN(_checked_prior(prior), given_rho=options.rho(rho, prior))
    role = _roles(label, (1, -1, 0))
    return _risk(
        method, role, score, loss, _floored_probabilities("sigma", sigma), options.power(tau, "tau")
    )


def pconf_risk(score: Tensor, confidence: Any, *, k: float = 1.0, loss: str = "logistic") -> Tensor:
    """Return the Pconf risk of a batch of positives.

    Examples
    --------
    >>> import torch
    >>> pconf_risk(torch.zeros(2), [0.5, 0.5], loss="sigmoid").item()
    1.0
    """
    confidence = _floored_probabilities("confidence", confidence)
    role = np.full(len(confidence), POSITIVE)
    return _risk(Pconf(), role, score, loss, confidence, options.power(k))


def _checked_prior(prior: Any) -> float:
    return options.number("prior", prior, 0, 1)


def _roles(label: Any, values: tuple[int, ...] | None = None) -> Array:
    """Return each row's role: the position of its label among `values`."""
    label = as_array(label).ravel()
    values = values or (1, -1 if (label == -1).any() else 0)
    if set(label.tolist()) != set(values):
        raise ValueError(
            f"A batch must hold the labels {options.quoted_list(values)} and no others, but has "
            f"{options.quoted_list(np.unique(label))}. Sample the rows of each label separately."
        )
    return np.argmax(label[:, None] == values, axis=1)


def _floored_probabilities(name: str, values: Any) -> Array:
    """Check that `values` lie in [0, 1], and clip them below at `SIGMA_FLOOR`."""
    values = as_array(values).astype(float).ravel()
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"{name} must lie in the range [0, 1].")
    return np.maximum(values, SIGMA_FLOOR)


def _risk(
    method: Method,
    role: Array,
    score: Tensor,
    loss: str,
    sigma: Array | None = None,
    k: float = 1.0,
    gamma: float = 1.0,
) -> Tensor:
    from ._learners.neural import training

    n = len(role)
    if score.numel() != n or (sigma is not None and len(sigma) != n):
        raise ValueError(f"Every argument needs one value per row; score has {score.numel()}.")
    counts = ReplicateWeights.observed(role, np.ones(n))
    weights = method.weights(counts, None if sigma is None else sigma[None], k)
    w_pos, w_neg = score.new_tensor(np.concatenate(weights))
    loss = options.choice("loss", loss, training.LOSSES)
    return training.risk(score.reshape(-1), w_pos, w_neg, loss, method.floor, gamma)
