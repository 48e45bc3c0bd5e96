"""Pairing rows with one another: the jobs behind ``neighbors`` and ``duplicates``.

    Sides --features--> Space --search, assignment--> Pairs --similar, balance--> the lines of ``neighbors``
          --records---> costs of candidate pairs ---> Pairs --duplicates, cut---> the lines of ``duplicates``

``sides`` numbers the rows of both tables in one run, DATA first, and every other module names rows by those numbers.
``text`` says which columns are text, ``grams`` and ``edits`` compare it, and ``auction`` serves ``assignment``.
"""
