"""The one way that kernels are compiled.

Kernels are serial and release the GIL, since numba's parallel layers clash with fork and torch. They use
no fast-math, so results do not depend on the processor, and they check no bounds: callers validate.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy.typing as npt

from regret_envs.util.kernel_cache import KernelCache, note_source

Array: TypeAlias = npt.NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, and keep the result on disk if any cache folder is writable.

    It cannot make an array. In return it counts no references, which shortens compiling.
    """
    return _cached(function, _nrt=False)


def allocating_kernel(function: F) -> F:
    """A kernel that can make arrays."""
    return _cached(function, _nrt=True)


def inline(function: F) -> F:
    """A helper that only kernels can call. It can make arrays if its caller can."""
    return _helper(function, "never")


def embedded(function: F) -> F:
    """`inline`, for a helper that is large or calls large ones, and that a kernel calls in one place.

    numba compiles any other helper on its own, with all that it calls, and then again inside its caller. This
    kind is compiled only there, which shortens the wait after installing.
    """
    return _helper(function, "always")


def specialised(function: F, *arguments: Any) -> F:
    """A kernel's code for arguments of these types, which spares each call the search for it.

    Nothing checks the types again, so every call must pass the same ones.
    """
    if numba.config.DISABLE_JIT:
        return function
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def _helper(function: F, inlined_by_numba: str) -> F:
    with contextlib.suppress(OSError):
        note_source(function.__code__.co_filename)
    options = {"inline": inlined_by_numba, "forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options, **_OPTIONS)(function))


def _cached(function: F, **options: bool) -> F:
    compiled = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    # These errors mean that there is no source file, or no folder to write to.
    with contextlib.suppress(OSError, RuntimeError):
        note_source(function.__code__.co_filename)
        compiled._cache = KernelCache(function)
    return cast(F, compiled)
