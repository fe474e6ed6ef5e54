"""Where the benchmark finds OffloadKit and the references, and where it works."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/bench"

LIBRARY = ROOT / "target/release/liboffloadkit.so"
COMMAND = ROOT / "target/release/offloadkit"
STAND_IN = ROOT / "target/release/stand-in"

# What `scripts/peers install` puts on the system.
LLVM_22 = Path("/usr/lib/llvm-22")
LIBLLVM_22 = Path("/usr/lib/x86_64-linux-gnu/libLLVM.so.22.1")
BUNDLER_22 = LLVM_22 / "bin/clang-offload-bundler"

# What `scripts/peers` unpacks. Sid is Debian unstable, which has HIP 6.4, COMGR 7.0.2 and LLVM 23.
PEERS = Path(subprocess.check_output([ROOT / "scripts/peers", "dir"], text=True).strip())
SID = PEERS / "sid/usr/lib/x86_64-linux-gnu"
LLVM_23 = PEERS / "sid/usr/lib/llvm-23"
ROCM_7 = PEERS / "rocm7/usr/lib/x86_64-linux-gnu"
ROCBLAS = PEERS / "corpus/librocblas4/librocblas.so.4"
HIPBLASLT = PEERS / "corpus/libhipblaslt1"
BITSANDBYTES = PEERS / "corpus/bitsandbytes"
XGBOOST = PEERS / "corpus/xgboost-3.2.0-py3-none-manylinux_2_28_x86_64.whl"
CUOBJDUMP = PEERS / "nvcc/nvidia/cu13/bin/cuobjdump"
