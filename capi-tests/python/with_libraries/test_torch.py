"""Tensors of PyTorch's, on the device that `--backend` chooses."""

import numpy
import pytest
import torch


@pytest.fixture
def place(device):
    return "cpu" if device.backend == "host" else "cuda"


def test_a_kernel_works_on_tensors(place, program, queue):
    x = torch.arange(1000, dtype=torch.float32, device=place)
    y = torch.ones_like(x)
    queue.launch(program.kernel("axpy"), groups=4, group_size=256, args=[y, x, numpy.int32(1000), numpy.float32(2)])
    queue.synchronize()
    assert torch.equal(y, 2 * x + 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64])
def test_memory_becomes_a_tensor(dtype, device, place, queue):
    original = torch.arange(6, device=place).to(dtype).reshape(2, 3)
    with device.allocate(original.nbytes) as memory:
        queue.copy(memory, original)
        shared = torch.from_dlpack(memory.view(dtype, (2, 3)))
        assert shared.data_ptr() == memory.address
    assert torch.equal(shared, original)


def test_a_tensor_with_gaps_is_refused(device, place, queue):
    with pytest.raises(ValueError, match="not contiguous"):
        queue.copy(device.allocate(8), torch.zeros(4, device=place)[::2])
