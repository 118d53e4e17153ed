"""Compiles a function that only other compiled functions call, and stops at LLVM's IR.

Numba would optimise it and make machine code of it, and again with each caller up to the entry point.
That is half of a first call's time.
"""

import types
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_LATEST_TESTED = (0, 68)  # this overrides private methods, so a later Numba takes its own way


class _LibraryForLinking(JITCodeLibrary):
    codegen = types.SimpleNamespace(set_env=lambda *_: None)  # only code that calls Python needs an environment

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class LinkingCompiler(Compiler):
    def define_pipelines(self) -> Any:
        if numba.version_info.short <= _LATEST_TESTED:
            self.state.library = _LibraryForLinking(self.state.targetctx.codegen(), "linked")
        return super().define_pipelines()
