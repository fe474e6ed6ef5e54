"""CuPy's arrays and streams. It needs a real GPU."""

import cupy
import numpy

COUNT = 1 << 24


def test_a_kernel_works_on_cupys_arrays_and_stream(device, program):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones(COUNT, cupy.float32)
        y = x * 3
        arguments = [y, x, numpy.int32(COUNT), numpy.float32(2)]
        device.queue(stream).launch(program.kernel("axpy"), groups=COUNT // 256, group_size=256, args=arguments)
        assert bool((y == 5).all())


def test_memory_becomes_an_array_by_either_protocol(device, queue):
    memory = device.allocate(4 * COUNT).view("int32")
    for value, convert in enumerate([cupy.from_dlpack, cupy.asarray]):
        queue.fill(memory, numpy.int32(value))
        array = convert(memory)
        assert array.data.ptr == memory.address
        assert bool((array == value).all())
