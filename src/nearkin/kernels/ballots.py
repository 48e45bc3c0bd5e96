"""The form in which the loops of ``votes`` take what rows vote for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.kernels.votes import Floats, Integers, pool


class Ballots(NamedTuple):
    """Sparse rows of numbers: ballot ``i`` adds ``values[cell]`` to the total ``columns[cell]``, for each of the cells
    ``offsets[i]:offsets[i + 1]``.

    A sum of ballots keeps its rounding error in ``residues``. That gives it twice float64's digits, so that its value
    depends neither on the order of the rows nor on how they were grouped or sharded.
    """

    offsets: Integers
    columns: Integers
    values: Floats
    residues: Floats
    n_columns: int

    @classmethod
    def chain(cls, parts: Sequence["Ballots"]) -> "Ballots":
        """The ballots of all parts, one after another."""
        cells = [(np.diff(part.offsets), part.columns, part.values, part.residues) for part in parts]
        lengths, columns, values, residues = map(np.concatenate, zip(*cells, strict=True))
        return cls(np.append(0, lengths.cumsum()), columns, values, residues, parts[0].n_columns)

    def pooled(self, runs: Integers, members: Integers) -> "Ballots":
        """For each ``i``, the sum of the ballots ``members[runs[i]:runs[i + 1]]``."""
        cells = min((self.offsets[members + 1] - self.offsets[members]).sum(), (len(runs) - 1) * self.n_columns)
        values, residues = np.empty((2, cells))
        out = Ballots(np.empty(len(runs), np.int64), np.empty(cells, np.int64), values, residues, self.n_columns)
        pool(self, runs, members, np.zeros((2, self.n_columns)), out)
        used = out.offsets[-1]
        return Ballots(out.offsets, out.columns[:used], values[:used], residues[:used], self.n_columns)

    def total(self) -> "Ballots":
        """The sum of all, as one ballot."""
        count = len(self.offsets) - 1
        return self.pooled(np.array([0, count]), np.arange(count))

    def scaled(self, factors: Floats) -> "Ballots":
        """Each ballot times its factor."""
        factors = np.repeat(factors, np.diff(self.offsets))
        return self._replace(values=self.values * factors, residues=self.residues * factors)

    def dense(self) -> Floats:
        """The ballots × columns matrix."""
        matrix = np.zeros((len(self.offsets) - 1, self.n_columns))
        matrix[np.repeat(np.arange(len(matrix)), np.diff(self.offsets)), self.columns] = self.values
        return matrix
