"""Where the cases go. No file that holds anything else is ever replaced."""

from collections.abc import Sequence
from pathlib import Path

from fissure.errors import UserError

HEADING = b"Imported from "  # And the script's name: the comment with which a case starts.


def _occupied(path: Path) -> UserError:
    return UserError(
        f"{path} already exists, and holds something else. Nothing was written: "
        "give another --out, or move or delete that file"
    )


def _start_of(path: Path, length: int) -> bytes:
    """Nothing for a new file, a pipe or a device."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; --out takes a file, such as {path / 'case.fusion'}")
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to a file that does not exist; give another --out")
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(length)


def check(out: Path) -> None:
    """Before the script runs: refuses a file that no earlier import can have written."""
    start = b"# " + HEADING
    if _start_of(out, len(start)) not in (b"", start):
        raise _occupied(out)


def paths_for(out: Path, count: int) -> list[Path]:
    if count > 1 and out.exists() and not out.is_file():
        raise UserError(f"the script has {count} fusions, so --out must be a file, unlike {out}")
    return [out, *(out.with_stem(f"{out.stem}-{number}") for number in range(2, count + 1))]


def write(paths: Sequence[Path], texts: Sequence[bytes]) -> None:
    """Writes all, or none."""
    missing = {}
    for path, text in zip(paths, texts, strict=True):
        if not (held := _start_of(path, len(text) + 1)):
            missing[path] = text
        elif held != text:
            raise _occupied(path)
    created = []
    try:
        for path, text in missing.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            is_new = not path.exists()
            with path.open("xb" if is_new else "ab") as file:
                created += [path] * is_new
                file.write(text)
    except BaseException:
        for path in created:
            path.unlink()
        raise
