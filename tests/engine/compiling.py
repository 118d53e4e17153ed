"""Compiles kernels for real architectures with NVRTC, which needs no driver."""

import ctypes
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from cudtw._engine.source import cuda_source

NVRTC_12 = Path(sysconfig.get_path("platlib")) / "nvidia" / "cuda_nvrtc" / "lib" / "libnvrtc.so.12"
AS_IN_CUPY = b"-std=c++17", b"-ftz=true", b"--device-as-default-execution-space"


def compile_kernel(name, architecture, extra_source=""):
    """The cubin and the assembler's report."""
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram((cuda_source() + extra_source).encode(), b"cudtw.cu", 0, [], [])
    nvrtc.nvrtcAddNameExpression(program, name.encode())
    options = [*AS_IN_CUPY, f"-arch={architecture}".encode(), b"--ptxas-options=-v"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    return cubin, log.decode()


def compile_with_cuda_12(name, architecture):
    """The errors. The Python bindings load one version alone, and 13 knows nothing before Turing."""
    nvrtc, program, size = ctypes.CDLL(NVRTC_12), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda_source().encode(), b"cudtw.cu", 0, None, None)
    nvrtc.nvrtcAddNameExpression(program, name.encode())
    options = *AS_IN_CUPY, f"-arch={architecture}".encode()
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return f"{status}: {log.value.decode()}" if status else ""


def disassembler():
    """From the package nvidia-cuda-nvdisasm or the CUDA toolkit; None without either."""
    packaged = Path(sysconfig.get_path("platlib")) / "nvidia" / "cu13" / "bin"
    return shutil.which("nvdisasm", path=packaged) or shutil.which("nvdisasm")


def inner_loops(cubin, folder):
    """The instructions of each innermost loop that passes cells between lanes or reads a tile."""
    (folder / "kernel.cubin").write_bytes(cubin)
    listing = subprocess.run(
        [disassembler(), "-c", folder / "kernel.cubin"], capture_output=True, text=True, check=True
    )
    lines = listing.stdout.splitlines()
    labels = {line[:-1]: at for at, line in enumerate(lines) if line.endswith(":")}
    # The slow paths of diverged shuffles come last, and jump back without being loops.
    end = min((labels[label] for label in re.findall(r"BRA\.DIV.*`\((\S+)\)", listing.stdout)), default=len(lines))
    jumps = [
        (labels.get(found[1], at), at)
        for at, line in enumerate(lines[:end])
        if (found := re.search(r"BRA.*`\((\S+)\)", line))
    ]
    # A lane that is alone with its pair passes nothing on.
    marks = r"SHFL\.(UP|DOWN)|LDS\S*\.128" if "SHFL.UP" in listing.stdout else r"[FD]FMA|[FD]ADD"
    loops = [(top, end) for top, end in jumps if top < end and re.search(marks, "".join(lines[top:end]))]
    innermost = [(top, end) for top, end in loops if not any(top <= other and last < end for other, last in loops)]
    return ["\n".join(lines[top:end]) for top, end in innermost]
