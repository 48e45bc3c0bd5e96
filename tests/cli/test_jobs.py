"""The page of jobs, run as it is written, and each result read as its analyst would."""

import re

import polars as pl
import pytest

from tests.test_docs import ROOT, examples

PAGE = ROOT / "docs" / "jobs.md"
JOBS = dict(re.findall(r"^## (.*?)\n\n```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.M | re.S))


def call_list(_):
    calls = pl.read_excel("calls.xlsx", engine="openpyxl")
    assert calls.height == 100
    assert calls["probability_yes"].is_sorted(descending=True)
    assert (calls["churn"] == "yes").mean() > 0.8


def values(_):
    houses = pl.read_csv("values.csv")
    assert houses["price"].is_between(houses["low"], houses["high"]).mean() > 0.8
    sold = pl.read_csv("houses.csv")
    assert (
        houses["comparable_1"].replace_strict(sold["id"], sold["price"]).to_list()
        == houses["comparable_1_target"].to_list()
    )


def fair_prices(_):
    houses = pl.read_csv("fair_prices.csv")
    assert 0.86 < houses["price"].is_between(houses["low"], houses["high"]).mean() < 0.94


def subjects(printed):
    assert re.search(r"course +text +feature", printed)
    assert float(re.search(r"Accuracy.*?: ([\d.]+)%", printed)[1]) > 70


def controls(_):
    pairs = pl.read_csv("pairs.csv")
    assert pairs.height == pairs["neighbor"].n_unique() == 185
    assert abs(pairs["married"].mean() - pairs["row_married"].mean()) < 0.05


def names(_):
    assert "Kelly, Mr James" in pl.read_csv("duplicates.csv")["Name"]
    joined = pl.read_csv("joined.csv")
    assert (joined["Sex"] == joined["row_sex"]).mean() > 0.9


def gaps(_):
    given, filled = (pl.read_csv(name, infer_schema=False) for name in ("penguins.csv", "filled.csv"))
    assert not filled.null_count().sum_horizontal().item()
    assert all((filled[name] == given[name]).all() for name in given.columns)


def doubts(printed):
    assert 1 <= printed.count(",label,") <= 15


CHECKS = [call_list, values, fair_prices, subjects, controls, names, gaps, doubts]


@pytest.mark.parametrize(("commands", "check"), list(zip(JOBS.values(), CHECKS, strict=True)), ids=JOBS)
def test_job(run, commands, check):
    exec(examples(PAGE)[0], {})
    results = [run(line.removeprefix("nearkin ")) for line in commands.splitlines()]
    assert [result.err for result in results if result.status] == []
    check("".join(result.out for result in results))
