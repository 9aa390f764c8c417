"""Prints docs/generated/bugs.md, the list of other compilers' bugs, from the folders of corpus/.

A row is an entry of a folder's known-bugs file or, in a folder that has none, a case. What happens
is the first paragraph of the comment at the top of the first case.
"""

import itertools
import json
import re
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parents[1] / "corpus"
FISSURES_OWN = {"regressions", "large", "programs"}

INTRODUCTION = """\
# Bugs found in other compilers

`make docs` writes this page from the folders of `corpus/`. Each row links to a reduced case, which
`fissure replay` runs. The cases for torch.compile and nvFuser each have a script beside them, of
the same name, that needs only that compiler.

An entry counts as a distinct cause only if it names the function at fault. The other entries may
share their causes. A bug is not fixed if it fails in the newest release that it was tried in, and
it is silently wrong if it gives a wrong result on ordinary values. Causes are model-labelled."""


def comment_of(case: Path) -> str:
    lines = itertools.takewhile(lambda line: line.startswith("# "), case.read_text().splitlines())
    return " ".join(line.removeprefix("#").strip() for line in lines)


def bugs_of(folder: Path) -> list[dict[str, Any]]:
    listing = folder / "known-bugs.json"
    if not listing.exists():
        return [{"cases": [case.name]} for case in sorted(folder.glob("*.fusion"))]
    bugs: list[dict[str, Any]] = json.loads(listing.read_text())["bugs"]
    return bugs


def cells_of(folder: Path, bug: dict[str, Any]) -> dict[str, str]:
    cases = [folder / name for name in bug.get("cases") or [bug["case"]]]
    evidence = cases[0].with_suffix(".evidence.json")
    cause = bug.get("cause")
    links = (f"[{case.stem}](../../{case.relative_to(CORPUS.parent)})" for case in cases)
    return {
        "case": ", ".join(links),
        "kind": bug.get("signature", "").replace(":", " ").partition(" ")[0],
        "what happens": comment_of(cases[0]),
        "layer": json.loads(evidence.read_text()).get("layer", "") if evidence.exists() else "",
        "cause": f"`{cause['function']}` in `{cause['file']}`: {cause['why']}" if cause else "",
        "fails in": ", ".join(bug.get("fails_in", [])),
        "passes in": ", ".join(bug.get("passes_in", [])),
        "filed": bug.get("link", ""),
    }


def table_of(rows: list[dict[str, str]]) -> str:
    """Columns that are empty in every row are left out."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name].replace("|", "\\|") for name in columns] for row in rows]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def is_fixed(bug: dict[str, Any]) -> bool:
    def newest(key: str) -> list[int]:
        return max(([*map(int, re.findall(r"\d+", x))] for x in bug.get(key, [])), default=[])

    return newest("passes_in") > newest("fails_in")


def counts_of(folder: Path) -> dict[str, str]:
    bugs = bugs_of(folder)
    causes = [bug for bug in bugs if "cause" in bug]
    unfixed = [bug for bug in causes if not is_fixed(bug)]
    return {
        "folder": f"[`corpus/{folder.name}`](#corpus{folder.name.replace('.', '')})",
        "entries": str(len(bugs)),
        "distinct causes": str(len(causes)),
        "of those, not fixed": str(len(unfixed)),
        "of those, silently wrong": str(sum(bool(bug.get("silent")) for bug in unfixed)),
    }


def main() -> None:
    folders = sorted({case.parent for case in CORPUS.glob("*/*.fusion")})
    folders = [folder for folder in folders if folder.name not in FISSURES_OWN]
    print(INTRODUCTION, table_of([counts_of(folder) for folder in folders]), sep="\n\n")
    for folder in folders:
        rows = [cells_of(folder, bug) for bug in bugs_of(folder)]
        print(f"\n## `corpus/{folder.name}`", table_of(rows), sep="\n\n")


if __name__ == "__main__":
    main()
