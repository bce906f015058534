"""What numba cannot be asked for in plain Python: vector registers, a barrier, and counting bits."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from regret_envs.util.jit import Array, inline

LANES = 8

_SPINS = 2000
_give_way = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.intc()
)


def _panel_product(
    typing: Any, matrix: Any, start: Any, work: Any, columns: Any, to: Any, panels: Any
) -> Any:
    """Multiply a constant number of panels, of LANES rows each, by `work[:columns]`, into `work[to:]`.

    The panels begin at the flat index `start` of `matrix`. LLVM splits the vectors where registers are
    narrower, and the order of the additions is the same on every processor.
    """
    if not isinstance(panels, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = context.make_array(matrix)(context, builder, arguments[0]).data
        scratch = context.make_array(work)(context, builder, arguments[2]).data
        first, count, target = arguments[1], arguments[3], arguments[4]
        vector, index = ir.VectorType(ir.DoubleType(), LANES), first.type

        def vector_at(data: Any, base: Any, lanes: Any) -> Any:
            place = builder.gep(data, [builder.add(base, builder.mul(lanes, index(LANES)))])
            return builder.bitcast(place, vector.as_pointer())

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(panels.literal_value)]
        with cgutils.for_range(builder, count) as loop:
            weight = builder.load(builder.gep(scratch, [loop.index]))
            single = builder.insert_element(vector(ir.Undefined), weight, ir.IntType(32)(0))
            weights = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))
            for panel, total in enumerate(sums):
                column = builder.add(loop.index, builder.mul(count, index(panel)))
                term = builder.fmul(weights, builder.load(vector_at(source, first, column), align=8))
                builder.store(builder.fadd(builder.load(total), term), total)
        for panel, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(scratch, target, index(panel)), align=8)

    return types.void(matrix, types.intp, work, types.intp, types.intp, panels), emit


def _atomic_add(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "acq_rel")

    return types.int64(counter), emit


def _atomic_load(typing: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(
            context.make_array(counter)(context, builder, arguments[0]).data, "acquire", 8
        )

    return types.int64(counter), emit


panel_product = intrinsic(prefer_literal=True)(_panel_product)
_arrive = intrinsic(_atomic_add)
_arrivals = intrinsic(_atomic_load)


def new_barrier() -> Array:
    return np.zeros(1, np.int64)


@inline
def wait_for_all(barrier: Array, threads: int) -> None:
    """Return once every thread has called this as often. A Python barrier takes longer than a level does."""
    if threads > 1:
        goal = (_arrive(barrier) // threads + 1) * threads
        spins = 0
        while _arrivals(barrier) < goal:
            spins += 1
            if spins > _SPINS:
                _give_way()


def _count_bits(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


def _bit_length(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


#: `int.bit_count` and `int.bit_length` in a kernel, for numbers that are not negative.
count_bits = intrinsic(_count_bits)
bit_length = intrinsic(_bit_length)
