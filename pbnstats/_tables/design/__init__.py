"""From a formula to a model matrix. The only package that imports patsy."""

from .matrix import OFFSET, Design, constraints
from .terms import PROVIDED, Terms

__all__ = ["OFFSET", "PROVIDED", "Design", "Terms", "constraints"]
