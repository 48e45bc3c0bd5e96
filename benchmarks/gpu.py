"""GPU search beside chunked PyTorch, with the answers checked in float64: python -m benchmarks.gpu"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks.harness import best_time, print_header, print_row
from nearkin import Index

CHUNK = 1024
CHECKED = 50


class Case(NamedTuple):
    name: str
    n_rows: int
    width: int
    metric: str = "euclidean"
    spread: float | None = None  # of clusters, where their centres have spread 1
    n_queries: int = 10_000
    k: int = 10
    from_numpy: bool = False
    binary: bool = False


CASES = [
    Case("1M × 128", 1_000_000, 128),
    Case("60k × 784", 60_000, 784),
    Case("200k × 1,536", 200_000, 1536),
    Case("1M × 128, from NumPy", 1_000_000, 128, from_numpy=True),
    Case("1M × 128, clusters of spread 0.5", 1_000_000, 128, spread=0.5),
    Case("1M × 128, clusters of spread 0.02", 1_000_000, 128, spread=0.02),
    Case("1M × 128, clusters of spread 0.001", 1_000_000, 128, spread=0.001),
    Case("200k × 64, Manhattan", 200_000, 64, "manhattan"),
    Case("1M × 384, cosine", 1_000_000, 384, "cosine"),
    Case("1M × 3", 1_000_000, 3),
    Case("1M × 8, binary (thousands of ties)", 1_000_000, 8, binary=True),
    Case("1M × 128, k=100", 1_000_000, 128, k=100),
    Case("1M × 128, k=1,000", 1_000_000, 128, k=1000),
    Case("1M × 128, 100 queries", 1_000_000, 128, n_queries=100),
    Case("1M × 128, one query", 1_000_000, 128, n_queries=1),
    Case("10k × 32", 10_000, 32),
]


def make(case: Case) -> tuple[Tensor, Tensor]:
    """Gaussian or binary rows, or 100 clusters that are each a noisy 8-dimensional sheet, sorted by cluster."""
    torch.manual_seed(0)
    count = case.n_rows + case.n_queries
    values = torch.randn(count, case.width, device="cuda")
    if case.binary:
        values = (values > 0).float()
    elif case.spread is not None:
        sheets = torch.randn(100, count // 100, 8, device="cuda") @ torch.randn(100, 8, case.width, device="cuda")
        clusters = torch.randn(100, 1, case.width, device="cuda") + 3 + sheets * (case.spread / 8**0.5)
        values = clusters.view(count, -1) + values * (0.02 * case.spread)
    rows, queries = torch.randperm(count, device="cuda").split([case.n_rows, case.n_queries])
    return values[rows.sort().values], values[queries]


def pytorch_search(X: Tensor, metric: str) -> Callable[[Tensor, int], Tensor]:
    """The usual code: a chunk of scores, then topk."""
    if metric == "cosine":
        X = torch.nn.functional.normalize(X)
    squares = (X * X).sum(1)

    def scores(Q: Tensor) -> Tensor:
        return torch.cdist(Q, X, p=1) if metric == "manhattan" else torch.addmm(squares, Q, X.T, alpha=-2)

    return lambda Q, k: torch.cat([scores(chunk).topk(k, largest=False).indices for chunk in Q.split(CHUNK)])


def true_neighbours(X: Tensor, Q: Tensor, case: Case) -> Tensor:
    X, Q = X.double(), Q.double()
    if case.metric == "cosine":
        X, Q = torch.nn.functional.normalize(X), torch.nn.functional.normalize(Q)
    power = 1 if case.metric == "manhattan" else 2
    return torch.stack([(X - query).norm(power, dim=1).argsort(stable=True)[: case.k] for query in Q])


def milliseconds(call: Callable[[], Any]) -> tuple[float, Any]:
    def finished() -> Any:
        result = call()
        torch.cuda.synchronize()
        return result

    finished()  # compiles
    seconds, result = best_time(finished, repeats=10, budget=0.5)
    return seconds * 1e3, result


def run(case: Case) -> None:
    X, Q = make(case)
    truth = true_neighbours(X, Q[:CHECKED], case)
    rows, queries = (X.cpu().numpy(), Q.cpu().numpy()) if case.from_numpy else (X, Q)

    def wrong(indices: Any) -> int:
        return int((torch.as_tensor(indices[:CHECKED]).cuda() != truth).any(1).sum())

    def peer(dtype: torch.dtype) -> tuple[float, Tensor]:
        if case.from_numpy:
            send = lambda values: torch.from_numpy(values).cuda().to(dtype)  # noqa: E731
            return milliseconds(lambda: pytorch_search(send(rows), case.metric)(send(queries), case.k).cpu())
        search, narrowed = pytorch_search(X.to(dtype), case.metric), Q.to(dtype)
        return milliseconds(lambda: search(narrowed, case.k))

    index = Index(rows, case.metric, device="cuda")
    whole, (_, indices) = milliseconds(lambda: Index(rows, case.metric, device="cuda").query(queries, case.k))
    ours = whole if case.from_numpy else milliseconds(lambda: index.query(queries, case.k))[0]
    single, single_indices = peer(torch.float32)
    half, half_indices = (None, None) if case.metric == "manhattan" else peer(torch.float16)
    print_row(
        *(case.name, ours, whole, single, f"{single / ours:.1f}×"),
        *(("", "") if half is None else (half, f"{half / ours:.1f}×")),
        " / ".join(str(wrong(found)) for found in (indices, single_indices, half_indices) if found is not None),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the cases whose names contain this")
    only = parser.parse_args().only
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; times in ms\n")
    print_header("Case", "nearkin", "with build", "float32", "ratio", "float16", "ratio", f"wrong of {CHECKED}")
    for case in CASES:
        if only in case.name:
            run(case)


if __name__ == "__main__":
    main()
