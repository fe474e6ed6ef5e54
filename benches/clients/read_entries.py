"""Times reading all of one GPU's code from a library: read_entries.py FILE TARGET THREADS."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import offloadkit


def size_read(entry: offloadkit.Entry) -> int:
    """Reads an entry, and lets go of it."""
    return len(entry.read())


def main() -> None:
    """Prints the figures as read_entries.cpp does."""
    path, target, thread_count = sys.argv[1:]
    with offloadkit.open(path) as binary, ThreadPoolExecutor(int(thread_count)) as pool:
        entries = binary.select_all(target)
        start = time.perf_counter()
        sizes = map(size_read, entries) if int(thread_count) == 1 else pool.map(size_read, entries)
        total = sum(sizes)
        print("seconds", time.perf_counter() - start)
    print("bytes", total)


if __name__ == "__main__":
    main()
