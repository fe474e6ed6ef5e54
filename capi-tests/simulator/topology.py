"""Describes a machine of one CPU and some GPUs, in the files that the amdkfd driver has under /sys.

Node 0 is the CPU, and the GPUs follow. ROCr takes a property that is left out to be 0. No GPU has a DMA engine, so
every copy arrives as a kernel.
"""

from pathlib import Path

# simulator.h has the same two numbers.
FIRST_GPU_ID = 1000
COMPUTE_UNITS = 8

CPU_NODE = 0
MEMORY_SIZE = 16 << 30
SHADER_ARRAYS = 2
FIRST_RENDER_MINOR = 128
AMD_VENDOR_ID = 0x1002
# For a product that it knows, ROCr would ignore gfx_target_version.
UNKNOWN_DEVICE_ID = 1

HEAP_SYSTEM = 0
HEAP_HOST_VISIBLE_DEVICE = 1
LINK_PCIE = 2
LINK_ENABLED = 1
CACHE_OF_GPU_DATA = 9

CAPABILITY_AQL_DOORBELL = 2 << 12
CAPABILITY_SRAM_ECC = 1 << 26
# Without this, ROCr never hands the driver its list of code objects, and no kernel can be named.
CAPABILITY_DEBUGGER_FIRMWARE = 1 << 29


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_properties(folder: Path, **properties: int) -> None:
    write(folder / "properties", "".join(f"{name} {value}\n" for name, value in properties.items()))


def write_link(folder: Path, source: int, destination: int) -> None:
    write_properties(folder, type=LINK_PCIE, node_from=source, node_to=destination, weight=20, flags=LINK_ENABLED)


def write_memory(node: Path, heap_type: int) -> None:
    write_properties(node / "mem_banks/0", heap_type=heap_type, size_in_bytes=MEMORY_SIZE, width=64, mem_clk_max=1600)


def write_cpu(node: Path, gpu_count: int) -> None:
    write(node / "gpu_id", "0\n")
    write_properties(node, cpu_cores_count=1, mem_banks_count=1, io_links_count=gpu_count)
    write_memory(node, HEAP_SYSTEM)
    for gpu in range(gpu_count):
        write_link(node / f"io_links/{gpu}", CPU_NODE, gpu + 1)


def write_gpu(node: Path, gpu: int, processor: str) -> None:
    # A name such as gfx90a is a decimal major version, then one hexadecimal digit each for minor and stepping.
    digits = processor.removeprefix("gfx")
    major = int(digits[:-2])
    minor = int(digits[-2], 16)
    stepping = int(digits[-1], 16)

    is_rdna = major >= 10
    simds_per_unit = 2 if is_rdna else 4
    number = gpu + 1
    first_simd = number << 16

    write(node / "gpu_id", f"{FIRST_GPU_ID + gpu}\n")
    write_properties(
        node,
        gfx_target_version=major * 10_000 + minor * 100 + stepping,
        vendor_id=AMD_VENDOR_ID,
        device_id=UNKNOWN_DEVICE_ID,
        unique_id=number,
        location_id=number << 8,
        drm_render_minor=FIRST_RENDER_MINOR + gpu,
        capability=CAPABILITY_AQL_DOORBELL | CAPABILITY_SRAM_ECC | CAPABILITY_DEBUGGER_FIRMWARE,
        fw_version=1000,
        max_engine_clk_fcompute=1700,
        array_count=SHADER_ARRAYS,
        simd_arrays_per_engine=1,
        cu_per_simd_array=COMPUTE_UNITS // SHADER_ARRAYS,
        simd_per_cu=simds_per_unit,
        simd_count=COMPUTE_UNITS * simds_per_unit,
        simd_id_base=first_simd,
        wave_front_size=32 if is_rdna else 64,
        max_waves_per_simd=8,
        max_slots_scratch_cu=32,
        lds_size_in_kb=64,
        num_cp_queues=24,
        mem_banks_count=1,
        caches_count=1,
        io_links_count=1,
    )
    write_memory(node, HEAP_HOST_VISIBLE_DEVICE)
    write_link(node / "io_links/0", number, CPU_NODE)
    # ROCr asserts that a GPU has a cache.
    write_properties(
        node / "caches/0", processor_id_low=first_simd, level=2, size=8192, cache_line_size=128, type=CACHE_OF_GPU_DATA
    )


def write_topology(folder: Path, processors: list[str]) -> None:
    write(folder / "generation_id", "1\n")
    write(folder / "system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n")
    write_cpu(folder / f"nodes/{CPU_NODE}", len(processors))
    for gpu, processor in enumerate(processors):
        write_gpu(folder / f"nodes/{gpu + 1}", gpu, processor)
