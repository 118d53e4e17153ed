"""Compiles kernels for real architectures with NVRTC, which needs no driver."""

import re

from cudtw._cuda.source import joined_source


def compile_kernel(name, architecture, extra_source=""):
    """The cubin and the assembler's report."""
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram((joined_source() + extra_source).encode(), b"cudtw.cu", 0, [], [])
    nvrtc.nvrtcAddNameExpression(program, name.encode())
    options = [b"-std=c++17", b"-ftz=true", f"-arch={architecture}".encode(), b"--ptxas-options=-v"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    return cubin, log.decode()


def local_memory_bytes(report):
    """Spills, and arrays that could not stay in registers."""
    return int(re.search(r"(\d+) bytes stack frame", report)[1])
