"""Arrays and streams on a GPU, with our own memory in the part of another library's.

The doubles run a stream's work only when something waits for it, so a missing order gives a wrong number.
"""

import ctypes
import os

import numpy
import offloadkit
import pytest


class ByDlpack:
    def __init__(self, memory):
        self.__dlpack__ = memory.__dlpack__
        self.__dlpack_device__ = memory.__dlpack_device__


class ByInterface:
    def __init__(self, memory, **changes):
        self.memory = memory
        self.__cuda_array_interface__ = {**memory.__cuda_array_interface__, **changes}


def number_in(array, queue):
    number = ctypes.c_int()
    queue.copy(number, array)
    queue.synchronize()
    return number.value


@pytest.fixture
def theirs(device):
    with device.queue() as created:
        yield created


@pytest.fixture
def memory(device, theirs):
    """It is about to become 5."""
    memory = device.allocate(4).view("int32")
    theirs.fill(memory, numpy.int32(0))
    theirs.synchronize()
    theirs.fill(memory, numpy.int32(5))
    return memory


def test_the_protocols_describe_the_memory(device, memory, theirs):
    assert memory.__dlpack_device__() == ({"cuda": 2, "amdgpu": 10}[device.backend], 0)
    expected = {"version": 3, "data": (memory.address, False), "typestr": "<i4", "shape": (1,), "strides": None}
    assert memory.__cuda_array_interface__ == {**expected, "stream": 1}
    theirs.synchronize()
    assert memory.__cuda_array_interface__ == {**expected, "stream": None}


@pytest.mark.parametrize("wrap", [ByDlpack, ByInterface])
def test_a_queue_waits_for_the_work_of_the_arrays_library(wrap, memory, queue):
    assert number_in(wrap(memory), queue) == 5


@pytest.mark.parametrize("wrap", [ByDlpack, ByInterface])
def test_the_hosts_queue_waits_for_it_too(wrap, memory):
    assert number_in(wrap(memory), offloadkit.devices()[-1].queue()) == 5


def test_the_interfaces_stream_then_waits_for_the_kernel(memory, program, queue, theirs):
    array = ByInterface(memory, stream=theirs.stream)
    queue.launch(program.kernel("store"), groups=1, group_size=1, args=[array, numpy.int16(6)])
    assert number_in(memory, theirs) == 6


def test_a_queue_can_be_made_of_a_stream_and_leaves_it_alive(device, memory, theirs):
    for stream in (theirs, theirs.stream):
        with device.queue(stream) as borrowing:
            assert borrowing.stream == theirs.stream
            assert number_in(memory, borrowing) == 5
    assert number_in(memory, theirs) == 5
    with device.queue(0) as default:
        assert number_in(ByDlpack(memory), default) == 5


def test_a_shared_stream_is_not_overtaken_by_its_other_user(device, memory, theirs):
    host = offloadkit.devices()[-1]
    with host.queue() as slow, device.queue(theirs) as other_user:
        slow.fill(host.allocate(64 << 20), b"\0")
        theirs.wait(slow.record())
        theirs.fill(memory, numpy.int32(7))
        assert number_in(memory, other_user) == 7


def test_an_array_in_the_wrong_place_is_refused(memory, program, queue, host_kernels):
    on_host = numpy.zeros(1, numpy.int32)
    with pytest.raises(ValueError, match=r"args\[0\] is memory of the host"):
        queue.launch(program.kernel("mirror"), groups=1, group_size=1, args=[on_host])
    with pytest.raises(ValueError, match="not in the memory of any GPU"):
        number_in(ByInterface(memory, data=(on_host.ctypes.data, False)), queue)
    with pytest.raises(ValueError, match="not contiguous"):
        number_in(ByInterface(memory, shape=(2,), typestr="<i2", strides=(4,)), queue)
    host = offloadkit.devices()[-1]
    for wrap in (ByDlpack, ByInterface):
        with pytest.raises(ValueError, match="memory of another device"):
            host.queue().launch(host.load(host_kernels).kernel("mirror"), groups=1, group_size=1, args=[wrap(memory)])


def test_a_forked_child_is_told_why_it_has_no_gpu():
    last_gpu = offloadkit.devices()[-2]
    child = os.fork()
    if child == 0:
        try:
            last_gpu.allocate(1)
        except offloadkit.Error as error:
            os._exit(0 if "'spawn'" in str(error) else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
