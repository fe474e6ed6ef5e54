"""What launches.cpp measures, from Python: launches.py host|cuda|amdgpu IMAGE. CuPy is timed too, if it is there."""

import ctypes
import importlib
import importlib.util
import sys
import time
from collections.abc import Callable

import offloadkit

ROUNDS = 200
LAUNCHES_PER_ROUND = 500
CUPY_SOURCE = 'extern "C" __global__ void axpy(float *y, float *x, int count, float a) { if (count) *y += a * *x; }'


def report(name: str, launch_many: Callable[[int], None]) -> None:
    """Prints the time for each launch."""
    launch_many(1)
    start = time.perf_counter()
    for _ in range(ROUNDS):
        launch_many(LAUNCHES_PER_ROUND)
    print(name, (time.perf_counter() - start) / ROUNDS / LAUNCHES_PER_ROUND)


def time_ours(name: str, device: offloadkit.Device, image: str, array: object) -> None:
    """`array` is both of the kernel's pointers."""
    kernel = device.load(image).kernel("axpy")
    queue = device.queue()
    arguments = [array, array, ctypes.c_int(0), ctypes.c_float(1)]

    def launch_many(count: int) -> None:
        for _ in range(count):
            queue.launch(kernel, groups=1, group_size=1, args=arguments)
        queue.synchronize()

    report(name, launch_many)


def time_cupy() -> None:
    """The same kernel through `RawKernel`."""
    cupy = importlib.import_module("cupy")
    kernel = cupy.RawKernel(CUPY_SOURCE, "axpy")
    array = cupy.zeros(1, cupy.float32)
    arguments = (array, array, cupy.int32(0), cupy.float32(1))

    def launch_many(count: int) -> None:
        for _ in range(count):
            kernel((1,), (1,), arguments)
        cupy.cuda.get_current_stream().synchronize()

    report("cupy", launch_many)


def main() -> None:
    """Prints "name seconds" lines."""
    backend, image = sys.argv[1:]
    device = next(device for device in offloadkit.devices() if device.backend == backend)
    time_ours("seconds", device, image, device.allocate(4))
    if backend == "host":
        time_ours("with_arrays", device, image, (ctypes.c_float * 1)())
    elif importlib.util.find_spec("cupy"):
        time_cupy()


if __name__ == "__main__":
    main()
