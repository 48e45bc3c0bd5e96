"""Filling a table's gaps, and finding its wrong cells. Both ask what similar rows have in one column.

cells        a table -> a matrix with one column for each of its own, in an order that the file's does not decide
extremes     the numbers that lie apart from the rest of their column, from which nothing is learned
relations    which columns say most about another
linear       what straight lines between the columns of numbers say
donors       for one column: a learned metric on the others, and the nearest rows that have a value
votes        what those rows say
filling      ``nearkin fill``
suspicion    the odds that a cell is wrong, given those votes
checking     ``nearkin check``, which lists the ``doubts`` on cells, each with its reason
"""
