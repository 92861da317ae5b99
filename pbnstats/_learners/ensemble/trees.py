"""Decision trees as plain arrays, which can be saved and scored without scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..._frame.sample import Array
from ..._io.record import Record
from ..._optimize.matrix import slices

#: The (row, tree) pairs that are traversed at once: few enough to stay in the processor's cache.
_PAIRS = 2**15
#: Pairs that have reached a leaf are dropped after every this many levels.
_DEPTH_PER_PASS = 4


class Nodes(NamedTuple):
    """One tree. Each array is (nodes,); the root is first, and children follow their parent."""

    is_leaf: Array
    #: A row goes left if this column is at most the threshold.
    column: Array
    threshold: Array
    left: Array
    right: Array
    value: Array


@dataclass(frozen=True)
class Trees:
    """A sum of trees: a row's score is the total of the values of the leaves that it reaches."""

    #: (trees,)
    roots: Array
    #: (nodes,): a split's column, and its threshold or a leaf's value.
    column: Array
    number: Array
    #: (nodes, 2): the left and right child. Both children of a leaf are the leaf itself.
    children: Array

    @classmethod
    def of(cls, trees: Sequence[Nodes]) -> Self:
        sizes = [len(tree.value) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        nodes = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
        children = np.column_stack([nodes.left, nodes.right]) + np.repeat(roots, sizes)[:, None]
        children[nodes.is_leaf] = np.flatnonzero(nodes.is_leaf)[:, None]
        column = np.where(nodes.is_leaf, 0, nodes.column)
        number = np.where(nodes.is_leaf, nodes.value, nodes.threshold)
        return cls(roots, column.astype(np.int32), number, children.astype(np.int32))

    def __call__(self, x: Array) -> Array:
        """Return (rows,): the scores of `x`, which is (rows, columns)."""
        total = np.zeros(len(x))
        for rows in slices(len(x), _PAIRS):
            block = np.ascontiguousarray(x[rows], dtype=float)
            values = np.empty((len(block), len(self.roots)))
            for trees in slices(len(self.roots), _PAIRS // len(block)):
                values[:, trees] = self.number[self._leaves(block, self.roots[trees])].T
            total[rows] = values.sum(axis=1)
        return total

    def _leaves(self, x: Array, roots: Array) -> Array:
        """Return (trees, rows): the leaf that each row reaches."""
        column, children, is_leaf = self._tables
        leaves = np.repeat(roots, len(x))
        moving = np.arange(len(leaves))
        node = leaves.copy()
        row_start = np.tile(np.arange(len(x)) * x.shape[1], len(roots))
        while moving.size:
            for _ in range(_DEPTH_PER_PASS):
                goes_right = x.take(row_start + column.take(node)) > self.number.take(node)
                node = children.take(2 * node + goes_right)
            leaves[moving] = node
            active = np.flatnonzero(~is_leaf.take(node))
            moving = moving.take(active)
            node = node.take(active)
            row_start = row_start.take(active)
        return leaves.reshape(len(roots), len(x))

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        """The columns and children in the type that indexes fastest, and which nodes are leaves."""
        is_leaf = self.children[:, 0] == np.arange(len(self.children))
        return self.column.astype(np.intp), self.children.astype(np.intp).ravel(), is_leaf

    def record(self) -> Record:
        return Record(
            "trees",
            roots=self.roots,
            column=self.column,
            number=self.number,
            left=self.children[:, 0],
            right=self.children[:, 1],
        )

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        number = record.array("number", (None,))
        size = len(number)
        children = np.column_stack([record.positions(n, size, size) for n in ("left", "right")])
        own = np.arange(size)[:, None]
        terminates = ((children == own).all(axis=1) | (children > own).all(axis=1)).all()
        record.require(bool(terminates), "left", "has a way down that never ends")
        column = record.positions("column", n_columns, size)
        return cls(record.positions("roots", size), column, number, children)
