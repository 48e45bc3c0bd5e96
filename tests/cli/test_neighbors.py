from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import nearkin


def test_neighbors_are_those_of_the_scaled_columns(run, shop):
    X = shop["age", "income"].to_numpy()
    distances = cdist(*[X / X.std(axis=0)] * 2) + np.diag(np.full(240, np.inf))
    rows = run("neighbors shop.csv --k 3 --ignore plan,bought --id customer").rows
    assert [int(row["neighbor"]) - 1 for row in rows] == distances.argsort()[:, :3].ravel().tolist()
    assert [float(row["distance"]) for row in rows] == pytest.approx(np.sort(distances)[:, :3].ravel())
    assert (rows[3]["row"], rows[3]["rank"], rows[3]["row_customer"]) == ("2", "1", shop["customer"][1])
    assert rows[3]["customer"] == shop["customer"][int(rows[3]["neighbor"]) - 1]


@pytest.mark.parametrize("columns", ["--features lat,lon", "--features lon,lat", "--id city"])
def test_neighbors_of_queries_in_kilometres(run, columns):
    Path("cities.csv").write_text("city,lon,lat\nParis,2.3522,48.8566\nRome,12.4964,41.9028\n")
    Path("asked.csv").write_text("lon,lat\n-0.1278,51.5074\n")
    (row,) = run(f"neighbors cities.csv asked.csv --k 1 {columns} --metric haversine").rows
    assert (row["city"], float(row["distance"])) == ("Paris", pytest.approx(343.6, abs=0.1))


def test_a_power_alone_picks_minkowski(run, shop):
    Path("two.csv").write_text("x,y\n0,0\n3,4\n")
    assert float(run("neighbors two.csv --k 1 --no-scale --p 1").rows[0]["distance"]) == 7
    assert "Minkowski distance (p = 3)" in run("fit shop.csv --target bought --plain --k 3 --p 3").out


def test_the_options_for_reading_reach_the_file(run):
    Path("odd.csv").write_bytes("Raport\nmasă:zi\n1.250:01/02/2024\n3.250:03/02/2024\n".encode("cp1250"))
    options = "--encoding cp1250 --separator : --header 2 --decimal comma --dates dmy --no-scale --metric manhattan"
    row = run(f"neighbors odd.csv --k 1 {options}").rows[0]
    assert (row["masă"], float(row["distance"])) == ("3.250", 2000 + 2 * 86_400)


def pairs_of(result):
    return [(int(row["row"]) - 1, int(row["neighbor"]) - 1) for row in result.rows]


@pytest.fixture
def halves(run, shop):
    """200 customers in data.csv and 40 in asked.csv, and the distances between them by age and income."""
    shop[:200].drop("remark").write_csv("data.csv")
    shop[200:].select("income", "plan", Age="age", ticket=pl.format("T{}", pl.int_range(40))).write_csv("asked.csv")
    X = shop["age", "income"].to_numpy()
    return cdist(X[200:] / X[:200].std(axis=0), X[:200] / X[:200].std(axis=0))


def test_two_files_need_share_only_the_features(run, shop, halves):
    result = run("neighbors data.csv asked.csv --k 1 --ignore plan,ticket")
    assert [found for _, found in pairs_of(result)] == halves.argmin(axis=1).tolist()
    assert list(result.rows[0]) == [
        *("row", "rank", "neighbor", "distance", "customer", "age", "income", "plan", "bought"),
        *("row_income", "row_plan", "row_Age", "row_ticket"),
    ]
    assert [row["row_plan"] for row in result.rows] == shop["plan"][200:].to_list()
    assert 'only data.csv has them: "customer" and "bought"' in result.err
    assert 'asked.csv has no column "bought"' in run("neighbors data.csv asked.csv --features age,bought").err
    Path("other.csv").write_text("height,weight\n1,2\n")
    assert "no column in common" in run("neighbors data.csv other.csv").err


def test_the_id_may_be_in_either_file(run, halves):
    assert list(run("neighbors data.csv asked.csv --id ticket").rows[0])[:3] == ["row", "row_ticket", "rank"]
    assert list(run("neighbors data.csv asked.csv --id customer").rows[0])[:2] == ["row", "rank"]
    assert 'no column "name"' in run("neighbors data.csv asked.csv --id name").err


@pytest.mark.parametrize("most", [None, 2])
def test_radius_and_same(run, shop, halves, most):
    plans = shop["plan"].to_numpy()
    allowed = (halves <= 0.3) & (plans[200:, None] == plans[:200])
    expected = [
        (at, row) for at in range(40) for row in [row for row in halves[at].argsort() if allowed[at, row]][:most]
    ]
    result = run("neighbors data.csv asked.csv --radius 0.3 --same plan" + f" --k {most}" * bool(most))
    assert pairs_of(result) == expected
    assert f"For {np.sum(~allowed.any(axis=1))} rows of asked.csv" in result.err


def test_same_reads_values_and_pairs_no_gaps(run):
    Path("one.csv").write_text("zone,x\n1,0\n1.0,5\n2,1\n,2\n,3\n")
    assert pairs_of(run("neighbors one.csv --same zone")) == [(0, 1), (1, 0)]


def test_a_radius_is_in_kilometres(run):
    Path("cities.csv").write_text("lat,lon\n48.8566,2.3522\n41.9028,12.4964\n51.5074,-0.1278\n")
    assert pairs_of(run("neighbors cities.csv --metric haversine --radius 400")) == [(0, 2), (2, 0)]


@pytest.mark.parametrize("k", [1, 3])
def test_unique_has_the_least_total_and_shows_the_balance(run, shop, halves, k):
    result = run(f"neighbors data.csv asked.csv --unique --features age,income --k {k}")
    asking, found = np.array(pairs_of(result)).T
    assert (asking.tolist(), len(set(found))) == (np.repeat(range(40), k).tolist(), 40 * k)
    costs = np.repeat(halves, k, axis=0)
    assert sum(float(row["distance"]) for row in result.rows) == pytest.approx(
        costs[linear_sum_assignment(costs)].sum()
    )

    ages = shop["age"].to_numpy()
    spread = np.sqrt((ages[200:].var() + ages[:200].var()) / 2)
    line = next(line.split() for line in result.err.splitlines() if line.startswith("age"))
    expected = [(ages[200:].mean() - others.mean()) / spread for others in (ages[:200], ages[found])]
    assert [float(line[3]), float(line[6])] == pytest.approx(expected, abs=0.006)


def test_unique_with_too_few_rows_says_who_goes_without(run):
    Path("data.csv").write_text("x,kind\n0,a\n10,a\n")
    Path("asked.csv").write_text("x,kind\n4,a\n1,a\n9,a\n0,b\n")
    result = run("neighbors data.csv asked.csv --unique --same kind")
    assert pairs_of(result) == [(1, 0), (2, 1)]
    assert "(lines 2 and 5), data.csv has no unused row" in result.err
    assert "kind = a" in result.err


@pytest.mark.parametrize("method", ["", "--plain --k 3 --feature-weight age=3 --p 1"])
def test_a_model_gives_its_own_neighbours(run, shop, halves, method):
    run(f"fit data.csv --target bought --model m {method}")
    distances, rows = nearkin.load("m").kneighbors(shop[200:], 2)
    result = run("neighbors data.csv asked.csv --model m --k 2")
    assert [found for _, found in pairs_of(result)] == rows.ravel().tolist()
    assert [float(row["distance"]) for row in result.rows] == pytest.approx(distances.ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--unique", "Give QUERIES too"),
        ("--radius nan", "--radius"),
        ("--model shop.csv --metric cosine", "already says"),
        ("--same colour", 'no column "colour"'),
    ],
)
def test_options_that_cannot_work_are_refused(run, shop, options, message):
    assert message in run(f"neighbors shop.csv {options}").err


@pytest.mark.parametrize(
    "options", ["", "--unique", "--features name", "--metric manhattan", "--features name --metric cosine"]
)
def test_a_misspelt_name_is_near(run, options):
    Path("firms.csv").write_text(
        "name,staff\nAcme Holdings,10\nBorealis GmbH,12\nCafé Zürich,11\n山田商事,9\n", "utf-8"
    )
    Path("asked.csv").write_text(
        "name,staff\nCAFE ZURICK,11\n山田商亊,10\nGmbH Boraelis,11\nAcme Holdngs.,10\n", "utf-8"
    )
    assert pairs_of(run(f"neighbors firms.csv asked.csv --k 1 {options}")) == [(0, 2), (1, 3), (2, 1), (3, 0)]


@pytest.mark.parametrize(
    "command", ["neighbors odd.parquet odd.parquet --unique --same =kind", "duplicates odd.parquet"]
)
def test_users_text_stays_text(run, command):
    cells = {
        "=kind": ["[red]a\x1b[2J"] * 4 + ["b"],
        "row": ["=SUM(A1)", "=SUM(A1)", "@x", "y", "z"],
        "^.*$": [1, 1, 2, 3, 4],
    }
    pl.DataFrame(cells).write_parquet("odd.parquet")
    result = run(command)
    assert (result.rows[0]["row"], result.rows[0]["row_row"], result.rows[0]["row (2)"]) == ("1", *["'=SUM(A1)"] * 2)
    assert "'=kind" in result.rows[0]
    assert "\x1b" not in result.err
    assert "duplicates" in command or r"[red]a\x1b[2J" in result.err


def test_a_column_of_two_kinds_is_named_with_the_way_out(run):
    pl.DataFrame({"size": range(0, 60, 3), "paid": [0, 1] * 10}).write_csv("a.csv")
    pl.DataFrame({"size": range(20), "paid": ["no", "yes"] * 10}).write_csv("b.csv")
    assert "a.csv has a number there. Write both alike, or --ignore" in run("neighbors a.csv b.csv").err
