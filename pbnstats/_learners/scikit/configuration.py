"""Keep scikit-learn's configuration with a fit, which predicts and fits clones long after its call.

A pipeline that was fitted under ``config_context(transform_output="pandas")`` may fail without it.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

#: The arguments of `sklearn.set_config`. Empty for a fit without a classifier.
Config: TypeAlias = Mapping[str, Any]


def current_config() -> Config:
    """Return the configuration that is in force in this thread."""
    from sklearn import get_config

    return get_config()


def configured(config: Config) -> AbstractContextManager[Any]:
    """Return a context in which `config` is in force, also in the workers that it starts."""
    if not config:
        return nullcontext()
    from sklearn import config_context

    return config_context(**config)
