import csv
import io
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from nearkin.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def codes(self):
        return [warning["code"] for warning in self.json["warnings"]]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. Arguments with spaces go after the first."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Result(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def shop(tmp_path):
    """Customers whose purchase follows from age and plan, saved as shop.csv."""
    random, count = np.random.default_rng(0), 240
    age, plan = random.uniform(18, 70, count).round(6), random.choice(["basic", "plus", "pro"], count)
    interest = (age - 44) / 8 + 2 * (plan == "pro") + random.normal(0, 0.7, count)
    frame = pl.DataFrame(
        {
            "customer": [f"C-{7919 * number % 10007}x" for number in range(count)],
            "age": age,
            "income": random.normal(50_000, 9000, count).round(),
            "plan": plan,
            "remark": [f"secret remark number {number}" for number in range(count)],
            "bought": np.where(interest > 0.5, "yes", "no"),
        }
    )
    frame.write_csv(tmp_path / "shop.csv")
    return frame
