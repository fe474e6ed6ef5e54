"""Memory, queues and kernels, on the device that `--backend` chooses."""

import ctypes
import dataclasses
import gc
import itertools
import pickle
import re
import subprocess
import weakref
from pathlib import Path
from typing import Any

import numpy
import offloadkit
import pytest
from inputs import FIXTURES
from offloadkit import Device, Memory, Program, Queue

INT_SIZE = 4
# The value with which the kernels' variable `counter` starts.
FIRST_COUNT = 41
TARGET_FORMS = {"host": "host", "cuda": r"sm_\d+", "amdgpu": r"gfx\w+(:\w+[+-])*"}


def read_ints(queue: Queue, memory: Memory) -> list[int]:
    values = (ctypes.c_int * (memory.nbytes // INT_SIZE))()
    queue.copy(values, memory)
    queue.synchronize()
    return list(values)


def test_the_host_is_the_last_device() -> None:
    host = offloadkit.devices()[-1]
    assert host.backend == "host"
    assert host.uid == "HOST"
    assert host.compute_units > 0


def test_a_device_has_a_target(device: Device) -> None:
    assert re.fullmatch(TARGET_FORMS[device.backend], device.target)


def test_a_device_is_a_plain_value(device: Device) -> None:
    assert device in offloadkit.devices()
    pickle.loads(pickle.dumps(device)).allocate(1).close()
    with pytest.raises(offloadkit.Error, match="no device"):
        dataclasses.replace(device, uid="another").queue()


def test_a_kernel_gets_memory_and_scalars(device: Device, program: Program, queue: Queue) -> None:
    x = numpy.arange(1000, dtype=numpy.float32)
    y = numpy.ones_like(x)
    with device.allocate(x.nbytes) as x_memory, device.allocate(y.nbytes) as y_memory:
        queue.copy(x_memory, x)
        queue.copy(y_memory, y)
        arguments = [y_memory, x_memory, ctypes.c_int(len(x)), numpy.float32(2)]
        queue.launch(program.kernel("axpy"), groups=(4, 1), group_size=numpy.int64(256), args=arguments)
        queue.copy(y, y_memory)
        queue.synchronize()
    assert numpy.array_equal(y, 2 * x + 1)


def test_a_kernel_gets_shared_memory(device: Device, program: Program, queue: Queue) -> None:
    with device.allocate(4 * INT_SIZE) as memory:
        queue.launch(program.kernel("mirror"), groups=1, group_size=4, args=[memory], shared_memory=memory.nbytes)
        assert read_ints(queue, memory) == [3, 2, 1, 0]


def test_slices_are_filled_copied_and_passed(device: Device, program: Program, queue: Queue) -> None:
    with device.allocate(4 * INT_SIZE) as memory:
        queue.fill(memory, b"\0")
        queue.fill(memory[:4], numpy.int32(7))
        queue.copy(memory[-4:], memory[:4])
        queue.launch(program.kernel("store"), groups=1, group_size=1, args=[memory[4:][4:8], numpy.int16(5)])
        memory[:4].close()
        assert read_ints(queue, memory) == [7, 0, 5, 7]


def test_a_variable_is_read_and_written(program: Program, queue: Queue) -> None:
    counter = program.variable("counter")
    assert read_ints(queue, counter) == [FIRST_COUNT]
    queue.fill(counter, ctypes.c_int(100))
    queue.launch(program.kernel("bump"), groups=1, group_size=1)
    assert read_ints(queue, counter) == [101]


def test_code_is_loaded_from_a_buffer(device: Device, kernels: Path, queue: Queue) -> None:
    counter = device.load(kernels.read_bytes()).variable("counter")
    gc.collect()
    assert read_ints(queue, counter) == [FIRST_COUNT]


def test_events_order_two_queues_and_tell_the_time(device: Device, queue: Queue) -> None:
    with device.allocate(INT_SIZE) as memory, device.queue() as other:
        start = other.record()
        other.fill(memory, numpy.int32(9))
        end = other.record()
        queue.wait(end)
        assert read_ints(queue, memory) == [9]
    assert end.is_complete()
    assert end.milliseconds_since(start) >= 0


def test_an_empty_array_can_be_copied(device: Device, queue: Queue) -> None:
    with device.allocate(0) as memory:
        queue.copy(memory, numpy.empty((0, 3)))
        assert read_ints(queue, memory) == []


def test_a_queue_keeps_a_buffer_until_its_event_is_reached(device: Device, queue: Queue) -> None:
    values = numpy.full(2, 6, numpy.int32)
    watcher = weakref.ref(values)
    with device.allocate(values.nbytes) as memory:
        queue.copy(memory, values)
        del values
        assert watcher() is not None
        queue.record().synchronize()
        assert watcher() is None
        assert read_ints(queue, memory) == [6, 6]


def test_a_queued_buffer_cannot_be_resized(device: Device, queue: Queue) -> None:
    content = bytearray(8)
    queue.copy(content, device.allocate(len(content)))
    with pytest.raises(BufferError):
        content.clear()
    queue.synchronize()
    content.clear()


def test_a_queue_that_is_never_waited_for_lets_go_of_buffers(device: Device, program: Program, queue: Queue) -> None:
    most_copies = 100_000
    # One refused call must not stop that.
    with pytest.raises(offloadkit.Error):
        queue.launch(program.kernel("mirror"), groups=0, group_size=0)
    memory = device.allocate(INT_SIZE)
    values = numpy.zeros(1, numpy.int32)
    watcher = weakref.ref(values)
    queue.copy(memory, values)
    del values
    for _ in range(most_copies):
        queue.copy(memory, bytes(INT_SIZE))
        if watcher() is None:
            break
    assert watcher() is None


@pytest.mark.parametrize("order", list(itertools.permutations(["program", "queue", "memory"])), ids="-".join)
def test_queued_work_finishes_in_any_order_of_closing(device: Device, kernels: Path, order: tuple[str, ...]) -> None:
    program = device.load(kernels)
    queue = device.queue()
    memory = device.allocate(INT_SIZE)
    result = ctypes.c_int()
    queue.launch(program.kernel("store"), groups=1, group_size=1, args=[memory, ctypes.c_short(12)])
    queue.copy(result, memory)

    closers = {"program": program.close, "queue": queue.close, "memory": memory.close}
    for name in order:
        closers[name]()
        closers[name]()
    assert result.value == 12


def test_use_after_closing_is_an_error(device: Device, program: Program, queue: Queue) -> None:
    bump = program.kernel("bump")
    counter = program.variable("counter")
    with device.allocate(8) as memory:
        part = memory[:4]
    with pytest.raises(offloadkit.Error, match="the memory is closed"):
        queue.fill(part, b"\0")
    with pytest.raises(offloadkit.Error, match="the memory is closed"):
        queue.launch(program.kernel("mirror"), groups=1, group_size=1, args=[memory])

    program.close()
    with pytest.raises(offloadkit.Error, match="the program is closed"):
        queue.launch(bump, groups=1, group_size=1)
    with pytest.raises(offloadkit.Error, match="the program is closed"):
        queue.copy(counter, bytes(INT_SIZE))

    queue.close()
    with pytest.raises(offloadkit.Error, match="the queue is closed"):
        queue.synchronize()


@pytest.mark.parametrize(
    ("destination", "error", "message"),
    [
        (bytes(8), ValueError, "the destination is read-only"),
        (bytearray(7), ValueError, "the destination has 7 bytes, but the source has 8"),
        (bytearray(9), ValueError, "the destination has 9 bytes, but the source has 8"),
        (numpy.zeros(16, numpy.uint8)[::2], ValueError, "not contiguous"),
        (numpy.zeros(1, object), TypeError, "holds Python objects"),
        ([0] * 8, TypeError, "does not have the buffer protocol"),
    ],
)
def test_a_bad_destination_is_refused(
    device: Device, queue: Queue, destination: object, error: type[Exception], message: str
) -> None:
    with device.allocate(8) as memory, pytest.raises(error, match=message):
        queue.copy(destination, memory)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"args": [numpy.float64(1), 3]}, TypeError, r"args\[1\] is a Python int, whose width is unknown"),
        ({"args": [3.0]}, TypeError, r"args\[0\] is a Python float, whose width is unknown"),
        ({"args": [numpy.zeros(4)[::2]]}, ValueError, "not contiguous"),
        ({"groups": (1, -1), "group_size": (1,)}, ValueError, "groups must be from 0"),
        ({"groups": (), "group_size": (1, 1)}, ValueError, "from 1 to 3 numbers"),
        ({"groups": -1}, ValueError, "groups must be from 0"),
        ({"groups": 2**32 + 1}, ValueError, "groups must be from 0"),
        ({"group_size": (1, 1, 1, 1)}, ValueError, "from 1 to 3 numbers"),
        ({"group_size": 1.5}, TypeError, "integer"),
    ],
)
def test_a_bad_launch_is_refused(
    program: Program, queue: Queue, changes: dict[str, Any], error: type[Exception], message: str
) -> None:
    settings: dict[str, Any] = {"groups": 1, "group_size": 1, **changes}
    with pytest.raises(error, match=message):
        queue.launch(program.kernel("bump"), **settings)


def test_a_bad_fill_is_refused(device: Device, queue: Queue) -> None:
    with device.allocate(6) as memory:
        with pytest.raises(TypeError, match="width is unknown"):
            queue.fill(memory, 0)
        with pytest.raises(ValueError, match="4 bytes does not fill 6 bytes evenly"):
            queue.fill(memory, numpy.int32(0))


def test_a_program_lists_its_kernels(program: Program) -> None:
    assert {"axpy", "bump", "store"} <= set(program.kernel_names())
    assert not any("device" in name for name in program.kernel_names())


def test_a_kernel_is_found_by_its_demangled_name(tmp_path: Path) -> None:
    source = "template <class T> void fill(T *) {}; template void fill(int *); template void fill(float *);"
    subprocess.run(
        ["c++", "-xc++", "-shared", "-fPIC", "-", "-o", tmp_path / "k.so"], input=source.encode(), check=True
    )
    program = offloadkit.devices()[-1].load(tmp_path / "k.so")
    assert program.kernel("fill<int>").name == "_Z4fillIiEvPT_"
    with pytest.raises(offloadkit.Error, match="any of 2 kernels"):
        program.kernel("fill")


def test_what_is_missing_is_named(device: Device, program: Program) -> None:
    with pytest.raises(offloadkit.NotFoundError, match="absent"):
        program.kernel("absent")
    with pytest.raises(offloadkit.NotFoundError, match="absent"):
        program.variable("absent")
    with pytest.raises(FileNotFoundError, match="absent.so"):
        device.load("absent.so")
    with pytest.raises(offloadkit.Error, match="gfx1100.co: "):
        offloadkit.devices()[-1].load(FIXTURES / "gfx1100.co")
