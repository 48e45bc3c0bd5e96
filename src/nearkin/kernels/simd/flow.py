"""The variables, loops and branches of the compiled code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from nearkin.kernels.simd.values import Value, apply, as_index, call, now, trailing_zeros


class Variable:
    """A value that changes inside ``loop`` or ``when``."""

    def __init__(self, value: Value) -> None:
        self._slot = cgutils.alloca_once(now.builder, value.ir.type)
        self.value = value

    @property
    def value(self) -> Value:
        return Value(now.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        now.builder.store(value.ir, self._slot)


def loop(start: Any, stop: Any, step: Any = 1, *, at_least_once: bool = False) -> Iterator[Value]:
    """A loop of the compiled code. The body of the Python ``for`` runs once."""
    index = Variable(as_index(start))
    for _ in loop_while(lambda: index.value < as_index(stop), at_least_once=at_least_once):
        yield (current := index.value)
        index.value = Value(now.builder.add(current.ir, as_index(step).ir, flags=["nsw"]))


def loop_while(condition: Callable[[], Value], *, at_least_once: bool = False) -> Iterator[None]:
    """A ``while`` loop of the compiled code."""
    test, body, end = (now.builder.append_basic_block(name) for name in ("while.test", "while.body", "while.end"))
    now.builder.branch(body if at_least_once else test)
    now.builder.position_at_end(test)
    _keep_rolled(now.builder.cbranch(condition().ir, body, end))
    now.builder.position_at_end(body)
    yield
    _keep_rolled(now.builder.branch(test))
    now.builder.position_at_end(end)


def _keep_rolled(branch: Any) -> None:
    """Our loops are unrolled by hand. LLVM's unrolling would only spill registers and slow the compilation."""
    module = now.builder.module
    option = module.add_metadata(["llvm.loop.unroll.disable"])
    identity = ir.values.MDValue(module, (), name=str(len(module.metadata)))
    identity.operands = (identity, option)
    branch.set_metadata("llvm.loop", identity)


@contextmanager
def when(condition: Value, *, rarely: bool = True, is_costly: bool = False) -> Iterator[None]:
    """A branch of the compiled code.

    LLVM takes ``pow`` and ``sqrt`` for cheap, and runs a short branch whatever its condition unless it ``is_costly``.
    """
    with now.builder.if_then(condition.ir, likely=False if rarely else None):
        if is_costly:
            call("llvm.sideeffect", ir.VoidType(), [])
        yield


def set_bits(mask: Value) -> Iterator[Value]:
    """A loop over the positions of a mask's set bits."""
    left = Variable(mask)
    for _ in loop(0, apply("ctpop", mask)):
        yield trailing_zeros(left.value)
        left.value &= left.value - 1
