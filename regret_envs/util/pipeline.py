"""numba's compiler with its repeated work left out, since a user waits for it after installing.

Left alone, numba optimises each function three times, and makes machine code of a helper that is only ever
inlined. It compiles a helper again for every constant that it is called with, and optimises the long wrapper
that unpacks a kernel's arguments. Here a kernel is optimised once, with its helpers inside it.

This overrides private methods, so `jit` imports it only with the releases of numba that it was tested on.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen, compiler, registry


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of one kernel."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Only turn variables into registers, which makes the code small enough to copy cheaply."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """The LLVM code of a helper, which waits for a kernel to take it in."""

    _final_module: Any

    def _optimize_final_module(self) -> None:
        """The kernel does that."""

    def _finalize_final_module(self) -> None:
        """Give the processor only the variables in which numba keeps its functions' environments."""
        whole = self._final_module
        variables = [str(variable) for variable in whole.global_variables if "NumbaEnv" in variable.name]
        self._final_module = llvm.parse_assembly("\n".join(variables))
        self._final_module.triple, self._final_module.data_layout = whole.triple, whole.data_layout
        super()._finalize_final_module()
        self._final_module = whole


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        library = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile without collecting garbage, which would walk all of torch's objects again and again."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile for the type of a constant argument. LLVM still folds its value in."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def njit(function: Callable[..., Any], **options: Any) -> Any:
    """What `numba.njit` gives for these options."""
    return _Dispatcher(function, {}, {"nopython": True, "boundscheck": None, **options}, _Compiler)
