"""The commands that make a model: fit and demo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

from nearkin.cli import options as shared
from nearkin.cli.results import write_result

if TYPE_CHECKING:
    from nearkin.analysis.request import Request
    from nearkin.columns import ReadOptions, Table

Plain = Annotated[bool, Option("--plain", help="The textbook method: standard scaling, Euclidean, uniform votes.")]
K = Annotated[int | None, Option("--k", min=1, metavar="K", help="The number of neighbours. Default: the best one.")]
ModelFile = Annotated[Path | None, Option("--model", metavar="FILE", help="Save the model, refitted on all rows.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a report with pictures and examples.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Fixes the split and every other random choice.")]


@shared.reads_tables
def fit(
    reading: "ReadOptions",
    data: shared.Data,
    target: Annotated[str, Option(metavar="COL", help="The column to predict, by name or by number from 1.")],
    model: ModelFile = None,
    report: Report = None,
    predictions: shared.Predictions = None,
    raw: shared.Raw = False,
    json: shared.Json = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="Default: classes, for text or a few whole numbers."),
    ] = None,
    plain: Plain = False,
    k: K = None,
    metric: shared.MetricOption = None,
    p: shared.Power = None,
    weights: Annotated[
        Literal["uniform", "distance", "triangular", "epanechnikov", "gaussian"] | None,
        Option(metavar="NAME", help="The votes: uniform, distance, triangular, epanechnikov or gaussian."),
    ] = None,
    feature_weight: shared.FeatureWeight = None,
    scoring: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to aim for: accuracy, balanced_accuracy, f1, f1_macro, roc_auc, log_loss; r2, mae.",
        ),
    ] = None,
    test: shared.TestFile = None,
    test_size: Annotated[
        float | None, Option(metavar="SHARE", help="The share of rows to test on. Default: 0.25.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows of one group on one side of each split.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Test on the latest rows by this column.")] = None,
    seed: Seed = 0,
    algorithm: shared.Algorithm = "auto",
    device: shared.Device = "cpu",
) -> None:
    """Fit a model, and score it on rows that it has not seen.

    \b
    Example:
      nearkin fit customers.csv --target Churned --model churn.nearkin --report churn.html
      nearkin fit ads.csv --target Purchased --features Age,Salary --plain --k 5
    """
    if test_size is not None and not 0 < test_size < 1:
        raise BadParameter(f"{test_size:g} is not a share between 0 and 1, such as 0.25.", param_hint="--test-size")
    if test is not None and (test_size is not None or time is not None):
        raise BadParameter("it gives the test rows, so --test-size and --time have no use.", param_hint="--test")
    by_column = shared.feature_weights(feature_weight)
    shared.check_paths([data, test], [model, report, predictions])

    from nearkin.analysis.request import Request
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    request = Request(
        target=target,
        features=features or (),
        ignore=ignore or (),
        id=id,
        group=group,
        time=time,
        task=task,
        plain=plain,
        k=k,
        metric=metric,
        p=p,
        weights=weights,
        algorithm=algorithm,
        feature_weights=by_column,
        scoring=scoring,
        test_size=test_size,
        seed=seed,
        device=device,
    )
    with status() as step:
        step(f"Reading {data.name}")
        table = read(data, reading, request.named_columns())
    test_file = None if test is None else partial(read, test, reading)
    _fit(table, request, test_file, model, report, json, predictions, raw)


def demo(
    report: Report = Path("nearkin-demo.html"),
    model: ModelFile = None,
    json: shared.Json = False,
    plain: Plain = False,
    k: K = None,
    seed: Seed = 0,
) -> None:
    """Run the whole job on scikit-learn's breast cancer table.

    \b
    Example:
      nearkin demo --report demo.html
    """
    shared.check_paths([], [model, report])

    import polars as pl
    from sklearn.datasets import load_breast_cancer

    from nearkin.analysis.request import Request
    from nearkin.columns import Table

    tumours = load_breast_cancer()
    cells = pl.DataFrame(tumours.data, tumours.feature_names.tolist(), orient="row")
    cells = cells.with_columns(diagnosis=tumours.target_names[tumours.target])
    lines = pl.int_range(1, cells.height + 1, eager=True)
    credit = "Wisconsin diagnostic data by Wolberg, Street and Mangasarian, as shipped with scikit-learn"
    table = Table("breast cancer", cells, lines, credit, line_word="row")
    _fit(table, Request(target="diagnosis", plain=plain, k=k, seed=seed), None, model, report, json)


def _fit(
    table: "Table",
    request: "Request",
    test_file: "Callable[..., Table] | None",
    model: Path | None,
    report: Path | None,
    json: bool,
    predictions: Path | None = None,
    raw: bool = False,
) -> None:
    from nearkin.analysis import fitting
    from nearkin.atomic import replacing
    from nearkin.cli.printing import print_json, print_summary
    from nearkin.cli.terminal import status

    written = []
    with status() as step:
        result = fitting.fit(
            table,
            request,
            test_file,
            keep_model=model is not None,
            keep_evidence=report is not None,
            keep_predictions=predictions is not None,
            progress=step,
        )
        if model is not None and result.model is not None:
            result.model.save(model)
            written.append(
                f"Saved the model to {model}. It holds the training rows, so share it as you would the data."
            )
        if report is not None and result.evidence is not None:
            step("Drawing the report")
            from nearkin.report import render

            page = render(result.summary, result.evidence)
            with replacing(report) as file:
                file.write(page.encode(errors="replace"))
            written.append(f"Wrote the report to {report}.")
    if result.predictions is not None:
        write_result(result.predictions, [], predictions, raw)
    summary = replace(result.summary, notes=result.summary.notes + written)
    if json:
        print_json(summary)
    else:
        print_summary(summary, told=table.notes)
