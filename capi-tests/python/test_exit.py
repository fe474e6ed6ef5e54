"""Processes that end, or fork, while the host's queues have work."""

import subprocess
import sys

import pytest

# Buffers this large go back to the system when they are freed, so that a copy that outlived one would crash.
OPENING = """
import atexit, gc, os, sys, threading
import offloadkit

SIZE = 64 << 20
host = offloadkit.devices()[-1]

def busy_queue():
    queue, memory = host.queue(), host.allocate(SIZE)
    for _ in range(4):
        queue.copy(bytearray(SIZE), memory)
    return queue
"""

SCRIPTS = {
    "left_open": "queue = busy_queue()",
    "dropped": "busy_queue()",
    "dropped_in_a_cycle": """
cycle = [busy_queue()]
cycle.append(cycle)
del cycle
gc.collect()
""",
    "used_by_a_destructor_in_a_cycle": """
queue = host.queue()
class Tensor:
    def __del__(self):
        try:
            queue.fill(self.memory, b"0")
        except offloadkit.Error:
            return
        queue.synchronize()
tensor = Tensor()
tensor.memory = host.allocate(SIZE)
tensor.itself = tensor
del tensor
gc.collect()
""",
    "waited_for_just_before_a_call": """
queue, memory = host.queue(), host.allocate(SIZE)
runtime = offloadkit._library.runtime
copy = runtime.olMemcpy
def copy_after_a_signal_handler(*arguments):
    queue.synchronize()
    return copy(*arguments)
runtime.olMemcpy = copy_after_a_signal_handler
queue.copy(bytearray(SIZE), memory)
queue.synchronize()
""",
    "in_an_exit_handler": "atexit.register(busy_queue)",
    "on_a_daemon_thread": """
has_started = threading.Event()
def work():
    while True:
        queue = busy_queue()
        has_started.set()
threading.Thread(target=work, daemon=True).start()
has_started.wait()
""",
    "forked": """
queue = busy_queue()
if os.fork() == 0:
    del queue
    busy_queue()
else:
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_busy_queue_does_not_spoil_the_exit(name: str) -> None:
    # From 3.12 on, Python warns of a `fork` in a process that has threads.
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", OPENING + SCRIPTS[name]]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")
