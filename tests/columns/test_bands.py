import polars as pl
import pytest

from nearkin.columns.matching import typed_rows


@pytest.mark.parametrize("values", [["<=50K", ">50K"], ["<30", ">30", "<30", "12"], ["<5", "5+"]])
def test_the_two_sides_of_one_number_are_labels(values):
    assert typed_rows(pl.DataFrame({"band": values * 20})).columns["band"].type.kind == "category"
