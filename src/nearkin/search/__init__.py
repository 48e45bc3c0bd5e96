"""Exact neighbour search, with no scikit-learn at import."""

from nearkin.search.index import Index

__all__ = ["Index"]
