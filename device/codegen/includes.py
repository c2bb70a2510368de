"""Puts headers in place, with `#line` markers, so that a plan's source needs no files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...reference.errors import InputError
from ..kernel import Kernel
from .source_lines import without_comments

HEADERS = Path(__file__).parents[1] / "kernels" / "include"
_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(.+?)"|<(.+?)>)')
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)", re.MULTILINE)
_GUARDED = re.compile(r"\s*#\s*(?:ifndef|if\s*!\s*defined)[\s(]+(\w+)[\s)]+#\s*define\s+\1\b")
_MOST_LINES = 500_000


@cache
def expanded_source(files: tuple[Path, ...], folders: tuple[Path, ...] = ()) -> str:
    """For a kernel that is written for clverify. Its headers need no guards: each comes once."""
    return _joined(files, _Expansion((*folders, HEADERS), each_once=True))


@cache
def wrapped_source(files: tuple[Path, ...], folders: tuple[Path, ...]) -> str:
    """For any other code. A header comes wherever it is included, as with a compiler."""
    return _joined(files, _Expansion(folders, each_once=False))


@cache
def named_headers(folder: Path) -> dict[str, Path]:
    """By the type or the activation that each is for."""
    return {file.stem: file for file in sorted(folder.glob("named/*.h"))}


def own_source(kernel: Kernel[Any]) -> str:
    """Without the common headers, which say nothing of this kernel. A wrapped file has its own."""
    if kernel.wraps:
        return wrapped_source(kernel.source_files, kernel.header_folders)
    return "\n".join(file.read_text("utf-8", "replace") for file in kernel.source_files)


def forget_sources() -> None:
    expanded_source.cache_clear()
    wrapped_source.cache_clear()
    named_headers.cache_clear()


def _joined(files: Sequence[Path], expansion: "_Expansion") -> str:
    lines = []
    for line in (line for file in files for line in expansion.lines(file.resolve())):
        lines.append(line)
        if len(lines) > _MOST_LINES:
            raise InputError(f"with its headers, {files[0].name} has over {_MOST_LINES:,} lines")
    return "\n".join([*lines, ""])


def _marker(number: int, path: Path) -> str:
    name = re.sub(r'["\\\x00-\x1f]', "_", path.name)
    return f'#line {number} "{name}"'


def _has_own_guard(code: str) -> bool:
    if not _GUARDED.match(code):
        return False
    depth, kinds = 0, _CONDITIONAL.findall(code)
    for kind in kinds[:-1]:
        depth += kind.startswith("if") - (kind == "endif")
        if depth == 0 or (depth == 1 and kind.startswith("el")):
            return False
    return code.rstrip().rpartition("\n")[2].strip("# \t") == "endif"


class _Expansion:
    """Conditions are not evaluated. A header is left out only where it surely came before."""

    def __init__(self, folders: Sequence[Path], *, each_once: bool) -> None:
        self._folders = folders
        self._each_once = each_once
        self._open: list[Path] = []
        # The branches of conditions that enclose the present line.
        self._branches: list[object] = []
        # For each header that acts only once, those that enclosed it each time.
        self._came_within: dict[Path, list[list[object]]] = defaultdict(list)

    def lines(self, path: Path) -> Iterator[str]:
        earlier, branches = self._came_within[path], self._branches
        if path in self._open or any(each == branches[: len(each)] for each in earlier):
            return
        # Old sources have comments in many encodings, and only comments leave ASCII.
        text = path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n")
        code = without_comments(text)
        is_guarded, is_once = _has_own_guard(code), self._each_once or _PRAGMA_ONCE.search(code)
        gets_guard = bool(is_once and (branches or earlier))
        earlier += [branches.copy()] * bool(is_once or is_guarded)
        guard = f"ONCE_{sha256(text.encode()).hexdigest()[:16]}"
        yield from [f"#ifndef {guard}", f"#define {guard}"] * gets_guard
        self._open.append(path)
        yield from self._own_lines(path, text, code, is_guarded)
        self._open.pop()
        yield from ["#endif"] * gets_guard

    def _own_lines(self, path: Path, text: str, code: str, is_guarded: bool) -> Iterator[str]:
        yield _marker(1, path)
        depth, has_headers = 0, False
        pairs = zip(text.split("\n"), code.split("\n"), strict=True)
        for number, (line, bare) in enumerate(pairs, 1):
            include, condition = _INCLUDE.match(bare), _CONDITIONAL.match(bare)
            # A header that is missing is left to the compiler, which may never reach that line.
            if include and (header := self._found(include[1] or include[2], path)):
                has_headers = True
                # A comment may end before the directive, or begin after it.
                yield line[: bare.index("#")]
                yield from self.lines(header)
                yield from (_marker(number, path), line[include.end() :])
                continue
            yield "" if _PRAGMA_ONCE.match(bare) else line
            if not condition:
                continue
            if ends_branch := not condition[1].startswith("if"):
                depth -= 1
                del self._branches[len(self._branches) - (depth >= is_guarded) :]
            if condition[1] != "endif":
                self._branches += [object()] * (depth >= is_guarded)
                depth += 1
            # The markers in a branch that is skipped are skipped too.
            if ends_branch and has_headers and not line.endswith("\\"):
                yield _marker(number + 1, path)

    def _found(self, name: str, including: Path) -> Path | None:
        files = (folder / name for folder in (including.parent, *self._folders))
        return next((file.resolve() for file in files if file.is_file()), None)
