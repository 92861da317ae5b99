"""Put the scores of a fold's fit on the scale of the final fit.

A threshold is set on held-out scores, and then applied to another fit. But a leaf of a tree, a
plateau of boosting or a search's choice of penalty differs a little in each fold. A threshold could
then part scores that the final fit ties, and reject a tenth of the positives where that rejects
none. So a held-out score keeps only its rank among the positives that its fit saw.
"""

from __future__ import annotations

import numpy as np

from ..._frame.sample import Array, shares

#: Scores that agree to so many decimals are tied.
_DECIMALS = 9


def on_final_scale(own: Array, final: Array, fitted: Array, held: Array) -> Array:
    """Return the `own` scores of a fold's fit, mapped quantile by quantile to the `final` ones.

    All are (positives,). `fitted` and `held` are how often each was in that fit, and was held out.
    """
    # 1. Find the distinct scores of the rows fitted, and the range of ranks that each has.
    own = own.round(_DECIMALS)
    seen = np.flatnonzero(fitted)
    knots, which = np.unique(own[seen], return_inverse=True)
    widths = shares(np.bincount(which, fitted[seen]))
    starts = np.cumsum(widths) - widths

    order = seen[np.argsort(final[seen])]
    reached = np.cumsum(shares(fitted[order]))

    def final_at(rank: Array) -> Array:
        return final[order[np.minimum(np.searchsorted(reached, rank), len(order) - 1)]]

    # 2. Interpolate between those. Under the lowest, a score keeps its distance from that.
    scores = np.interp(own, knots, final_at(starts + widths / 2)) + np.minimum(own - knots[0], 0)

    # 3. Held-out rows that tie with fitted ones spread over their ranks, which the final may part.
    tied = np.flatnonzero((held > 0) & np.isin(own, knots))
    pairs = np.column_stack([own, final.round(_DECIMALS)])[tied]
    pairs, pair = np.unique(pairs, axis=0, return_inverse=True)  # so that copies stay together
    times = np.bincount(pair.ravel(), held[tied])
    knot = np.searchsorted(knots, pairs[:, 0])
    totals = np.bincount(knot, times, len(knots))
    before = np.cumsum(times) - times / 2 - (np.cumsum(totals) - totals)[knot]
    scores[tied] = final_at(starts[knot] + widths[knot] * before / totals[knot])[pair.ravel()]
    return scores
