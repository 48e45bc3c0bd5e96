import numpy as np
import polars as pl
import pytest

from nearkin.columns.entities import find_entity
from nearkin.columns.matching import typed_rows

RANDOM = np.random.default_rng(0)
PATIENT = RANDOM.permutation(np.repeat(np.arange(200), 5))
AGE, PULSE = RANDOM.integers(20, 80, 200)[PATIENT], RANDOM.normal(70, 9, 1000)
ILL, BY_VISIT = (RANDOM.random(200) < 0.5)[PATIENT], RANDOM.random(1000) < 0.5
WORDS = np.array(["".join(letters) for letters in RANDOM.choice(list("abcdefgh"), (200, 7))])


def entity(target, **columns):
    return find_entity(typed_rows(pl.DataFrame(columns | {"pulse": PULSE})).columns, pl.Series(target))


@pytest.mark.parametrize("name", ["id", "patient", "PatientID", "subject#", "Customer No.", "userid", "machine_id"])
@pytest.mark.parametrize(
    "cells", [PATIENT, 7919 * PATIENT + 10**6, np.char.add("P", PATIENT.astype(str)), WORDS[PATIENT]]
)
def test_a_name_is_evidence_enough(name, cells):
    assert entity(BY_VISIT, **{name: cells}) == name


def test_a_few_subjects_with_many_rows_each():
    assert entity(BY_VISIT, subject=PATIENT % 12) == "subject"


@pytest.mark.parametrize(
    ("target", "columns"),
    [
        (ILL, {"chart": PATIENT}),
        (ILL, {"chart": np.char.add("C-", PATIENT.astype(str))}),
        (ILL, {"chart": WORDS[PATIENT], "age": AGE}),
        (PATIENT < 100, {"chart": PATIENT, "age": AGE}),
        (RANDOM.normal(size=200)[PATIENT], {"chart": PATIENT, "age": AGE}),
    ],
)
def test_without_a_telling_name_the_target_must_be_a_trait_of_each(target, columns):
    assert entity(target, **columns) == "chart"


@pytest.mark.parametrize(
    ("target", "columns"),
    [
        (BY_VISIT, {"store_id": PATIENT % 20}),
        (BY_VISIT, {"id": np.arange(1000)}),
        (BY_VISIT, {"customers": PATIENT, "patient age": AGE}),
        (BY_VISIT, {"subject": WORDS[PATIENT % 10]}),
        (BY_VISIT, {"town": WORDS[PATIENT], "population": AGE}),
        (AGE > 50, {"age": AGE, "decade": AGE // 10, "born": 2024 - AGE}),
        (ILL, {"income": RANDOM.integers(20_000, 90_000, 200)[PATIENT]}),
        (ILL, {"product": WORDS[PATIENT]}),
        (np.arange(1000) < 3, {"code": PATIENT}),
    ],
)
def test_categories_and_measurements_are_no_entities(target, columns):
    assert entity(target, **columns) is None


def test_copies_of_whole_rows_are_no_entities():
    frame = pl.DataFrame({"customer": np.arange(200), "spent": PULSE[:200]})
    assert find_entity(typed_rows(pl.concat([frame] * 3)).columns, pl.Series(np.tile(ILL[:200], 3))) is None


def test_individuals_come_before_other_identifiers():
    assert entity(BY_VISIT, batch_id=np.arange(1000) // 3, patient=PATIENT) == "patient"
