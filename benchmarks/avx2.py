"""Import this first. On a processor with AVX-512 it holds every library to AVX2, which most users have."""

import os
from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
IS_HELD = "avx512" in CPU_INFO

if IS_HELD:
    os.environ.update(
        NUMBA_CPU_NAME="haswell",
        NUMBA_CPU_FEATURES="",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
        OPENBLAS_CORETYPE="Haswell",
        OPENCV_CPU_DISABLE="AVX512-SKX,AVX512-CLX",
        OPENCV_IPP="avx2",
        FAISS_SIMD_LEVEL="AVX2",
        ATEN_CPU_CAPABILITY="avx2",  # these three are PyTorch's
        ONEDNN_MAX_CPU_ISA="AVX2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
    )
