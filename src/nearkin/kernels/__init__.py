"""The compiled code. Nothing here checks its arguments: ``search`` does.

    metrics      the one definition of each distance: term, combine, finish
    columns      eight rows seen a column at a time, which is what a metric reads
    collectors   k nearest or radius: offers a bound, accepts candidates
    select       the k smallest       sorting   their order        network   which sorts without branching
    exact        measures chosen rows and offers them to a collector
    reach        how far to look for a distance, in an index's own units

    codes/       rows as bytes, words or bits, whose distance never overstates the true one
    encode       rows to codes        scan      codes to candidates    settle   candidates to answers
    sieve        a whole brute-force search: those three in turn       marks    lists kept as bit masks

    boxes        blocks' bounds       skip      a search that skips blocks      join     one that scores pairs once

    build        rows to a tree       walk      one walk for both trees         count    rows within a radius
    groups       repeated rows        units     rows as unit vectors            project  rows on a few axes
    warping      the DTW metric       categories  labels as points              postings sparse cosine
    lookup       ids to rows          matrices  covariances without BLAS
    votes, ballots   the loops of a vote        learning  those of the learned metric
    growing      rows to a decision tree          forest    its leaves, and the votes of the rows that share them
    texts        edits and shared grams           assignment  an auction, for pairs that use no row twice

    simd/        vectors as Python objects, over LLVM
    instructions what differs between processors
    jit          how Numba is called  routines  steps that are called by address
    cache        kernels on disk      levels    the processors that they suit

Functions marked ``@kernel``, ``@subroutine`` and ``@helper`` are compiled by Numba. Those marked ``@emitted``
or ``@routine``, and all
that take a ``Value``, run once at compile time and write vector code: their Python loops unroll, and ``loop`` and
``when`` are the loops and branches of the compiled code. Numba optimises a helper again inside each of its callers, so
whatever lies deep is emitted, which keeps the first search short.
"""
