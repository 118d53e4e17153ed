#!/bin/sh
# Prints the extra with the CuPy that suits this machine: cuda13, cuda12, or nothing without an NVIDIA driver.
driver=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Z ]*Version: *\([0-9][0-9]*\).*/\1/p' | head -n 1)
[ -n "$driver" ] || exit 0
oldest_gpu=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr -cd '0-9\n' | sort -n | head -n 1)

# CUDA 13 compiles for compute capability 7.5 and up.
if [ "$driver" -ge 13 ] && [ "${oldest_gpu:-0}" -ge 75 ]; then
    echo cuda13
elif [ "$driver" -ge 12 ]; then
    echo cuda12
else
    echo "The NVIDIA driver supports only CUDA $driver, and cudtw needs 12: the CPU will be used." >&2
fi
