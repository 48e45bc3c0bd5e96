import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (16, 1), (17, 1), (1001, 7), (5000, 2), (300, 100)])
def test_the_first_k_of_a_matrix_are_those_of_a_stable_sort(torch, device, n_rows, k):
    from nearkin.search.gpu.ranking import first_k_of_all

    levels = np.array([[1], [3], [50], [1000], [10**6]])
    matrix = np.floor(np.random.default_rng(n_rows).random((5, n_rows)) * levels)
    matrix[0, :-1] = np.inf
    distances, rows = first_k_of_all(torch.tensor(matrix, device=device), k)
    assert_array_equal(rows.cpu(), matrix.argsort(axis=1, kind="stable")[:, :k])
    assert_array_equal(distances.cpu(), np.sort(matrix)[:, :k])
