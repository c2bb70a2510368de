"""Counts, times and sizes as text."""


def duration(microseconds: float | None) -> str:
    if microseconds is None:
        return "-"
    if microseconds < 1e3:
        return f"{microseconds:.1f} us"
    return f"{microseconds / 1e3:.2f} ms" if microseconds < 1e6 else f"{microseconds / 1e6:.2f} s"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def size_text(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 1000 << 20 else f"{size / 2**20:.3g} MiB"
