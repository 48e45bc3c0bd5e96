from pathlib import Path
from uuid import UUID

import numpy as np
import polars as pl
import pytest

from benchmarks.pairing import with_copies
from nearkin.analysis.pairing.cut import choose_cut


def pairs_of(result):
    return [(int(row["row"]), int(row["neighbor"])) for row in result.rows]


@pytest.fixture
def people():
    random, count = np.random.default_rng(0), 600
    syllables = [first + second for first in "bdfgklmnprstv" for second in ("a", "e", "i", "or", "un")]

    def drawn(n_words):
        words = ["".join(random.choice(syllables, 3)).title() for _ in range(n_words)]
        return pl.Series(random.choice(words, count))

    columns = {
        "name": drawn(60) + " " + drawn(300),
        "address": pl.Series(random.integers(1, 200, count)).cast(pl.String) + " " + drawn(100) + " Street",
        "born": pl.Series(np.datetime64("1950-01-01") + random.integers(18_000, size=count)),
        "plan": random.choice(["basic", "plus", "pro"], count),
        "spent": random.gamma(2, 300, count).round(2),
    }
    return pl.DataFrame(columns).cast(pl.String)


def test_mistyped_copies_are_found_in_any_order_of_the_rows(run, people):
    cells, planted = with_copies(people, 40)
    cells.with_row_index("id", 1).write_csv("people.csv")
    result = run("duplicates people.csv")
    assert set(pairs_of(result)[:40]) == planted
    assert len(result.rows) <= 42  # two people share their name and their street
    assert list(result.rows[0])[:7] == ["row", "neighbor", "distance", "row_id", "id", "row_name", "name"]
    distances = [float(row["distance"]) for row in result.rows]
    assert distances == sorted(distances)
    assert "The cut is at a distance of 0." in result.err
    assert pairs_of(run("duplicates people.csv --top 7")) == pairs_of(result)[:7]
    assert len(run("duplicates people.csv --top 90").rows) == 90

    cells.with_row_index("id", 1).sample(fraction=1, shuffle=True, seed=0).write_csv("mixed.csv")
    rows = run("duplicates mixed.csv").rows
    assert {tuple(sorted([int(row["row_id"]), int(row["id"])])) for row in rows} == set(pairs_of(result))


def test_different_records_give_no_pairs(run, people):
    people.write_csv("people.csv")
    people[:300].write_csv("first.csv")
    people[300:].write_csv("second.csv")
    for files in ("people.csv", "first.csv second.csv"):
        assert run(f"duplicates {files}").rows == []


def test_two_files_are_paired_with_each_other_and_not_by_their_counters(run, people):
    cells, planted = with_copies(people, 40)
    cells[:500].with_row_index("id", 1).write_csv("known.csv")
    cells[500:].drop("plan").rename({"name": "Name"}).with_row_index("id", 1).write_excel("new.xlsx")
    result = run("duplicates known.csv new.xlsx")
    expected = {(copy - 500, source) for source, copy in planted if source <= 500}
    assert set(pairs_of(result)[: len(expected)]) == expected
    assert len(result.rows) <= len(expected) + 2
    assert '"id" (identifier)' in result.err


def test_a_short_list_as_people_type_it(run):
    Path("list.csv").write_text(
        "id,name,address,phone\n"
        "1,John Smith,12 Main Street,(555) 123-4567\n"
        "2,Maria García,48 Oak Avenue,555-987-1100\n"
        "3,Wei Chen,7 Harbour Road,555-222-8391\n"
        '4,"SMITH, Jon",12 Main St.,555 123 4567\n'
        "5,Aisha Khan,301 Mill Lane,\n"
        "6,maria garcia,48 Oak Avenue,5559871100\n"
        "7,,,\n",
        "utf-8",
    )
    result = run("duplicates list.csv")
    assert pairs_of(result) == [(2, 6), (1, 4)]
    assert float(result.rows[0]["distance"]) == 0
    assert "(line 8)" in result.err


def test_many_equal_rows_are_not_all_paired(run):
    Path("votes.csv").write_text("side,answer\n" + "left,yes\nright,no\nleft,no\n" * 1000)
    result = run("duplicates votes.csv")
    assert {row for pair in pairs_of(result) for row in pair} == set(range(1, 3001))
    assert len(result.rows) < 5 * 3000
    assert "equal by chance" in result.err


@pytest.mark.parametrize(
    ("text", "pairs"), [("a,b\nx,1\n", []), ("a,b\nx,1\nx,1\n", [(1, 2)]), ("a,b\nx,1\ny,2\n", [])]
)
def test_one_or_two_rows(run, text, pairs):
    Path("few.csv").write_text(text)
    assert pairs_of(run("duplicates few.csv")) == pairs


def test_a_family_is_no_duplicate(run, data):
    path = data / "tables" / "titanic.csv"
    assert len(run("duplicates", path).rows) <= 2
    cells, planted = with_copies(pl.read_csv(path, infer_schema=False).drop("PassengerId"), 100)
    cells.write_csv("planted.csv")
    assert len(set(pairs_of(run("duplicates planted.csv --top 100"))) & planted) >= 90


@pytest.mark.parametrize("command", ["duplicates", "neighbors"])
def test_random_keys_are_not_taken_for_names(run, people, command):
    random, rows = np.random.default_rng(0), pl.concat([people] * 4)
    keys = {"entry": [str(UUID(bytes=random.bytes(16))) for _ in range(len(rows))]}
    keys["order_id"] = ["".join(random.choice(list("abcdefgh"), 12)) for _ in range(len(rows))]
    rows.hstack(pl.DataFrame(keys)).write_csv("people.csv")
    assert 'Set aside "entry" (identifier) and "order_id" (identifier)' in run(f"{command} people.csv").err


def test_a_lone_pair_far_from_all_others_is_under_the_cut():
    others = np.linspace(0.8, 1, 30)
    assert choose_cut(np.array([0.42, *others])) == 0.42
    assert choose_cut(np.array([0.42, 0.5, 0.6, 0.7, *others])) == 0
