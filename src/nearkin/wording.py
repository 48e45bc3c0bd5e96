"""The pieces that messages are made of."""

from collections.abc import Sequence


def quote(text: object, most: int = 80) -> str:
    """A user's text for a message: in quotes, and cut if it has over ``most`` characters."""
    text = str(text)
    return f'"{text}"' if len(text) <= most else f'"{text[: most - 3]}..."'


def percent(share: float) -> str:
    """A share to a tenth of a point. One that is nearly none or nearly all is not rounded to 0% or 100%."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 - 1e-9 else f"{share:.1%}"


def lower_first(label: str) -> str:
    """A label for the middle of a sentence: "balanced accuracy", but "ROC AUC"."""
    return label[0].lower() + label[1:] if label[1:2].islower() else label


def listing(items: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 classes"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
