"""Compiling kernels ahead of their first use.

ahead      runs jobs in worker processes, each of which compiles for one level of instruction sets
manifest   the list of the common kernels in common.json, which can be compiled without being run
workloads  programs that run the common kernels, from which that list is recorded, and all the others

The build hook uses the first two. They need only Numba.
"""

from nearkin.compiling.ahead import compile

__all__ = ["compile"]
