"""PyTorch's streams. It needs a real GPU."""

import numpy
import torch

COUNT = 1 << 24


def add_twice(queue, program):
    """Each step is slow enough to be overtaken, if it could be."""
    x = torch.ones(COUNT, device="cuda")
    y = x * 3
    arguments = [y, x, numpy.int32(COUNT), numpy.float32(2)]
    queue.launch(program.kernel("axpy"), groups=COUNT // 256, group_size=256, args=arguments)
    assert bool((y == 5).all())


def test_a_queue_on_pytorchs_stream(device, program):
    with torch.cuda.stream(torch.cuda.Stream()):
        add_twice(device.queue(torch.cuda.current_stream()), program)


def test_pytorch_on_a_queues_stream(program, queue):
    with torch.cuda.stream(torch.cuda.ExternalStream(queue.stream)):
        add_twice(queue, program)
