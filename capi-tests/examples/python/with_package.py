"""Lists a file's entries and one GPU's kernels: with_package.py FILE TARGET."""

import sys

import offloadkit

path, target = sys.argv[1:]

with offloadkit.open(path) as binary:
    for entry in binary.entries:
        print(entry.target, entry.size)

    metadata = binary.select(target).metadata()
    for kernel in metadata["amdhsa.kernels"]:
        print(kernel[".name"], kernel[".vgpr_count"])
