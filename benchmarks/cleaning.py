"""How well and how fast the command cleans tables: ``python -m benchmarks.cleaning [fill] [labels] [slips] [speed]``.

All parts but ``speed`` need the real tables that NEARKIN_DATA names.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.impute import KNNImputer

from benchmarks.cli import measure
from benchmarks.harness import data_folder, print_header, print_row
from nearkin.cli import main as nearkin
from nearkin.columns import ColumnReader, ReadOptions
from nearkin.tables import read_table

HIDDEN_SHARE, CHANGED_SHARE = 0.1, 0.03
SLIPS = {"× 100": lambda value: value * 100, "÷ 100": lambda value: value / 100, "× 10": lambda value: value * 10}


def run(folder: Path, command: str, cells: pl.DataFrame, *options: str) -> pl.DataFrame:
    """The output of a command on these cells, as text."""
    cells.write_csv(folder / "in.csv")
    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
        nearkin([command, str(folder / "in.csv"), "-o", str(folder / "out.parquet"), *options])
    result = pl.read_parquet(folder / "out.parquet")
    (folder / "out.parquet").unlink()
    return result


def read(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A table's cells as text, and its columns of plain numbers that vary."""
    table = read_table(path, ReadOptions(), [], [])
    columns = map(ColumnReader(table).read, table.cells.columns)
    numbers = [one.values for one in columns if one.type.kind == "number" and not one.type.notation]
    return table.cells, pl.DataFrame([values for values in numbers if values.std()])


def compare_fill(folder: Path, path: Path) -> None:
    """Errors are in standard deviations, over the hidden numbers of the columns that ``fill`` does not set aside."""
    cells, numbers = read(path)
    is_hidden = pl.DataFrame(np.random.default_rng(0).random(cells.shape) < HIDDEN_SHARE, cells.columns)
    filled = run(folder, "fill", pl.DataFrame([column.set(is_hidden[column.name], None) for column in cells]))
    ours = filled.select(pl.col(numbers.columns).str.strip_chars().cast(pl.Float64, strict=False))
    names = [values.name for values in ours if not values.has_nulls()]
    truth, hidden = numbers[names].to_numpy(), is_hidden[names].to_numpy()
    shown = np.where(hidden, np.nan, truth)
    means, spreads = np.nanmean(shown, axis=0), np.nanstd(shown, axis=0)
    theirs = KNNImputer().fit_transform((shown - means) / spreads) * spreads + means
    errors = [
        ((guess - truth) / spreads)[hidden & ~np.isnan(truth)] for guess in (ours[names].to_numpy(), theirs, means)
    ]
    print_row(path.name, *(np.sqrt(np.mean(one**2)) for one in errors), *(np.abs(one).mean() for one in errors))


def changed_labels(cells: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    """The table with some labels of its last column changed to others at random, and their rows."""
    random, target = np.random.default_rng(seed), cells[:, -1]
    classes, codes = np.unique(target.to_numpy(), return_inverse=True)
    changed = random.choice(len(codes), round(CHANGED_SHARE * len(codes)), replace=False)
    codes[changed] = (codes[changed] + random.integers(1, len(classes), len(changed))) % len(classes)
    return cells.with_columns(pl.Series(target.name, classes[codes], pl.String)), changed


def find_labels(folder: Path, path: Path, seed: int) -> None:
    cells, changed = changed_labels(read(path)[0], seed)
    found = run(folder, "check", cells, "--target", cells.columns[-1])
    hits = np.isin(found["row"].head(len(changed)) - 1, changed).sum()
    print_row(path.name, seed, len(changed), len(found), f"{hits / len(changed):.1%}")


def find_slips(folder: Path, path: Path) -> None:
    """Spoil one measurement in each of a few rows, and count those that are listed under that column."""
    (cells, numbers), random = read(path), np.random.default_rng(0)
    names = [values.name for values in numbers if values.n_unique() > 30 and not values.is_sorted()]
    rows = random.permutation(len(cells))[: len(SLIPS) * max(3, len(cells) // 300)].reshape(len(SLIPS), -1).tolist()
    spoilt, planted = cells, []
    for slip, some in zip(SLIPS.values(), rows, strict=True):
        places = [(row, name) for row in some if numbers[row, name := str(random.choice(names))]]
        for row, name in places:
            spoilt = spoilt.with_columns(spoilt[name].clone().scatter(row, f"{slip(numbers[row, name]):.6g}"))
        planted.append(set(places))
    found = set(run(folder, "check", spoilt).select(pl.col("row") - 1, "column").rows())
    shares = [f"{len(places & found)} of {len(places)}" for places in planted]
    print_row(path.name, f"{len(cells):,}", len(run(folder, "check", cells)), *shares)


def write_orders(path: Path, rows: int) -> None:
    """20 related columns of numbers, amounts, dates and labels, each with a tenth of its cells empty."""
    mixture = np.random.default_rng(0).normal(size=(8, 20)) / 8**0.5
    with open(path, "wb") as file:
        for start in range(0, rows, 50_000):  # in pieces, since a child's peak memory counts its parent's
            random, count = np.random.default_rng([1, start]), min(50_000, rows - start)
            X = random.normal(size=(count, 8)) @ mixture + random.normal(0, 0.4, (count, 20))
            columns = {f"x{j}": X[:, j].round(4) for j in range(9)}
            columns |= {f"count{j}": np.exp(2 + X[:, j]).astype(int) for j in range(9, 12)}
            columns["price"] = [f"${price:,.2f}" for price in np.exp(6 + X[:, 12])]
            columns["day"] = np.datetime64("2020-01-01") + (300 * X[:, 13]).astype("timedelta64[D]")
            for j, levels in zip(range(14, 20), (3, 5, 12, 40, 500, 4), strict=True):
                codes = (levels * (np.tanh(X[:, j]) + 1) / 2).astype(int).clip(max=levels - 1)
                columns["y" if j == 19 else f"kind{j}"] = np.char.add("type ", codes.astype(str))
            gappy = [
                values.set(pl.Series(random.random(count) < HIDDEN_SHARE), None) for values in pl.DataFrame(columns)
            ]
            pl.DataFrame(gappy).write_csv(file, include_header=not start)


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, real = Path(name), data_folder()
        if "speed" in parts:
            write_orders(data := folder / "orders.csv", 200_000)
            print_header("200,000 × 20", "Seconds", "Peak GiB")
            measure("`fill`", "fill", data, "-o", folder / "out.csv")
            measure("`check`", "check", data, "-o", folder / "out.csv")
            measure("`check --target`", "check", data, "--target", "y", "-o", folder / "out.csv")
        if real and "fill" in parts:
            methods = ("`fill`", "`KNNImputer`", "mean")
            print_header("Table", *(f"{error}, {method}" for error in ("RMSE", "MAE") for method in methods))
            for table in ("penguins.csv", "ames.csv", "adult.csv.gz"):
                compare_fill(folder, real / "tables" / table)
        if real and "labels" in parts:
            print_header("Table", "Seed", "Labels changed", "Rows listed", "Changed among that many top findings")
            for table in ("satimage.csv", "letter.csv"):
                for seed in range(2):
                    find_labels(folder, real / "tables" / table, seed)
        if real and "slips" in parts:
            print_header("Table", "Rows", "Listed as published", *(f"Found, {slip}" for slip in SLIPS))
            for table in ("auto_mpg.csv", "abalone.csv", "wine_white.csv", "california.csv"):
                find_slips(folder, real / "tables" / table)


if __name__ == "__main__":
    main(sys.argv[1:] or ["speed", "fill", "labels", "slips"])
