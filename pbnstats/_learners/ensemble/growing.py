"""Grow the ensemble's trees with scikit-learn, and copy them out of it."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from ..._frame.sample import Array
from .trees import Nodes, Trees

#: So many extra trees; but on many rows, whose trees are each less noisy, as few as this, so that
#: trees times rows stays within the last.
_MAX_TREES = 70
_MIN_TREES = 20
_TREE_ROWS = 300_000
#: The least rows in a leaf, and the most columns tried at a split.
_MIN_LEAF_ROWS = 5
_MAX_FEATURES = 30
#: On fewer rows, threads mostly wait for each other.
_THREADED_ROWS = 5000
#: Boosting has so many rounds and leaves up to so many positives. Both then grow slowly.
_ROUNDS = 60
_LEAVES = 12
_FEW_POSITIVES = 500


def extra_trees(x: Array, positive: Array, weights: Array, seed: int) -> Trees:
    """Return trees that add up to the weighted share of positives near a row."""
    n_trees = int(np.clip(_TREE_ROWS // len(x), _MIN_TREES, _MAX_TREES))
    forest = ExtraTreesRegressor(
        n_trees,
        min_samples_leaf=_MIN_LEAF_ROWS,
        max_features=min(x.shape[1], _MAX_FEATURES),
        n_jobs=_threads() if len(x) > _THREADED_ROWS else 1,
        random_state=seed,
    )
    trees = [each.tree_ for each in forest.fit(x, positive, weights).estimators_]
    return Trees.of([_tree_nodes(tree, n_trees) for tree in trees])


def boosted_trees(x: Array, positive: Array, weights: Array, seed: int) -> Trees:
    """Return trees that add up to the log-odds of being positive, if the classes weigh the same."""
    growth = max(positive.sum() / _FEW_POSITIVES, 1) ** 0.25
    boosting = HistGradientBoostingClassifier(
        max_iter=round(_ROUNDS * growth),
        max_leaf_nodes=round(_LEAVES * growth),
        min_samples_leaf=min(20, len(x) // 10 + 1),
        l2_regularization=1.0,
        max_features=0.4,
        early_stopping=False,
        random_state=seed,
    )
    # One thread adds up in the same order on any machine, and on few rows is as fast.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        boosting.fit(x, positive, weights)
    return Trees.of(_boosted_nodes(boosting))


def _tree_nodes(tree: Any, n_trees: int) -> Nodes:
    left, right = tree.children_left, tree.children_right
    return Nodes(left < 0, tree.feature, tree.threshold, left, right, tree.value.ravel() / n_trees)


def _boosted_nodes(boosting: HistGradientBoostingClassifier) -> list[Nodes]:
    """Read the trees from scikit-learn's private `_predictors`: no public attribute has them."""
    names = "feature_idx", "num_threshold", "left", "right", "value"
    tables = [tree.nodes for (tree,) in boosting._predictors]
    return [Nodes(nodes["is_leaf"] == 1, *(nodes[name] for name in names)) for nodes in tables]


def _threads() -> int:
    """Return as many as scikit-learn's own code would use, which heeds any limit that is set."""
    pools = _thread_pools().select(user_api="openmp").info()
    return min((pool["num_threads"] for pool in pools), default=1)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
