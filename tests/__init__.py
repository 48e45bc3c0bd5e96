"""The tests. This file keeps a stray package of the same name from hiding the oracle."""
