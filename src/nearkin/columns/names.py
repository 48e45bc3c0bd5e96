"""Names of columns and sheets: making them distinct, and finding them as people type them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

from nearkin.wording import listing, quote


def column_names(names: Sequence[str]) -> list[str]:
    """Names without stray spaces, none empty and no two alike."""
    tidy = (" ".join(unicodedata.normalize("NFC", name).split()) for name in names)
    names = unique_names(name or f"column {number}" for number, name in enumerate(tidy, 1))
    # polars would take * and ^...$ for patterns that select columns.
    return [f"{name} " if re.fullmatch(r"\*|\^.*\$", name) else name for name in names]


def _name_key(name: str) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _letters(name: str) -> str:
    return re.sub(r"[.\-]", "", _name_key(name))


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Pair wanted names with a file's, the closest spellings first. A name with two equal claims stays unpaired."""
    pairs: dict[str, str] = {}
    wanted, free = list(wanted), set(names)
    keys: tuple[Callable[[str], str], ...] = (str, _name_key, _letters)
    for key in keys:
        if len(pairs) == len(wanted):
            break
        offered, asked = _by_key(free, key), _by_key((name for name in wanted if name not in pairs), key)
        for shared in offered.keys() & asked.keys():
            if len(offered[shared]) == len(asked[shared]) == 1:
                pairs[asked[shared][0]] = offered[shared][0]
                free.remove(offered[shared][0])
    return pairs


def _by_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with " (2)", " (3)" and so on after the repeats."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name} ({taken[name]})"
        taken[unique] = 1
    return list(taken)


def suggest(name: str, names: Sequence[str]) -> str:
    by_key = {_name_key(other): other for other in names}
    if close := get_close_matches(_name_key(name), by_key, 1):
        return f"Did you mean {quote(by_key[close[0]])}?"
    return f"It has {listing([quote(other) for other in names], 12)}."


def words_of(name: str) -> list[str]:
    """The words of a name in lower case: "PatientID", "patient_id" and "Patient id" have the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.lower())
