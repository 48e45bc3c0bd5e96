"""What ``predict`` and ``fit --predictions`` give an analyst to act on."""

import numpy as np
import polars as pl
import pytest

import nearkin
from tests.auto.test_reduction import remarks


@pytest.fixture
def houses(run):
    random = np.random.default_rng(0)
    area = random.uniform(50, 200, 200).round(1)
    names = [f"=lot({number})" for number in range(200)]
    frame = pl.DataFrame({"lot": names, "area": area, "price": (3 * area + random.normal(0, 20, 200)).round()})
    frame.write_csv("houses.csv")
    pl.DataFrame({"area": [120, 15_000, None], "low": list("abc")}).write_csv("new.csv")
    assert run("fit houses.csv --target price --id lot --model houses.nearkin").status == 0
    return frame


def test_numbers_get_a_range_a_flag_and_comparables(run, houses):
    result = run("predict houses.nearkin new.csv --comparables 2 --raw")
    usual, huge, blank = result.rows
    comparables = [f"comparable_{place}{part}" for place in (1, 2) for part in ("", "_target", "_share")]
    assert [name for name in usual if name[:3] != "low"] == ["area", "prediction", "high", "far", *comparables]
    assert [row["far"] for row in result.rows] == ["false", "true", "true"]
    assert "2 of the 3 rows are unlike any training row" in " ".join(result.err.split())
    assert 'has a column "low", so the new one is' in result.err
    lines = nearkin.load("houses.nearkin").explain(pl.DataFrame({"area": [120]})).sort("share", descending=True)
    assert usual["comparable_1"] == houses["lot"][lines["neighbor"][0]]
    assert float(usual["comparable_2_target"]) == lines["target"][1]
    assert float(usual["comparable_2_share"]) == pytest.approx(lines["share"][1])
    assert huge["comparable_1"] and not blank["comparable_1"]
    assert run("predict houses.nearkin new.csv --comparables 1").rows[0]["comparable_1"].startswith("'=lot(")
    assert (
        float(usual["prediction"])
        < float(run("predict houses.nearkin new.csv --coverage 0.5").rows[0]["high"])
        < float(usual["high"])
    )

    for option, message in (("--rank 5", "model of classes"), ("--coverage 90", "share"), ("--top 3", "needs --rank")):
        refused = run(f"predict houses.nearkin new.csv {option}")
        assert refused.status and message in refused.err


def test_a_call_list(run, shop):
    run("fit shop.csv --target bought --plain --model shop.nearkin")
    everyone = run("predict shop.nearkin shop.csv").rows
    assert list(everyone[0])[-4:] == ["prediction", "probability_no", "probability_yes", "far"]
    expected = sorted(everyone, key=lambda row: -float(row["probability_no"]))
    assert run("predict shop.nearkin shop.csv --rank NO --top 7").rows == expected[:7]
    listed = run("predict shop.nearkin shop.csv --rank no --top 999 --comparables 1").rows
    assert [row["customer"] for row in listed] == [row["customer"] for row in expected]
    assert all(shop["bought"][int(row["comparable_1"]) - 1] == row["comparable_1_target"] for row in listed)
    assert '"no" and "yes"' in run("predict shop.nearkin shop.csv --rank maybe").err
    assert "model of numbers" in run("predict shop.nearkin shop.csv --coverage 0.8").err


@pytest.mark.parametrize("options", ["", "--group site", "--time day"])
def test_no_row_is_predicted_by_a_model_that_saw_it_or_its_copy(run, options):
    random = np.random.default_rng(0)
    labels = [None, "lone", *random.choice(["a", "b"], 148)]
    once = pl.DataFrame({"x": random.normal(size=150), "z": random.normal(size=150), "y": labels})
    frame = pl.concat([once, once[2:]]).with_columns(site=pl.int_range(298) % 148 % 9, day=(pl.col("x") * 9).round())
    frame.write_csv("noise.csv")
    result = run(f"fit noise.csv --target y --features x,z --plain --k 1 --predictions out.csv {options}")
    assert result.status == 0, result.err
    out = pl.read_csv("out.csv")
    assert out.columns == [*frame.columns, "prediction", "probability_a", "probability_b", "probability_lone", "far"]
    assert out.select(frame.columns).equals(frame)
    assert 0.3 < (out["prediction"] == out["y"]).mean() < 0.65
    np.testing.assert_allclose(out.select(pl.sum_horizontal("^probability.*$")), 1)
    assert out["probability_lone"][1] == 0


def test_predictions_do_not_replace_the_input(run, shop):
    assert "would be overwritten" in run("fit shop.csv --target bought --predictions shop.csv").err


def test_a_table_of_text_alone_goes_through_every_command(run):
    text, classes = remarks(240)
    people = [f"Secret, Mr. {'Abc'[code] * 3} {chr(65 + row % 26)}{row}".title() for row, code in enumerate(classes)]
    pl.DataFrame({"who": people, "body": [f"<b>{cell}" for cell in text], "queue": classes}).write_csv("mail.csv")
    summary = run("fit mail.csv --target queue --model mail.nearkin --report mail.html --json").json
    assert [(column["type"], column["role"]) for column in summary["columns"][:2]] == [
        ("text", "set aside"),
        ("text", "feature"),
    ]
    assert summary["test"]["scores"][0]["value"] > 0.8
    with open("mail.nearkin", "rb") as model, open("mail.html") as page:
        assert b"Secret" not in model.read()
        assert "&lt;b&gt;" in (html := page.read()) and f"<b>{text[0][:2]}" not in html
    assert run("explain mail.nearkin mail.csv --row 3 --json").json["values"]["body"] == f"<b>{text[2]}"
    assert np.mean([row["prediction"] == row["queue"] for row in run("predict mail.nearkin mail.csv").rows]) > 0.9
    assert len(run("neighbors mail.csv --model mail.nearkin --k 1").rows) == 240
