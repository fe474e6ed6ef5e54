"""What `check`, `doctor`, `kernels`, `prune`, `diff` and `inventory` return.

Each field has the name and the meaning that it has in the command's JSON. Sizes are in bytes.
"""

# The annotations are evaluated, and Python 3.9 has no `X | None`.
from dataclasses import dataclass, field
from typing import Optional, Union


@dataclass(frozen=True)
class Unserved:
    """The bundles of a file that lack a target, and the targets that they have."""

    bundles: list[int]
    has: list[str]


@dataclass(frozen=True)
class NvidiaCounts:
    """How many of a file's fatbins serve a GPU with a cubin, with PTX alone, and not at all."""

    cubin: int
    ptx: int
    none: int


@dataclass(frozen=True)
class KpackReference:
    """Where a split library's code is looked for, the archives that have it, and why any is out of reach."""

    search_paths: list[str]
    name: Optional[str]
    archives: list[str]
    faults: list[str]


@dataclass(frozen=True)
class Need:
    """The oldest release of CUDA or ROCm that loads some code, NVIDIA's driver for that, and what sets it."""

    driver: Optional[str]
    release: str
    cause: str


@dataclass(frozen=True)
class Gap:
    """Kernels of one template that have no code for a target, and the targets that have any of them."""

    template: str
    kernels: list[str]
    has: list[str]
    accepted: bool


@dataclass(frozen=True)
class FileVerdict:
    """Whether one file runs on a target. Its `verdict` is "yes", "partly" or "no"."""

    path: str
    verdict: str
    runs: bool
    needs: Optional[Need]
    gaps: list[Gap]
    alternatives: Optional[str]
    accepted: bool
    bundles: int
    unserved: list[Unserved]
    faults: list[str]
    code_object_versions: list[int]
    kpack: Optional[KpackReference]
    nvidia: Optional[NvidiaCounts]


@dataclass(frozen=True)
class FolderVerdict:
    """Whether a folder of files that are each for one GPU serves a target."""

    path: str
    runs: bool
    needs: Optional[Need]
    files: int
    serving: int
    has: list[str]
    missing: list[str]
    faults: list[str]
    code_object_versions: list[int]


@dataclass(frozen=True)
class Mention:
    """A file that counts neither for a target nor against it."""

    path: str
    reason: str


@dataclass(frozen=True)
class Verdict:
    """Whether everything runs on one target. `only_as` has the settings of its features that it then needs."""

    target: str
    verdict: str
    runs: bool
    needs: Optional[Need]
    only_as: list[str]
    files: list[FileVerdict]
    side_folders: list[FolderVerdict]
    not_counted: list[Mention]


@dataclass(frozen=True)
class CheckReport:
    """The answer of `check`. It is true if `runs` is."""

    runs: bool
    targets: list[Verdict]

    def __bool__(self) -> bool:
        return self.runs


@dataclass(frozen=True)
class Problem:
    """Why some packages cannot run, the error that their user will see, and what to do."""

    kind: str
    packages: list[str]
    target: Optional[str]
    cause: str
    error: str
    advice: str


@dataclass(frozen=True)
class DoctorReport:
    """The answer of `doctor`, with the worst problem first. It is true if `runs` is."""

    runs: bool
    targets: list[str]
    driver: Optional[str]
    paths: list[str]
    packages: list[str]
    problems: list[Problem]
    gaps: list[str]
    confused_comgr: Optional[str]

    def __bool__(self) -> bool:
        return self.runs


@dataclass(frozen=True)
class KernelArgument:
    """One parameter of an AMD kernel."""

    offset: int
    bytes: int
    kind: str
    address_space: Optional[str] = None
    type: Optional[str] = None
    name: Optional[str] = None


@dataclass(frozen=True)
class KernelReport:
    """What one kernel takes of one target. A figure that its vendor or its file lacks is None."""

    name: str
    demangled_name: str
    target: str
    file: str
    address: str
    code_bytes: int

    # AMD's.
    vgprs: Optional[int] = None
    agprs: Optional[int] = None
    sgprs: Optional[int] = None
    vgpr_spills: Optional[int] = None
    sgpr_spills: Optional[int] = None
    lds_bytes: Optional[int] = None
    scratch_bytes: Optional[int] = None
    wavefront_size: Optional[int] = None
    dynamic_stack: Optional[bool] = None
    kernarg_bytes: Optional[int] = None
    max_work_group_size: Optional[int] = None
    occupancy: Optional[int] = None
    max_occupancy: Optional[int] = None
    occupancy_limits: Optional[list[str]] = None
    allocated_vgprs: Optional[int] = None
    arguments: Optional[list[KernelArgument]] = None

    # NVIDIA's.
    registers: Optional[int] = None
    spill_instructions: Optional[int] = None
    shared_bytes: Optional[int] = None
    stack_bytes: Optional[int] = None
    relocatable: Optional[bool] = None


@dataclass(frozen=True)
class FileChange:
    """A file of a folder or a wheel whose `action` is "pruned", "compressed" or "removed"."""

    path: str
    action: str
    bytes_before: int
    bytes_after: int
    reason: str


@dataclass(frozen=True)
class NotPruned:
    """A file that stays, although it may be for other GPUs."""

    path: str
    bytes: int
    reason: str


@dataclass(frozen=True)
class LeastDriver:
    """The oldest of NVIDIA's drivers that loads the input, and the result."""

    before: Need
    after: Need


@dataclass(frozen=True)
class PruneReport:
    """What `prune` did, or would do. For a single file, `changes` and `not_pruned` are empty."""

    bytes_before: int
    bytes_after: int
    kept: list[str]
    removed: list[str]
    left_alone: list[str]
    unserved: list[str]
    least_driver: Optional[LeastDriver]
    zstd_would_save: int
    changes: list[FileChange] = field(default_factory=list)
    not_pruned: list[NotPruned] = field(default_factory=list)
    allow_empty_saves: int = 0


@dataclass(frozen=True)
class TargetChange:
    """A target of either build. Its `status` is "removed", "added", "changed" or "same"."""

    target: str
    status: str
    old_bytes: Optional[int]
    new_bytes: Optional[int]
    lost_in: list[str]
    kinds: list[str]


@dataclass(frozen=True)
class Place:
    """An entry of a file."""

    file: str
    address: str


@dataclass(frozen=True)
class FigureChange:
    """A field of `KernelReport` that differs. A stack with no known bound is None."""

    figure: str
    old: Union[int, bool, None]
    new: Union[int, bool, None]
    worse: bool


@dataclass(frozen=True)
class KernelChange:
    """A kernel whose `status` is "removed", "added" or "changed"."""

    name: str
    demangled_name: str
    target: str
    status: str
    old: Optional[Place]
    new: Optional[Place]
    changes: list[FigureChange]
    kinds: list[str]


@dataclass(frozen=True)
class DiffReport:
    """How two builds differ, with the worst kernels first."""

    passes: bool
    failed_on: list[str]
    unjudged: dict[str, int]
    compared: int
    removed: int
    added: int
    targets: list[TargetChange]
    kernels: list[KernelChange]


@dataclass(frozen=True)
class Cost:
    """Some entries, with their size after decompression and on disk."""

    entries: int
    bytes: int
    stored_bytes: int


@dataclass(frozen=True)
class TargetCost(Cost):
    """The cost of one target's entries."""

    target: str


@dataclass(frozen=True)
class Row(Cost):
    """A part of the input's size, with a label for each aspect that it was broken down by."""

    labels: list[str]


@dataclass(frozen=True)
class EntryReport:
    """One target's code in one bundle."""

    address: str
    id: str
    target: str
    bytes: int
    stored_bytes: int
    code_object_version: Optional[int]
    compression: Optional[str]
    kpack_archive: Optional[str]


@dataclass(frozen=True)
class BundleReport:
    """A bundle or a fatbin, and where it lies in its file."""

    format: str
    member: Optional[str]
    section: Optional[str]
    kpack_key: Optional[str]
    offset: int
    stored_bytes: int
    entries: list[EntryReport]


@dataclass(frozen=True)
class FileReport:
    """A file with device code. `unread` has a sentence for each kind of container that was not looked into."""

    path: str
    bytes: int
    bundles: list[BundleReport]
    unread: list[str]
    kpack: Optional[KpackReference]


@dataclass(frozen=True)
class Inventory:
    """What each target costs, largest first, and every entry."""

    breakdown: list[Row]
    targets: list[TargetCost]
    total: Cost
    code_object_versions: list[int]
    files: list[FileReport]
