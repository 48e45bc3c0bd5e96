from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist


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
