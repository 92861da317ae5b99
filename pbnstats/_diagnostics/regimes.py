"""Notes on a fit's inference regime: Firth's penalty, separation, and withheld standard errors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._api.fit import Fit
from .._inference import estimates, identifiability
from .._inference.coefficients import sparse_level_mask
from .._inference.regime import RegimeKind
from .._inference.separation import FEWEST_IN_LEVEL
from .._learners.linear import KernelModel
from .._utils.options import quoted_list
from .note import Note

_NO_INFERENCE = "there are no standard errors, intervals or p values"


def explanation(fit: Fit) -> Iterator[Note]:
    """Yield notes on why Firth's penalty is used, and on why any inference is withheld."""
    if fit.regime.kind is not RegimeKind.FIRTH:
        yield from withheld(fit)
        return
    regime = fit.regime
    reasons = [_sparse_reason(fit)] if regime.causes else []
    if regime.informative is not None or not regime.causes:
        reasons.append(_small_sample_reason(fit))
    yield Note(
        "firth",
        f"This is Firth's bias-reduced logistic regression, since {'; and '.join(reasons)}. "
        "The p values are from penalised likelihood-ratio tests, and z is their signed root.",
    )
    yield from withheld(fit)


def withheld(fit: Fit) -> Iterator[Note]:
    """Yield notes on why standard errors are withheld, for any reason but too few clusters."""
    regime = fit.regime
    if regime.kind is RegimeKind.LASSO:
        yield Note.caution(
            "lasso-no-inference",
            f"The lasso chose and shrank the coefficients with the same data, so {_NO_INFERENCE}. "
            "To test the chosen columns, refit them on other rows.",
        )
    elif regime.kind is RegimeKind.EXACT:
        yield Note.caution("exact-fit", f"The model fits every row exactly, so {_NO_INFERENCE}.")
    elif regime.kind is RegimeKind.SEPARATED:
        where = f" (see {quoted_list(regime.causes)})" if regime.causes else ""
        limits = " Where the data give a slope's sign, its interval has one finite limit."
        text = (
            f"Complete separation: a linear boundary splits the two classes{where}, so the data "
            "put no upper limit on the size of the slopes. The coefficients are ridge-penalised: "
            "they serve to classify, and have no standard errors or p values."
        )
        yield Note.caution("complete-separation", text + (limits if regime.profile else ""))
    elif regime.kind is RegimeKind.UNDETERMINED:
        yield Note.caution(
            "undetermined",
            f"The coefficients are ridge-penalised, since {_small_sample_reason(fit)}. They serve "
            f"to classify, but {_NO_INFERENCE}. Use fewer terms, or collect more rows.",
        )
    elif regime.effective_clusters is not None:
        yield from _partly_withheld(fit)


def _partly_withheld(fit: Fit) -> Iterator[Note]:
    """Yield a note that names the coefficients whose standard errors are withheld."""
    names = estimates.params(fit).index
    lacking = names[np.isnan(sparse_level_mask(fit))]
    subject = quoted_list(lacking) if len(lacking) else "predictions in sparse levels"
    if fit.regime.kind is RegimeKind.FIRTH:
        yield Note.caution(
            "guaranteed-intercept",
            f"No standard error for {subject}, or for predictions: one of the lowest validation "
            "scores sets the intercept.",
        )
        return
    outcome = "standard error" if fit.regime.profile else "standard error, interval or p value"
    cause = (
        _sparse_reason(fit)
        if fit.regime.causes
        else "without the ridge penalty the estimate would be infinite"
    )
    yield Note.caution(
        "sparse-levels",
        f"No {outcome} for {subject}: {cause}.{_profile_hint(fit)} "
        "Merge rare levels, or drop the term.",
    )


def _profile_hint(fit: Fit) -> str:
    if fit.regime.profile is None:
        return ""
    return " Their intervals and tests are from the profile likelihood."


def _sparse_reason(fit: Fit) -> str:
    """Return a clause that names the sparse levels."""
    where = " in one of the classes" if len(fit.method.roles) > 1 else ""
    levels = quoted_list(fit.regime.causes)
    return f"there are under {FEWEST_IN_LEVEL} observations{where} for {levels}"


def _small_sample_reason(fit: Fit) -> str:
    """Return a clause on why the data do not determine the coefficients."""
    informative = fit.regime.informative
    n_coefficients = fit.encoder.features.width
    if informative is not None:
        needed = identifiability.min_informative(
            2 if isinstance(fit.model, KernelModel) else n_coefficients
        )
        return (
            f"only about {np.floor(informative):.0f} observations lie near the boundary, where "
            f"{needed} are needed (near separation, or a small sample)"
        )
    if isinstance(fit.model, KernelModel):
        return "the classes separate, or one has too few observations"
    cause = f"the observations are too few to determine {n_coefficients} coefficients"
    if all(role.labelled for role in fit.method.roles):
        return f"{cause}, or the classes separate"
    return f"the classes separate, the prior is too high, or {cause}"
