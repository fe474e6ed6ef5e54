"""Lists a file's entries and one GPU's kernels: with_package.py FILE TARGET."""

import sys

import offloadkit

with offloadkit.open(sys.argv[1]) as binary:
    for entry in binary.entries:
        print(entry.target, entry.size)
    for kernel in binary.select(sys.argv[2]).metadata()["amdhsa.kernels"]:
        print(kernel[".name"], kernel[".vgpr_count"])
