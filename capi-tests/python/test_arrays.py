"""Arrays to and from NumPy on the host. Those for a GPU, and for other libraries, are in the files beside this."""

import gc
import subprocess
import sys
import weakref

import numpy
import offloadkit
import pytest

HOST = offloadkit.devices()[-1]
LARGE = 32 << 20


class OnlyDlpack:
    """An array with no buffer protocol."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class OldDlpack(OnlyDlpack):
    """One from before DLPack 1."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


@pytest.fixture
def queue():
    with HOST.queue() as created:
        yield created


@pytest.fixture(params=[numpy.asarray, OnlyDlpack, OldDlpack])
def wrap(request):
    return request.param


def test_memory_is_bytes_unless_it_is_viewed(queue):
    memory = HOST.allocate(24)
    queue.fill(memory, numpy.float32(1.5))
    plain = numpy.from_dlpack(memory)
    assert (plain.dtype, plain.shape, plain.ctypes.data) == (numpy.uint8, (24,), memory.address)
    for dtype in ("float32", numpy.float32, numpy.dtype("<f4")):
        assert numpy.from_dlpack(memory.view(dtype, (2, 3))).tolist() == [[1.5] * 3] * 2
    assert numpy.from_dlpack(OldDlpack(memory[4:12].view("float32"))).tolist() == [1.5, 1.5]
    assert not hasattr(memory, "__cuda_array_interface__")


def test_a_bad_view_is_refused():
    memory = HOST.allocate(10)
    with pytest.raises(ValueError, match="does not have 10 bytes"):
        memory.view("int32")
    with pytest.raises(ValueError, match="not aligned"):
        memory[1:5].view("int32")
    with pytest.raises(TypeError, match="must be one of"):
        memory.view(float)
    with pytest.raises(BufferError):
        memory.__dlpack__(copy=True)


def test_an_export_waits_for_queued_work(queue):
    memory = HOST.allocate(LARGE)
    queue.fill(memory, b"\7")
    assert numpy.from_dlpack(memory)[-1] == 7


@pytest.mark.parametrize("export", [numpy.from_dlpack, offloadkit.Memory.__dlpack__])
def test_an_export_keeps_closed_memory_until_it_goes(export):
    memory = HOST.allocate(LARGE)
    allocation = weakref.ref(memory._slot.get())
    exported = export(memory)
    memory.close()
    gc.collect()
    assert allocation() is not None
    del exported
    assert allocation() is None


def test_an_export_may_end_during_an_exception_or_after_the_interpreter():
    with pytest.raises(IndexError):
        numpy.from_dlpack(HOST.allocate(1))[1]
    script = "import numpy, offloadkit; numpy.kept = numpy.from_dlpack(offloadkit.devices()[-1].allocate(8))"
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (finished.returncode, finished.stderr) == (0, b"")


def test_a_constant_is_exported_read_only(tmp_path):
    library = tmp_path / "constant.so"
    subprocess.run(["cc", "-xc", "-shared", "-", "-o", library], input=b"const char five = 5;", check=True)
    array = numpy.from_dlpack(HOST.load(library).variable("five"))
    assert (array[0], array.flags.writeable) == (5, False)


def test_a_kernel_works_on_arrays_in_place(wrap, host_kernels, queue):
    x = numpy.arange(8, dtype=numpy.float32)
    y = numpy.ones((2, 4), numpy.float32)
    arguments = [wrap(y), wrap(x), numpy.int32(8), numpy.float32(2)]
    queue.launch(HOST.load(host_kernels).kernel("axpy"), groups=1, group_size=8, args=arguments)
    queue.synchronize()
    assert numpy.array_equal(y.ravel(), 2 * x + 1)


def test_an_array_is_held_until_its_work_has_finished(wrap, queue):
    source = numpy.arange(6, dtype=numpy.int16)
    watcher = weakref.ref(source)
    destination = numpy.zeros(4, numpy.int16)
    queue.copy(wrap(destination), wrap(source[2:]))
    del source
    assert watcher() is not None
    queue.synchronize()
    assert watcher() is None
    assert destination.tolist() == [2, 3, 4, 5]


def test_gaps_and_read_only_destinations_are_refused(queue):
    square = numpy.zeros((4, 4), numpy.uint8)
    for source in (square[:, :2], square[:2].T):
        with pytest.raises(ValueError, match="the source is not contiguous"):
            queue.copy(HOST.allocate(8), OnlyDlpack(source))
    square.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        queue.copy(OnlyDlpack(square), HOST.allocate(16))
