"""Grow the ensemble's trees with scikit-learn, and convert them to plain arrays."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from ..._frame.sample import Array
from .trees import Nodes, Trees

#: The number of extra trees is `_TREE_ROWS` / rows, within these limits: with more rows each tree
#: is less noisy, so fewer are needed.
_MAX_TREES = 70
_MIN_TREES = 20
_TREE_ROWS = 300_000
#: The fewest rows in a leaf, and the most columns tried at a split.
_MIN_LEAF_ROWS = 5
_MAX_FEATURES = 30
#: With fewer rows than this, threads cost more than they save.
_THREADED_ROWS = 5000
#: The boosting rounds and the leaves per tree, for up to `_FEW_POSITIVES` positives. With more
#: positives, both grow as the fourth root of their number.
_ROUNDS = 60
_LEAVES = 12
_FEW_POSITIVES = 500


def extra_trees(x: Array, positive: Array, weights: Array, seed: int) -> Trees:
    """Fit extremely randomised trees, whose sum estimates the weighted share of positives."""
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
    """Fit gradient-boosted trees, whose sum is the log-odds if the classes have equal weight."""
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
    # One thread sums in the same order on every machine, and is just as fast on few rows.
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
    """Return the number of OpenMP threads that scikit-learn would use, under any current limit."""
    pools = _thread_pools().select(user_api="openmp").info()
    return min((pool["num_threads"] for pool in pools), default=1)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
