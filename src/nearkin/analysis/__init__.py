"""The jobs behind the commands, with no printing in them.

    Table --roles, target--> Dataset --splitting--> training part --> estimator
                                                    test part ------> scores, checks --> evaluating --> Summary

``job`` reads a table once for all fits, and ``retests`` adds the scores that keep the first one honest.
``highlights`` words the figures that lead a summary, and ``evidence`` gathers what the report draws. ``fitting``
makes a ``TableModel``, and ``crossfitting`` one for each part of the table. ``predicting`` and ``applying`` use a model
on other files. ``pairing`` and ``cleaning`` need no target.
"""
