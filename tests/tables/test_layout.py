"""Rows that are not data are left out and named. Rows that only look odd stay."""

import numpy as np
import pytest

from nearkin.columns import TableError

HEADER = "shop,kind,units,revenue"
_RANDOM = np.random.default_rng(0)
UNITS, CENTS = _RANDOM.integers(10, 99, 24), _RANDOM.integers(1_000, 90_000, 24)
ROWS = [f"Shop {i},{('mall', 'street')[i % 2]},{UNITS[i]},{CENTS[i] / 100}" for i in range(24)]
QUESTIONS = ["What is it called?,Where is it?,How many did it sell?,For how much?", '"{""id"":1}",{2},{3},{4}']


def sums(start, end):
    return f"{UNITS[start:end].sum()},{CENTS[start:end].sum() / 100}"


def with_subtotals(label, above=False):
    lines = []
    for at in (0, 8, 16):
        total, rows = f"{label.format(at)},{sums(at, at + 8)}", ROWS[at : at + 8]
        lines += [total, *rows] if above else [*rows, total]
    return lines


def read(table_of, lines, **options):
    return table_of("\n".join(lines) + "\n", **options)


UNTIDY = {
    "title": (["Shops in May", "", HEADER, *ROWS], "line 1 "),
    "title as wide": (["Shops, by kind, units, revenue", HEADER, *ROWS], "line 1 "),
    "rule": ([HEADER, "---,---,---,---", *ROWS, "===,===,===,==="], "line 27 "),
    "long preamble": ([f"# remark {i}, at length" for i in range(60)] + [HEADER, *ROWS], "lines 1-60 "),
    "details": (["Report,Sales,,", "Rows,,24,", "Year,,2024,1", "", HEADER, *ROWS], "lines 1-3 "),
    "units": ([HEADER, ",,pieces,EUR", *ROWS], "line 2 "),
    "types": ([HEADER, "string,string,int,float", *ROWS], "line 2 "),
    "questions": ([HEADER, *QUESTIONS, *ROWS], "lines 2-3 "),
    "header again": ([HEADER, *ROWS[:9], HEADER, *ROWS[9:]], "line 11 "),
    "with a mark": (["\ufeff" + HEADER, *ROWS[:9], '\ufeff"shop","kind","units","revenue"', *ROWS[9:]], "line 11 "),
    "in capitals": ([HEADER, *ROWS[:9], HEADER.upper().replace(",", ", "), *ROWS[9:]], "line 11 "),
    "joined surveys": ([HEADER, *QUESTIONS, *ROWS[:9], HEADER, *QUESTIONS, *ROWS[9:]], "lines 13-15 "),
    "pages": (["Shops", HEADER, *ROWS[:9], "Shops", HEADER, *ROWS[9:]], "lines 12-13 "),
    "footnote": ([HEADER, *ROWS, '"Note: some are counted twice, so",,,', "they differ.,,,"], "lines 26-27 "),
    "unmarked footnote": ([HEADER, *ROWS, "Figures for May are only provisional,,,"], "line 26 "),
    "split by its commas": ([HEADER, *ROWS, "Source: Office of Shops, 2024"], "line 26 "),
    "footer": ([HEADER, *ROWS, "", "Exported by,Ann", "Rows,24", "Confidential"], "lines 27-29 "),
    "padded footer": ([HEADER, *ROWS, ",,,", "Exported by,Ann,,", "Rows,24,,"], "lines 27-28 "),
    "many notes": ([HEADER, *ROWS, *(f"({i}) This shop was closed for a while,,," for i in range(30))], "lines 26-55 "),
    "note between": ([HEADER, *ROWS[:9], "The shops below opened this year,,,", *ROWS[9:]], "line 11 "),
    "comment between": ([HEADER, *ROWS[:9], "# checked", *ROWS[9:]], "line 11 "),
    "count of rows": ([HEADER, *ROWS, "(24 rows affected)"], "line 26 "),
    "subtotals": ([HEADER, *with_subtotals("Subtotal,")], "lines 10, 19 and 28 "),
    "named subtotals": ([HEADER, *with_subtotals("Region {} Total,mall")], "lines 10, 19 and 28 "),
    "second column": ([HEADER, *with_subtotals("North,Total")], "lines 10, 19 and 28 "),
    "any language": ([HEADER, *with_subtotals("Итого {},"), f"Всего,,{sums(0, 24)}"], "lines 10, 19 and 28-29 "),
    "no label": ([HEADER, *with_subtotals(",")], "lines 10, 19 and 28 "),
    "grand total": ([HEADER, *with_subtotals("Sum,"), f"Grand Total,,{sums(0, 24)}"], "lines 10, 19 and 28-29 "),
    "above their rows": ([HEADER, *with_subtotals("Region {},", above=True)], "lines 2, 11 and 20 "),
    "total on top": ([HEADER, f"Total shops,mall,{sums(0, 24)}", *ROWS], "line 2 "),
    "total and note": ([HEADER, *ROWS, f"All,,{sums(0, 24)}", "Source: our tills,,,"], "line 26 "),
    "average": ([HEADER, *ROWS, f"Average,mall,{UNITS.mean():.1f},{CENTS.mean() / 100:.2f}"], "line 26 "),
}


@pytest.mark.parametrize(("lines", "named"), UNTIDY.values(), ids=UNTIDY)
def test_rows_that_are_not_data_are_left_out_and_named(table_of, lines, named):
    table = read(table_of, lines)
    assert [",".join(row) for row in [table.cells.columns, *table.cells.rows()]] == [HEADER, *ROWS]
    assert f"Left out {named}" in " ".join(table.notes)


@pytest.mark.parametrize("place", [0, 9, 24])
@pytest.mark.parametrize(
    "row",
    [
        "Shop 99,mall,refused,12.5",
        "Shop 99,kiosk,refused,12.5",
        "Shop 99,mall,refused,",
        "Shop 99,,,",
        "Shop 99,,12,",
        "Shop 99,n/a,n/a,n/a",
        "Total,mall,31,12.5",
        "Total Wine,,31,12.5",
        "Shop 99,Average,31,12.5",
        "Note: the new shop by the old bridge,mall,31,12.5",
        "# 1,mall,31,12.5",
        "shop,mall,31,12.5",
    ],
)
def test_a_real_row_with_an_odd_cell_stays(table_of, row, place):
    table = read(table_of, [HEADER, *ROWS[:place], row, *ROWS[place:]])
    assert (len(table), table.notes) == (25, [])


def test_the_first_of_two_columns_may_have_a_word_for_a_number(table_of):
    assert len(read(table_of, ["name,age", "Ann,refused", "Bo,31", "Cy,45", "Di,52"])) == 4


def test_questions_above_answers_that_are_all_words(table_of):
    answers = [f"{('Agree', 'Disagree')[i % 2]},{('Yes', 'No', 'Not sure')[i % 3]}" for i in range(20)]
    table = read(table_of, ["Q1,Q2", "Do you like the new shop?,Would you come again soon?", *answers])
    assert (table.cells.columns, len(table)) == (["Q1", "Q2"], 20)
    assert len(read(table_of, ["Q1,Q2", "Neither,Perhaps", *answers])) == 21


@pytest.mark.parametrize("labels", [["Good", "Average", "Poor"], ["Total", "Partial"], ["Total fat", "Salt"]])
def test_labels_that_are_a_total_s_word_are_data(table_of, labels):
    random = np.random.default_rng(0)
    rows = [f"{random.choice(labels)},{random.integers(1, 6)}" for _ in range(500)]
    assert len(read(table_of, ["grade,score", *rows])) == 500


def test_a_shop_named_total_stays_among_subtotals(table_of):
    lines = [line.replace("Shop 11,", "Total Wine,") for line in with_subtotals("Total {},")]
    assert read(table_of, [HEADER, *lines]).cells["units"].cast(int).to_list() == UNITS.tolist()


def test_small_counts_that_add_up_by_chance_stay(table_of):
    assert len(read(table_of, ["a,b", "1,10", "2,20", "3,30", "6,60", "2,10"])) == 5


@pytest.mark.parametrize(
    "amounts", [[0, 0, 19.99, 1234.56], [19.99, -19.99, 249.95, -249.95], [119.99, 239.98, 359.97]]
)
def test_amounts_that_come_again_are_no_totals(table_of, amounts):
    random = np.random.default_rng(0)
    for _ in range(10):
        rows = [f"x,{amount}" for amount in random.choice(amounts, 40)]
        assert len(read(table_of, ["item,amount", *rows])) == 40


def test_years_below_the_names_of_groups_are_no_data(table_of):
    rows = [f"Shop {i},{UNITS[i]},{CENTS[i] / 100}" for i in range(24)]
    assert len(read(table_of, ["shop,Sales,Sales", ",2023,2024", *rows])) == 24


def test_joined_files_of_words_alone(table_of):
    part = ["colour,size", *(f"{('red', 'blue', 'grey')[i % 3]},{('big', 'small')[i % 2]}" for i in range(20))]
    table = read(table_of, part * 2)
    assert (table.cells.columns, len(table)) == (["colour", "size"], 40)


def test_files_joined_with_their_columns_in_two_orders_are_refused(table_of):
    with pytest.raises(TableError, match=r"line 11 .* another order"):
        read(table_of, [HEADER, *ROWS[:9], "kind,shop,units,revenue", *ROWS[9:]])


@pytest.mark.parametrize("last", ["Shop", "Shop 24,mall", "Shop 24,mall,31"])
def test_a_file_that_was_cut_off_is_not_taken_for_one_with_a_note(table_of, last):
    with pytest.raises(TableError, match="Line 26"):
        read(table_of, [HEADER, *ROWS, last])
