"""The private parts of dependencies that the package uses. A failure names the module to mend."""

import importlib
import inspect

import numpy as np
import patsy
from patsy.builtins import C, Sum
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, make_scorer


def test_scikit_learns_scorer_class():
    changed = "scikit-learn's _Scorer has changed: mend pbnstats/estimators/_scorers.py."
    kind = type(make_scorer(accuracy_score))
    assert (kind.__module__, kind.__name__) == ("sklearn.metrics._scorer", "_Scorer"), changed
    arguments = list(inspect.signature(kind._score).parameters)
    assert arguments == ["self", "method_caller", "estimator", "X", "y_true", "kwargs"], changed
    held = vars(kind(accuracy_score, sign=1, kwargs={"normalize": False}))
    assert held.get("_score_func") is accuracy_score, changed
    assert held.get("_kwargs") == {"normalize": False}, changed


def test_scikit_learns_boosted_trees():
    changed = "scikit-learn's _predictors has changed: mend the ensemble's growing.py."
    model = HistGradientBoostingClassifier(max_iter=2).fit(np.eye(4), [0, 1, 0, 1])
    assert [len(trees) for trees in getattr(model, "_predictors", [])] == [1, 1], changed
    needed = {"is_leaf", "feature_idx", "num_threshold", "left", "right", "value"}
    assert needed <= set(model._predictors[0][0].nodes.dtype.names), changed


def test_scikit_learns_arff_reader():
    changed = "scikit-learn's externals._arff has changed: mend pbnstats/_cli/formats.py."
    reader = importlib.import_module("sklearn.externals._arff")
    found = reader.loads("@relation r\n@attribute g {a,b}\n@data\nb\n")
    assert (found["attributes"], found["data"]) == ([("g", ["a", "b"])], [["b"]]), changed


def test_patsys_evaluator():
    changed = "patsy's Evaluator has changed: mend patsy_terms.py."
    assert hasattr(patsy.desc, "Evaluator"), changed
    arguments = list(inspect.signature(patsy.desc.Evaluator.eval).parameters)
    assert arguments == ["self", "tree", "require_evalexpr"], changed

    visited = []

    class Recording(patsy.desc.Evaluator):
        def eval(self, tree, require_evalexpr=True):
            visited.append(tree.type)
            return super().eval(tree, require_evalexpr)

    Recording().eval(patsy.parse_formula.parse_formula("a + b"), require_evalexpr=False)
    assert visited == ["~", "+", "PYTHON_EXPR", "PYTHON_EXPR"], changed


def test_what_patsys_c_returns():
    changed = "The class that patsy's C() returns has changed: mend the formula's factors.py."
    expected = {"data": ["a", "b"], "contrast": Sum, "levels": ["b", "a"]}
    declared = C(**expected)
    assert {name: getattr(declared, name, None) for name in expected} == expected, changed
