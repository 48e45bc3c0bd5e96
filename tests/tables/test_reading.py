import gzip
import io
import sys
from datetime import date, datetime

import polars as pl
import pytest
from xlsxwriter import Workbook

from nearkin.columns import ColumnReader, TableError
from nearkin.tables import limits, read_table

HEADER = ["city", "code", "price", "kind"]
ROWS = [
    ["Köln", "007", "1.5", "a"],
    ["São Paulo", "012", "20.25", "b"],
    ["Köln", "007", "3", "a"],
    ["Zürich", "100", "4.75", "b"],
]


def text(rows=ROWS, separator=",", header=HEADER, end="\n"):
    return "".join(separator.join(row) + end for row in ([header] if header else []) + rows)


def typed(table):
    reader = ColumnReader(table)
    return {name: reader.read(name).values.to_list() for name in table.cells.columns}


CLEAN = {
    "city": ["Köln", "São Paulo", "Köln", "Zürich"],
    "code": ["007", "012", "007", "100"],
    "price": [1.5, 20.25, 3.0, 4.75],
    "kind": ["a", "b", "a", "b"],
}
SAVED = {
    "clean": text(),
    "semicolons": text(separator=";"),
    "decimal commas": text(separator=";").replace(".", ","),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "space after comma": text(separator=", "),
    "space before quote": text([[f'"{cell}"' for cell in row] for row in ROWS], separator=", "),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "no last line end": text().rstrip(),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "utf-16 without bom": text().encode("utf-16-le"),
    "cp1252": text().encode("cp1252"),
    "gzip": gzip.compress(text().encode(), mtime=0),
    "title": "Prices, spring; all shops\n\n" + text(),
    "padded title": "Prices,,,\n,,,\n" + text(),
    "export details": "# Exported: 2024-01-05\nShop,12\n" + text(),
    "separator line": "sep=;\n" + text(separator=";"),
    "group names": "Where,,What,\n" + text(),
    "units": text([["", "", "(EUR)", ""], *ROWS]),
    "dashes for units": text([["", "-", "-", ""], *ROWS]),
    "blank rows": text([ROWS[0], [""], ROWS[1], [""] * 4, ["  "], *ROWS[2:], [""]]),
    "trailing separator": text(end=",\n"),
    "trailing separator below the header": text([[*row, ""] for row in ROWS]),
    "trailing separator in the header": text(header=[*HEADER, ""]),
    "total": text([*ROWS, ["Total", "", "29.5", ""]]),
    "remark": text() + "\nSource: our shops\n",
    "code fence": "```csv\n" + text() + "```\n",
    "header again": text([*ROWS[:2], HEADER, *ROWS[2:]]),
    "stray spaces": text([[f" {cell} " for cell in row] for row in ROWS], header=[f"{name} " for name in HEADER]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(table_of, content):
    assert typed(table_of(content)) == CLEAN


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (text(header=None), ["column 1", "column 2", "column 3", "column 4"], 4),
        ("1,5;2,5\n3,5;4,25\n", ["column 1", "column 2"], 2),
        ("1 2.5  3\n4   5.5 6\n", ["column 1", "column 2", "column 3"], 2),
        ("x,s,p\nx,f,e\nb,s,e\nb,f,p\n", ["column 1", "column 2", "column 3"], 4),
        ("cap,top,class\nx,s,p\nx,f,e\nb,s,e\n", ["cap", "top", "class"], 3),
        ("?,?,1\n1,2,3\n4,5,6\n7,8,9\n", ["column 1", "column 2", "column 3"], 4),
        ("0,1,2\n5,1,7\n3,2,2\n", ["0", "1", "2"], 2),
        (",size\n0,1.5\n1,2.5\n", ["column 1", "size"], 2),
        ("a,a,\n1,2,3\n", ["a", "a (2)", "column 3"], 1),
        ("x,y,tags\n1,2,a;b\n3,4,c;d\n5,6,a;c\n", ["x", "y", "tags"], 3),
        ("size, cm;price, EUR\n1,5;2,5\n3,5;4,5\n", ["size, cm", "price, EUR"], 2),
        ("name\tsize\nDoe, J\t1,5\nRoe, R\t2\n", ["name", "size"], 2),
        ("size\n1.5\n2\n", ["size"], 2),
        ("home town\nNew York\nParis\n", ["home town"], 2),
        ("a,b\nNA,NA\n1,2\n3,4\n", ["a", "b"], 3),
        ("firm,sales\nShell,3\nBP,4\nTotal,5\n", ["firm", "sales"], 3),
        ("^a.*$,*\n1,2\n", ["^a.*$ ", "* "], 1),
    ],
)
def test_the_header_is_found(table_of, content, names, rows):
    table = table_of(content)
    assert (table.cells.columns, len(table)) == (names, rows)
    assert len(typed(table)) == len(names)


@pytest.mark.parametrize(
    "content",
    [
        "shop,sales\na,2\nb,3\nc,10\nTotal,15\nAverage,5\n",
        'shop,sales\na,$900\nb,"$1,100"\nc,$50\nTotal,"$2,050"\n',
        "shop;sales\na;1,5\nb;2,25\nc;3\nSumme;6,75\n",
        "shop,sales,town\na,-,Rome\nb,3,Oslo\nc,4,Bern\n",
    ],
)
def test_totals_are_left_out_however_they_are_written_and_rows_with_gaps_are_not(table_of, content):
    assert table_of(content).cells["shop"].to_list() == ["a", "b", "c"]


def test_a_header_of_years_is_told_by_an_expected_name_or_by_the_option(table_of):
    content = "2019,2020,2021\n1,2,3\n4,5,6\n"
    assert table_of(content, expected=["2021"]).cells.columns == ["2019", "2020", "2021"]
    assert table_of(content, header=1).cells.columns == ["2019", "2020", "2021"]
    assert len(table_of("1,2,3\n4,5,6\n", expected=["3"])) == 2


def test_cells_stay_as_typed_and_rows_know_their_lines(table_of):
    table = table_of('name,size\n\n"two\nlines, ""quoted""",1.50\n5" nail, 2\n')
    assert table.cells.rows() == [('two\nlines, "quoted"', "1.50"), ('5" nail', " 2")]
    assert table.lines.to_list() == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text([*ROWS[:2], ROWS[2][:3], ROWS[3]]), "Line 4 of data.csv has 3 cells instead of 4"),
        (text([*ROWS[:2], [*ROWS[2], "x"], ROWS[3]]), "Line 4 of data.csv has 5 cells instead of 4"),
        (text([ROWS[0][:3], *ROWS[1:]]), "Line 2 of data.csv has 3 cells instead of 4"),
        (text([[*ROWS[0], ""], *ROWS[1:]]), "Line 2 of data.csv has 5 cells instead of 4"),
        (text(ROWS * 30) + "Kö", "Line 122 of data.csv has 1 cell instead of 4"),
        (text([*ROWS * 30, [*ROWS[0], "x"]]), "Line 122 of data.csv has 5 cells instead of 4"),
        (text([[*row, "x"] for row in ROWS * 30]), "has 5 cells instead of 4"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 of data.csv opens a quote"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "Line 2 of data.csv opens a quote"),
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "no rows"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (gzip.compress(text().encode(), mtime=0)[:-10], "incomplete gzip"),
        (b"PK\x03\x04 cut", "not a workbook"),
        (b"PAR1\0 cut", "incomplete Parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not CSV"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(table_of, content, message):
    with pytest.raises(TableError, match=message):
        table_of(content)


def test_the_encoding_can_be_given(table_of):
    content = "город,n\nОмск,1\n".encode("cp1251")
    assert table_of(content, encoding="cp1251").cells.row(0) == ("Омск", "1")
    with pytest.raises(TableError, match=r"Line 1 .* --encoding"):
        table_of(content, encoding="utf-8")
    with pytest.raises(TableError, match="is not known"):
        table_of(content, encoding="klingon")


def test_columns_are_found_by_any_spelling_or_by_number(table_of):
    table = table_of("User ID,EstimatedSalary,x,X\n1,2,3,4\n")
    found = [table.find(name) for name in ("user_id", "Estimated Salary ", "2", "x", "X")]
    assert found == ["User ID", "EstimatedSalary", "EstimatedSalary", "x", "X"]
    with pytest.raises(TableError, match='Did you mean "EstimatedSalary"'):
        table.find("EstimatedSalery")


def test_files_past_the_limits_are_refused(table_of, monkeypatch):
    with pytest.raises(TableError, match="the limit is 25,000"):
        table_of("1," * 30_000)
    with pytest.raises(TableError, match="the limit is"):
        table_of(workbook({"Data": [["a", "b"], [1, 2]]}, stray=(1_000_000, 16_000)))
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    for content in (b"1,2\n" * 5000, gzip.compress(b"1,2\n" * 5000, mtime=0), workbook({"Data": [[1, 2]] * 500})):
        with pytest.raises(TableError, match="unpacked"):
            table_of(content)


def workbook(sheets, corner=(0, 0), stray=None):
    content = io.BytesIO()
    with Workbook(content, {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
            if stray:
                sheet.write(*stray, "x")
    return content.getvalue()


SHEET = [
    ["code", "mass", "text", "day", "ok"],
    ["007", 1.234, "1,5", date(2024, 2, 1), True],
    ["8", 2.345, "2,25", datetime(2024, 2, 2, 12), False],
]


def test_a_workbook_keeps_its_types(table_of):
    table = table_of(workbook({"Notes": [["Read me"], ["first"]], "Data": [["A title"], [], *SHEET]}, corner=(1, 2)))
    assert typed(table) == {
        "code": ["007", "8"],
        "mass": [1.234, 2.345],
        "text": [1.5, 2.25],
        "day": [datetime(2024, 2, 1), datetime(2024, 2, 2, 12)],
        "ok": ["TRUE", "FALSE"],
    }
    assert (table.reading, table.place(0)) == ('sheet "Data", header on row 4', "row 5")


def test_a_cell_merged_over_rows_belongs_to_each(table_of):
    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:C3", "A title")
        sheet.write_row("B4", ["shop", "sales"])
        sheet.merge_range("B5:B6", "North")
        sheet.write_column("C5", [1, 2])
    assert typed(table_of(content.getvalue())) == {"shop": ["North", "North"], "sales": [1, 2]}


def test_two_tables_in_a_workbook_need_a_choice(table_of):
    content = workbook({"2023": SHEET, "Latest": SHEET[:2], "Other": [["a", "b"], [1, 2]]})
    with pytest.raises(TableError, match=r'"2023" and "Latest". Choose one with --sheet'):
        table_of(content, expected=["mass"])
    assert [len(table_of(content, sheet=sheet)) for sheet in ("2023", "latest", "2")] == [2, 1, 1]
    assert table_of(content, expected=["b"]).cells.columns == ["a", "b"]


def test_parquet_keeps_its_types(table_of):
    frame = pl.DataFrame(
        {
            "n": [1, None],
            "x": [float("nan"), 1.234],
            "day": [date(2024, 2, 1), None],
            "at": pl.Series([datetime(2024, 2, 1, 12)] * 2).dt.replace_time_zone("Europe/Berlin"),
            "kind": pl.Series(["a", "b"], dtype=pl.Categorical),
            "tags": [[1], [2, 3]],
        }
    )
    frame.write_parquet(content := io.BytesIO())
    assert table_of(content.getvalue()).cells.equals(frame.cast({"kind": pl.String}))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_dash_reads_the_standard_input_itself(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(text().encode()))))
    table = read_table("-")
    assert (table.source, typed(table)) == ("stdin", CLEAN)
