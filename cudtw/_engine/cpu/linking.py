"""Numba's compiler without the work that a sweep does not need, which is over half of a first call's time.

A function that only other compiled functions call stops at LLVM's IR. Numba would optimise it and make machine code of
it, and again with each caller up to the entry point.
"""

import gc
import types
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_LATEST_TESTED = (0, 68)  # this overrides private methods, so a later Numba takes its own way
# For closures, `with` blocks, expressions of arrays and overloads that Numba itself inlines.
_UNUSED_PASSES = frozenset({"InlineClosureLikes", "WithLifting", "NopythonRewrites", "InlineOverloads"})


class _EntryLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """They are optimised together, once they are linked."""
        module.data_layout = self._codegen._data_layout


class _LibraryForLinking(_EntryLibrary):
    codegen = types.SimpleNamespace(set_env=lambda *_: None)  # only code that calls Python needs an environment

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class EntryCompiler(Compiler):
    library: type = _EntryLibrary

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        if numba.version_info.short <= _LATEST_TESTED:
            self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
            self.state.library.enable_object_caching()
            pipeline.passes[:] = [each for each in pipeline.passes if each[0].__name__ not in _UNUSED_PASSES]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Most of the many objects that it makes last until it ends, so collecting would be in vain."""
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


class LinkingCompiler(EntryCompiler):
    library = _LibraryForLinking
