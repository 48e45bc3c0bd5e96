"""The compiled code. Nothing here checks its arguments: ``search`` does.

    metrics.py      the one definition of each distance: term, combine, finish, on eight rows at a time
    collectors.py   k nearest or radius: offers a bound, accepts a candidate
    exact.py        measures chosen rows and offers them to a collector; every search ends here
    codes.py        rows rounded to bytes, words or bits, whose distance never overstates the true one
    encode.py       rows to codes          scan.py    codes to candidates      settle.py  candidates to answers
    sieve.py        a whole brute-force search: those three in turn      reach.py   distances to lengths
    build.py        rows to a tree         walk.py    one walk for both trees
    simd.py         vectors as Python objects, over LLVM       instructions.py  what differs between processors
    jit.py          how Numba is called    select.py  quickselect and sort     groups.py  repeated rows

Functions marked ``@kernel`` and ``@helper`` are compiled by Numba. Those marked ``@emitted``, and the methods of
the named tuples that they receive, run once at compile time and write vector code: their Python loops unroll, and
``loop`` and ``when`` are the loops and branches of the compiled code.
"""
