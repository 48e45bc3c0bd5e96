"""Pairing rows with one another: the jobs behind ``neighbors`` and ``duplicates``.

    Sides --features--> PairingSpace --nearest, assignment--> Pairs --similar, balance--> the lines of ``neighbors``
          --records---> Fields --candidates----------> Pairs --duplicates, cut---> the lines of ``duplicates``

``sides`` numbers the rows of both tables in one run, DATA first, and every other module names rows by those numbers.
``text_columns`` says which columns are text. ``texts`` compares it by the vectors of ``grams``, and ``edits`` letter by
letter. ``auction`` serves ``assignment``.
"""
