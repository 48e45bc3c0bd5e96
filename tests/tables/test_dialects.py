"""What common programs write by default, and encodings."""

import io

import numpy as np
import pytest

from nearkin.columns import TableError
from nearkin.tables import content

PLANTS = [("1.5", "tall fern"), ("2.25", "moss, wet"), ("NA", "tall fern"), ("4", "moss, wet")]


@pytest.mark.parametrize("separator", [" ", "\t", ";", ","])
@pytest.mark.parametrize("names", ["1234", ["Mazda RX4", "b", "c", "d"]], ids=["numbers", "words"])
def test_r_writes_no_header_cell_for_its_row_names(table_of, separator, names):
    rows = [(f'"{name}"', size, f'"{kind}"') for name, (size, kind) in zip(names, PLANTS, strict=True)]
    table = table_of("\n".join(separator.join(row) for row in [('"stem size"', '"kind"'), *rows]))
    assert table.cells.columns == ["column 1", "stem size", "kind"]
    assert table.cells[:, 1:].rows() == PLANTS
    assert "row names" in table.reading


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a\tb\ngene1\t1\t2\ngene2\t3\t4\n", ["column 1", "a", "b"]),
        ('"a" "b"\n"1" 1,5 2,5\n"2" 3,5 4,5\n', ["column 1", "a", "b"]),
        ("name\nJohn Smith\nAnn Lee\n", ["name"]),
        ("time\n2024-01-01 10:00\n2024-01-02 11:00\n", ["time"]),
        ("id,tags\n1,a|b|c|d|e\n2,f|g|h|i|j\n", ["id", "tags"]),
        ("Shops\nid,tags\n1,a;b;c;d;e\n2,f;g;h;i;j\n", ["id", "tags"]),
        ("label,pixels\n1,70 80 82 72\n0,151 150 147 155\n", ["label", "pixels"]),
        ("Prices, spring\nIn euros, net\na;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"]),
        ("# of rooms,price\n1,2\n3,4\n", ["# of rooms", "price"]),
        ("# name score\n1 a 2\n2 b 4\n", ["#", "name", "score"]),
        ("#,score\n1,2\n2,4\n", ["#", "score"]),
    ],
)
def test_look_alikes_are_told_apart(table_of, text, names):
    table = table_of(text)
    assert (table.cells.columns, len(table)) == (names, 2)


def test_r_s_single_column_is_told_by_its_expected_name(table_of):
    assert table_of('"x"\n"1" 3.5\n"2" 4\n', expected=["x"]).cells["x"].to_list() == ["3.5", "4"]


@pytest.mark.parametrize("text", ["name,price\nA,1,5\nB,2,25\n", "a\tb\n1.5\t2\t3\n2.5\t3\t4\n"])
def test_a_cell_too_many_in_every_row_is_not_always_a_row_name(table_of, text):
    with pytest.raises(TableError, match="3 cells instead of 2"):
        table_of(text)


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";", ", "])
@pytest.mark.parametrize("above", ["", "Run 7\n", "made by the new script, version 2\n\nfirst of three\n"])
@pytest.mark.parametrize("footer", ["", "the end of 20 rows"])
def test_numpy_writes_its_header_as_a_comment(table_of, separator, above, footer):
    values = np.random.default_rng(0).normal(size=(20, 3))
    header = above + separator.join(["mass", "u", "v"])
    np.savetxt(file := io.BytesIO(), values, delimiter=separator, header=header, footer=footer)
    table = table_of(file.getvalue())
    assert table.cells.columns == ["mass", "u", "v"]
    np.testing.assert_array_equal(table.cells.to_numpy().astype(float), values)


def test_a_comment_that_does_not_fit_the_columns_is_no_header(table_of):
    table = table_of("# five words are too many\n1 2 3\n4 5 6\n")
    assert (table.has_header, len(table)) == (False, 2)


def test_a_hash_stays_where_it_is_expected(table_of):
    assert table_of("# rooms,price\n1,2\n3,4\n", expected=["# rooms"]).cells.columns == ["# rooms", "price"]


@pytest.mark.parametrize("cell", ['2" wide', '2", bent', 'say "hi"', '2"', '{"a":"b","c":1}', 'C:\\a "b"\\'])
@pytest.mark.parametrize("row", [0, 700])
@pytest.mark.parametrize("escape", ["\\", '"'])
def test_quotes_are_escaped_by_a_backslash_or_by_doubling(table_of, cell, row, escape):
    cells = ["rod", "C:\\temp"] * 400
    lines = [f"{number},{text},1" for number, text in enumerate(cells)]
    escaped = (cell.replace("\\", "\\\\") if escape == "\\" else cell).replace('"', escape + '"')
    cells[row], lines[row] = cell, f'{row},"{escaped}",1'
    assert table_of("\n".join(["n,part,size", *lines])).cells["part"].to_list() == cells


@pytest.mark.parametrize("text", ['n,dir\n1,"C:\\a\\"\n2,"C:\\b\\"\n', "dir,n\nC:\\a\\,1\nC:\\b\\,2\n"])
def test_a_path_that_ends_in_a_backslash_is_no_escape(table_of, text):
    assert table_of(text).cells["dir"].to_list() == ["C:\\a\\", "C:\\b\\"]


def test_a_file_that_is_not_unicode_says_how_it_was_read(table_of):
    text = "city,n\nRome,1\nZürich,2\nKöln,3\nZürich,4\n"
    (note,) = table_of(text.encode("cp1252")).notes
    assert all(part in note for part in ("1252", '"Zürich"', "--encoding"))
    assert '"Größe"' in table_of("Größe,n\n1,2\n".encode("cp1252")).notes[0]
    assert not table_of(text.encode("cp1252"), encoding="cp1252").notes
    assert not table_of("city,n\nRome\0,1\n" + "Oslo,2\n" * 30).notes
    assert not table_of(text).notes and not table_of(text.encode("utf-16")).notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_blocks_may_end_anywhere(table_of, monkeypatch, encoding):
    cells = ["Rome"] * 20 + ["Köln", "Zürich\nSüd", "São Paulo"] * 20
    text = "city,n\r\n" + "".join(f'"{cell}",{number % 7}\r\n' for number, cell in enumerate(cells))
    for size in range(101, 108):
        monkeypatch.setattr(content, "BLOCK_BYTES", size)
        table = table_of(text.encode(encoding))
        assert (table.cells["city"].to_list(), table.lines[-1]) == (cells, 101)


def test_files_joined_from_two_encodings_are_refused_by_line(table_of, monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 100)
    with pytest.raises(TableError, match=r"Line 52 .* --encoding"):
        table_of(("city,n\n" + "Köln,1\n" * 50).encode() + "Köln,2\n".encode("cp1252"))
