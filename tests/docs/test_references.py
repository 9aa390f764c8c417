"""Links lead somewhere, and the reference pages leave nothing out."""

import dataclasses
import re
import subprocess
import sys

from manual import PAGES, ROOT, anchors_of, links_of, name_of

import fissure
from fissure import _C, strategies, targets

SOURCES = [
    file
    for folder in [
        "benchmarks",
        "cli",
        "cmake",
        "compiler",
        "corpus",
        "fuzz",
        "oracles",
        "python",
        "reports",
        "tests",
    ]
    for file in (ROOT / folder).rglob("*")
    if file.suffix in {".cpp", ".h", ".py", ".mk"}
]


def found_in_sources(pattern):
    return {name for file in SOURCES for name in re.findall(pattern, file.read_text())}


def missing_from(page, names):
    text = (ROOT / "docs/reference" / page).read_text()
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", text))))
    assert names
    return sorted(set(names) - words)


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for link in links_of(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {(p.parent / link.partition("#")[0]).resolve() for p in PAGES for link in links_of(p)}
    linked.add(ROOT / "README.md")
    assert [name_of(page) for page in PAGES if page not in linked] == []


def test_the_code_names_only_pages_that_exist():
    named = found_in_sources(r"\bdocs/[\w/-]+\.md")
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_every_command_and_option_is_documented():
    source = (ROOT / "cli/main.cpp").read_text()
    source += (ROOT / "python/fissure/_importer/__main__.py").read_text()
    names = re.findall(r'add_subcommand\(\s*"(\w+)"', source) + re.findall(
        r'"(--[a-z-]+)",', source
    )
    assert missing_from("commands.md", names) == []


def test_every_environment_variable_is_documented():
    names = found_in_sources(r"""(?:getenv\(|\bsetenv\(|environ(?:\[|\.\w+\())"([A-Z_]+)\"""")
    of_single_tests = {"TORCHDYNAMO_DISABLE", "TO"}
    assert missing_from("environment.md", names - of_single_tests) == []


def test_every_op_switch_and_device_field_is_documented():
    ops = {op.name for op in _C.ops()} - {"input", "constant"}
    switches = re.findall(r'^ +\{"([\w-]+)",', (ROOT / "compiler/switches.cpp").read_text(), re.M)
    fields = [field.name for field in dataclasses.fields(fissure.DeviceDescription)]
    assert missing_from("fusions.md", [*ops, *switches, *fields]) == []


def test_all_that_a_target_may_declare_is_documented():
    kinds = (targets.Support, targets.Contract, targets.Program)
    names = [field.name for kind in kinds for field in dataclasses.fields(kind)]
    names += [name for name in vars(targets.Target) if not name.startswith("_")]
    assert missing_from("targets.md", [*names, *strategies.TRAITS]) == []


def test_the_list_of_bugs_is_that_of_the_corpus():
    listed = subprocess.check_output([sys.executable, ROOT / "scripts/list_bugs.py"], text=True)
    assert (ROOT / "docs/generated/bugs.md").read_text() == listed, "run `make docs`"
