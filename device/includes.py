"""Puts headers in place, with `#line` markers, so that a plan's source needs no files."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

from .source_lines import without_comments

HEADERS = Path(__file__).parent / "include"
_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(.+?)"|<(.+?)>)')
_PRAGMA_ONCE = re.compile(r"\s*#\s*pragma\s+once\b")
_MOST_LINES = 500_000


@cache
def expanded_source(files: tuple[Path, ...], folders: tuple[Path, ...] = ()) -> str:
    """For a kernel that is written for clverify. Its headers need no guards: each comes once."""
    return _joined(files, _Expansion((*folders, HEADERS), each_once=True))


@cache
def wrapped_source(files: tuple[Path, ...], folders: tuple[Path, ...]) -> str:
    """For any other code. A header comes wherever it is included, as with a compiler."""
    return _joined(files, _Expansion(folders, each_once=False))


def forget_sources() -> None:
    expanded_source.cache_clear()
    wrapped_source.cache_clear()


def _joined(files: Sequence[Path], expansion: "_Expansion") -> str:
    lines = []
    for line in (line for file in files for line in expansion.lines(file.resolve())):
        lines.append(line)
        if len(lines) > _MOST_LINES:
            raise ValueError(f"with its headers, {files[0].name} has over {_MOST_LINES:,} lines")
    return "\n".join([*lines, ""])


def _marker(number: int, path: Path) -> str:
    name = re.sub(r'["\\\x00-\x1f]', "_", path.name)
    return f'#line {number} "{name}"'


class _Expansion:
    def __init__(self, folders: Sequence[Path], *, each_once: bool) -> None:
        self._folders = folders
        self._each_once = each_once
        self._passed_over: set[Path] = set()

    def lines(self, path: Path) -> Iterator[str]:
        self._passed_over.add(path)
        # Old sources have comments in many encodings, and only comments leave ASCII.
        text = path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n")
        bare = without_comments(text).split("\n")
        is_guarded = not self._each_once and any(map(_PRAGMA_ONCE.match, bare))
        if is_guarded:
            guard = f"ONCE_{sha256(text.encode()).hexdigest()[:16]}"
            yield from (f"#ifndef {guard}", f"#define {guard}")
        yield _marker(1, path)
        for number, (line, code) in enumerate(zip(text.split("\n"), bare, strict=True), 1):
            include = _INCLUDE.match(code)
            # A header that is missing is left to the compiler, which may never reach that line.
            if include and (header := self._found(include[1] or include[2], path)):
                # A comment may end before the directive, or begin after it.
                yield line[: code.index("#")]
                yield from () if header in self._passed_over else self.lines(header)
                yield from (_marker(number, path), line[include.end() :])
            else:
                yield "" if _PRAGMA_ONCE.match(code) else line
        yield from ["#endif"] * is_guarded
        if not self._each_once:
            self._passed_over.remove(path)

    def _found(self, name: str, including: Path) -> Path | None:
        places = (folder / name for folder in (including.parent, *self._folders))
        return next((place.resolve() for place in places if place.is_file()), None)
