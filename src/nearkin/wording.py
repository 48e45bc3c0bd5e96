"""The pieces that messages are made of."""

from collections.abc import Sequence


def quote(text: object) -> str:
    """A user's text for a message: in quotes, and cut if it is long."""
    text = str(text)
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def listing(items: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 classes"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
