"""Writes OLE compound files, version 3, which olefile can only read. They may hold up to 7 MB."""

import struct

import numpy as np

FREE, END, TABLE = -1, -2, -3
SECTOR, MINI_SECTOR, LARGE = 512, 64, 4096  # smaller streams share the mini stream
STORAGE, STREAM, ROOT = 1, 2, 5


class Sectors:
    """Chains of sectors, and their allocation table."""

    def __init__(self, size):
        self.size, self.content, self.table = size, bytearray(), []

    def add(self, content):
        first, count = len(self.table), -(-len(content) // self.size)
        if not count:
            return END
        self.content += content.ljust(count * self.size, b"\0")
        self.table += [*range(first + 1, first + count), END]
        return first


def table_bytes(table, multiple=SECTOR // 4):
    return np.array(table + [FREE] * (-len(table) % multiple), "<i4").tobytes()


def entry(name, kind, sibling, child, start, size):
    title = (name + "\0").encode("utf-16-le")
    return struct.pack("<64sHBBiii36xiQ", title, len(title), kind, 1, FREE, sibling, child, start, size)


def write(path, streams):
    """`streams` has bytes by names such as `Storage/Stream`."""
    paths = {tuple(name.split("/")[: depth + 1]) for name in streams for depth in range(name.count("/") + 1)}
    paths = sorted(paths, key=lambda parts: (parts[:-1], len(parts[-1]), parts[-1].upper()))
    large, small, entries = Sectors(SECTOR), Sectors(MINI_SECTOR), []

    def first_in(parent, start=0):
        return next((place + 1 for place in range(start, len(paths)) if paths[place][:-1] == parent), FREE)

    for place, parts in enumerate(paths):
        content, sibling = streams.get("/".join(parts)), first_in(parts[:-1], place + 1)
        if content is None:
            entries.append(entry(parts[-1], STORAGE, sibling, first_in(parts), 0, 0))
        else:
            start = (large if len(content) >= LARGE else small).add(content)
            entries.append(entry(parts[-1], STREAM, sibling, FREE, start, len(content)))
    root = entry("Root Entry", ROOT, FREE, first_in(()), large.add(bytes(small.content)), len(small.content))
    directory = large.add(root + b"".join(entries))
    mini_table = table_bytes(small.table)
    mini = large.add(mini_table), len(mini_table) // SECTOR
    used, tables = len(large.table), -(-len(large.table) // (SECTOR // 4 - 1))
    header = struct.pack(
        "<8s16x5H10xii4xiiiii",
        bytes.fromhex("d0cf11e0a1b11ae1"),
        62,
        3,
        0xFFFE,
        9,
        6,
        tables,
        directory,
        LARGE,
        *mini,
        END,
        0,
    )
    header += table_bytes(list(range(used, used + tables)), 109)
    path.write_bytes(header + large.content + table_bytes(large.table + [TABLE] * tables))
    return path
