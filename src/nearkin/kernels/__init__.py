"""The compiled code. Nothing here checks its arguments: ``search`` does.

    metrics      the one definition of each distance: term, combine, finish
    columns      eight rows seen a column at a time, which is what a metric reads
    collectors   k nearest or radius: offers a bound, accepts candidates        select   selection and sorting
    exact        measures chosen rows and offers them to a collector
    reach        how far to look for a distance, in an index's own units

    codes        rows as bytes, words or bits, whose distance never overstates the true one
    encode       rows to codes        scan   codes to candidates        settle   candidates to answers
    sieve        a whole brute-force search: those three in turn

    build        rows to a tree       walk   one walk for both trees    groups   repeated rows

    simd         vectors as Python objects, over LLVM
    instructions what differs between processors
    jit          how Numba is called

Functions marked ``@kernel``, ``@subroutine`` and ``@helper`` are compiled by Numba. Those marked ``@emitted``, and the
methods of the named tuples that they receive, run once at compile time and write vector code: their Python loops
unroll, and ``loop`` and ``when`` are the loops and branches of the compiled code.
"""
