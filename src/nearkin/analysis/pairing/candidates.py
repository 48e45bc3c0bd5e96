"""The pairs of records that are worth comparing, and how far each stands out from its records' other pairs."""

from collections.abc import Sequence

import numpy as np

from nearkin.analysis.pairing.fields import Field
from nearkin.analysis.pairing.pairs import Pairs
from nearkin.analysis.pairing.spaces import PointSpace, TextSpace
from nearkin.analysis.pairing.texts import Texts
from nearkin.search.results import Floats, Integers
from nearkin.search.threads import run, spans, thread_count

#: Each search offers so many records for each record.
_CANDIDATES = 10
#: A record's yardstick is the cost of its candidate of this rank, which leaves room for a few copies before it.
_YARDSTICK_RANK = 7
#: The yardstick is at least this share of the words' weight, so that many spellings of one name do not hide each other.
_LEAST_YARDSTICK = 0.3
#: In a table too small to have one, it is this share of the cost of differing in everything.
_USUAL_YARDSTICK = 0.8
#: A copy shares most of its text with its record, so a light search finds it.
_EFFORT = 0.5
_PAIRS_AT_ONCE = 100_000


class Comparison:
    """Measures the pairs among some rows. The cost of a pair is the sum of what its fields tell against it."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields, texts = fields, [field for field in fields if field.kind in ("words", "code")]
        self.words_weight = sum(field.weight for field in fields if field.kind == "words")
        self.text_weight = sum(field.weight for field in texts)
        self.texts = Texts([one.text for one in texts], [one.weight for one in texts], _EFFORT) if texts else None

    def pairs(self, queries: Integers, rows: Integers) -> Pairs:
        """Each candidate pair once. Its distance is its cost as a share of its two records' yardsticks, up to 1."""
        is_self = queries is rows
        found = Pairs.chain(self._candidates(queries, rows))
        if is_self:
            found = found._replace(queries=np.minimum(*found[:2]), rows=np.maximum(*found[:2]))
            found = found.take(found.queries != found.rows)
        else:
            found = Pairs.chain([found, *(part.swapped() for part in self._candidates(rows, queries))])
        first, second, _ = found.distinct()
        del found
        parts = spans(len(first), _PAIRS_AT_ONCE)
        costs = np.concatenate(
            [[], *run(lambda span: self._costs(first[span], second[span]), parts, thread_count(None))]
        )
        yardsticks = self._yardsticks(np.concatenate([first, second]), np.tile(costs, 2))
        distances = np.minimum(1, 2 * costs / (yardsticks[first] + yardsticks[second]))
        if not is_self:  # two rows of different files that each have a better partner are merely alike
            least = np.full(len(yardsticks), np.inf)
            np.minimum.at(least, np.concatenate([first, second]), np.tile(costs, 2))
            distances[(costs > least[first]) & (costs > least[second])] = 1
        return Pairs(first, second, distances)

    def _candidates(self, queries: Integers, rows: Integers) -> list[Pairs]:
        """The rows with the most equal cells, with the nearest numbers, and with the most similar text."""
        spaces = []  # of bytes, which are searched fastest, and are fine enough for finding candidates
        if codes := [field.codes.astype(np.uint8) for field in self.fields if field.kind != "words"]:
            spaces.append(PointSpace(np.column_stack(codes), {"metric": "hamming"}))
        if ranks := [field.ranks for field in self.fields if field.ranks is not None]:
            spaces.append(PointSpace((255 * np.nan_to_num(np.column_stack(ranks), nan=0.5)).astype(np.uint8), {}))
        found = [space.nearest(queries, rows, _CANDIDATES) for space in spaces]
        if self.texts is not None:
            found.append(TextSpace(self.texts, 1, None, 1).nearest(queries, rows, _CANDIDATES))
        return [pairs.named(queries, rows) for pairs in found]

    def _costs(self, first: Integers, second: Integers) -> Floats:
        of_text, of_others = np.zeros((2, len(first)))
        for field in self.fields:
            total = of_text if field.kind in ("words", "code") else of_others
            total += field.costs(first, second)
        if self.texts is None:
            return of_others
        # Edits judge a typing slip best. Grams also see words that moved to another column, and know which are rare.
        return of_others + (of_text + self.text_weight * (1 - self.texts.cosines(first, second)).clip(0)) / 2

    def _yardsticks(self, records: Integers, costs: Floats) -> Floats:
        """For each record, the cost of a pair that is near, but only as near as different records come."""
        ranked = Pairs(records, records, costs).take(np.argsort(records + costs / (1 + costs.max(initial=0))))
        ranked = ranked.take(ranked.ranks() == _YARDSTICK_RANK)
        yardsticks = np.full(len(self.fields[0].codes), _USUAL_YARDSTICK * sum(field.weight for field in self.fields))
        yardsticks[ranked.queries] = ranked.distances
        return np.maximum(yardsticks, _LEAST_YARDSTICK * self.words_weight)
