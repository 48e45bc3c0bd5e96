import itertools

import polars as pl
import pytest

from nearkin.columns.matching import typed_rows
from nearkin.columns.prose import read_text, with_prose
from nearkin.columns.usage import choose_features


def cells(pattern, *choices):
    return [pattern.format(*parts) for parts in itertools.product(*(choice.split() for choice in choices))]


GIVEN, FAMILY = "Ann Bo Cyril Dora Émile", "Lee O'Neil Smith-Ng Zola"
THINGS = "red blue tall soft old", "lamp chair desk sofa"


def kind(name, values, keep=()):
    rows = choose_features(typed_rows(pl.DataFrame({name: values, "n": [1.5] + [2.5] * (len(values) - 1)})), keep, {})
    return with_prose(rows, keep).columns[name].type.kind


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", cells("{1}, Mr. {0} J.", GIVEN, FAMILY)),
        ("x", cells("{} van der {}", GIVEN, FAMILY)),
        ("x", cells("{} M {}", GIVEN.upper(), FAMILY.upper())),
        ("x", cells("{} {} Петровна", "Анна Вера Ира Оля Юля", "Белова Котова Орлова Юдина")),
        ("x", cells("{} بن {}", "أحمد علي عمر سعد خالد", "حسن يوسف سالم فهد")),
        ("x", cells("{}{}", "王 李 张 刘 陈", "小明 秀英 建国 桂兰")),
        ("x", cells("12 {} {} Street, Apt 4, Leeds LS1 4AB", GIVEN, FAMILY)),
        ("x", cells("write to {}.{}@example.org please", GIVEN, FAMILY)),
        ("notes", cells("{0} {1} <{0}{1}@example.org>", GIVEN, FAMILY)),
        ("full_name", cells("{} maria {}", GIVEN.lower(), FAMILY.lower())),
        ("Billing address", cells("12 {} {} road, upper flat, leeds", *THINGS)),
        ("title", cells("{}-{}", *THINGS)),
        ("remarks", cells("a very {} {}", *THINGS) * 5),
    ],
)
def test_names_addresses_codes_and_repeated_labels_are_no_prose(name, values):
    assert kind(name, values) == "category"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", cells("a very {} {}", *THINGS)),
        ("x", cells("HIT A {} {} ON THE WAY DOWN", *(words.upper() for words in THINGS))),
        ("Product name", cells("{} {}", *(words.title() for words in THINGS))),
        ("name", cells("Cozy {} {} in the heart of town", *THINGS)),
        ("customer comment", cells("Thanks for the {} {}", *THINGS)),
        ("x", cells("这个{}的{}非常好用", "红 蓝 高 软 旧", "灯 椅子 桌子 沙发")),
        ("x", cells("a very {} {}", *THINGS) + ["nothing to report"] * 60),
    ],
)
def test_titles_and_remarks_are_prose(name, values):
    assert kind(name, values) == "text"


def test_names_are_read_as_text_on_request():
    assert kind("Name", cells("{1}, Mr. {0} J.", GIVEN, FAMILY), keep=["Name"]) == "text"


def test_contact_details_are_taken_out():
    typed = pl.Series(["ask  a.b+c@mail.example.org or (020) 7946-0958\nby 5 May 2024", "N/A", " "])
    assert read_text(typed).to_list() == ["ask [e-mail] or [number] by 5 May 2024", None, None]
