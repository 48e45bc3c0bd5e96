"""The library's messages speak of Python's arguments. The command's user needs to hear of its options."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

#: Users' text stands in double quotes, and is matched first so that it stays as it is.
_TERMS = re.compile(
    r"""`?\b(?P<option>algorithm|device|metric|p|scoring|weights)=['"]?(?P<value>[\w:.]*\w)['"]?`?"""
    r"""|"[^"]*"|(?P<phrase>feature_weights|Pass a callable, or one of)"""
)
_PHRASES = {"feature_weights": "--feature-weight", "Pass a callable, or one of": "Use one of"}


def as_options(message: str) -> str:
    """Such as "--metric cosine" for "metric='cosine'"."""

    def reword(match: re.Match[str]) -> str:
        return f"--{match['option']} {match['value']}" if match["option"] else _PHRASES.get(match["phrase"], match[0])

    return _TERMS.sub(reword, message)


@contextmanager
def in_command_terms() -> Iterator[None]:
    """Reword the warnings and the errors of the work within."""
    show = warnings.showwarning
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *more, **named: show(as_options(str(message)), *more, **named)
        try:
            yield
        except ValueError as error:
            raise ValueError(as_options(str(error))) from error
