"""The jobs behind the commands, with no printing in them.

    Table --roles, target--> Dataset --splitting--> training part --> estimator
                                                    test part ------> scores, checks --> Summary

``fitting`` makes a ``TableModel``, ``applying`` uses it on other files, and ``similar`` needs no target.
"""
