#!/usr/bin/env python3
"""The sources keep their structure: imports point down the layers, form no cycle, and only `routes` names a transport.

It reads the Rust files as text, and needs no build. An import is any path through `crate`, `super`, `self` or a child
module, followed through re-exports to the file that defines the name. Unit tests may import anything.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The folders of src/, from the top. Each may import those in its own row and in the rows below.
LAYERS = [
    "capi abi",
    "engine diagnosis profile",
    "io rma partitioned dynamic",
    "comm",
    "coll group topology",
    "p2p request",
    "recovery",
    "worker",
    "protocol completion",
    "transport",
    "node",
    "job launch datatype op object",
    "names",
    "sys",
    "base",
]

# Each transport's folder, and the words that name it. /dev/shm is the kernel's.
TRANSPORTS = {
    "src/transport/ucx/": r"(?<![a-z])(lib)?uc[xpst](?![a-z])",
    # Only as a name in the code: the kernel, launchers and the networks' libraries have TCP too.
    "src/transport/tcp/": r"(?<![a-z])tcp(::| port \{)",
    "src/transport/ofi/": r"(?<![a-z])ofi(?![a-z])",
    "src/transport/shm/": r"(?<![a-z])(?<!/dev/)shm(?![a-z])",
}
# The other places that may name a transport, or `MAY_NAME[path]` if that is only the lines that match.
MAY_NAME = {
    # It chooses among them.
    "src/transport/routes/": "",
    # Rust has the parent declare its modules.
    "src/transport/mod.rs": r"^mod \w+;|^//!",
    # Users choose and tune a transport by name, and `volley info` tells them which there are.
    "src/base/settings.rs": "",
    "crates/tools/src/command/info.rs": "",
    # UCX has shared memory of its own, which this setting turns off.
    "src/transport/ucx/config.rs": "SHM_DEVICES",
    # So has libfabric.
    "src/transport/ofi/environment.rs": "_SHM_",
    # The bindings of UCX's C interface.
    "crates/ucx-sys/": "",
    # The models compile the transport's own files.
    "crates/models/": r"^#\[path",
}

Name = tuple[str, ...]

NOT_CODE = re.compile(r"""//[^\n]*|r#".*?"#|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
TEST_ITEM = re.compile(r"^#\[cfg\((?:all\()?test\b.*\n(?:#.*\n)*(?:.*;$|(?:.*\n)+?\};?$)", re.MULTILINE)
USE = re.compile(r"\buse\s+([\w\s:{},*]+);")


@dataclass
class Module:
    file: Path
    name: Name
    code: str
    children: set[str] = field(default_factory=set)
    # What its `use` lines bring in, by the name that they give it, and the modules from which they take everything.
    uses: dict[str, Name] = field(default_factory=dict)
    globs: list[Name] = field(default_factory=list)

    def defines(self, item: str) -> bool:
        return bool(re.search(rf"\b(?:struct|enum|union|trait|type|fn|const|static|macro_rules!) {item}\b", self.code))

    def paths(self) -> Iterator[Name]:
        """Every path in it, but those of the re-exports: their users count as importing the defining file."""
        body = re.sub(r"\bpub(?:\(\w+\))? use [^;]*;", "", self.code)
        for tree in USE.findall(body):
            yield from (path for path, _ in leaves(tree))
        rest = USE.sub("", body)
        yield from (tuple(path.split("::")) for path in re.findall(r"(?<![\w:])\w+(?:::\w+)+", rest))
        words = set(re.findall(r"(?<![\w:.])(?:[A-Z]\w*|\w+(?=\())", rest))
        if self.globs:
            yield from ((word,) for word in words if not self.defines(word))


def leaves(tree: str) -> Iterator[tuple[Name, str]]:
    """The paths of a `use` tree, each with the name that it binds."""
    while (expanded := re.sub(r"([\w:]+::)\{([^{}]*)\}", distribute, tree)) != tree:
        tree = expanded
    for leaf in filter(str.strip, tree.split(",")):
        text, _, alias = leaf.strip().partition(" as ")
        path = tuple(text.removesuffix("::self").split("::"))
        yield path, alias or path[-1]


def distribute(group: re.Match[str]) -> str:
    return ",".join(group[1] + leaf.strip() for leaf in group[2].split(",") if leaf.strip())


def read(file: Path, name: Name, modules: dict[Name, Module]) -> None:
    """Adds a module and those that it declares. Of the ABIs' folders, which are alike, MPICH's stands for all."""
    module = modules[name] = Module(file, name, TEST_ITEM.sub("", NOT_CODE.sub("", file.read_text())))
    for tree in USE.findall(module.code):
        for path, bound in leaves(tree):
            if bound == "*":
                module.globs.append(path[:-1])
            else:
                module.uses[bound] = path
    for child in re.findall(r"\bmod (\w+);", module.code):
        stem = file.parent / ("mpich" if (*name, child) == ("abi", "chosen") else child)
        module.children.add(child)
        read(stem / "mod.rs" if stem.is_dir() else stem.with_suffix(".rs"), (*name, child), modules)


def resolve(
    modules: dict[Name, Module], module: Module, path: Name, seen: frozenset[Name] = frozenset()
) -> Module | None:
    """The module that defines what `path` means within `module`, unless that is outside the crate."""
    if not path:
        return module
    first, rest, step = path[0], path[1:], (*module.name, "", path[0])
    if first in ("crate", "super", "self"):
        start = {"crate": (), "super": module.name[:-1], "self": module.name}[first]
        return resolve(modules, modules[start], rest, seen)
    if step in seen:
        return None
    if first in module.children and (rest or first not in module.uses):
        return resolve(modules, modules[(*module.name, first)], rest, seen)
    if first in module.uses:
        return resolve(modules, module, module.uses[first] + rest, seen | {step})
    if module.defines(first):
        return module
    return next(filter(None, (resolve(modules, module, glob + path, seen | {step}) for glob in module.globs)), None)


def imports(source: Path) -> dict[Path, set[Path]]:
    """The files that each file imports, all relative to `source`."""
    modules: dict[Name, Module] = {}
    read(source / "lib.rs", (), modules)
    graph = {}
    for module in modules.values():
        targets = filter(None, (resolve(modules, module, path) for path in set(module.paths())))
        graph[module.file.relative_to(source)] = {to.file.relative_to(source) for to in targets if to is not module}
    return graph


def upward_imports(graph: dict[Path, set[Path]]) -> Iterator[str]:
    depth = {folder: row for row, folders in enumerate(["lib.rs", *LAYERS]) for folder in folders.split()}
    if unplaced := {file.parts[0] for file in graph} - depth.keys():
        yield f"LAYERS has no row for {', '.join(sorted(unplaced))}"
        return
    for file, targets in sorted(graph.items()):
        for target in sorted(targets):
            if depth[target.parts[0]] < depth[file.parts[0]]:
                yield f"{file} imports {target}, which is in a higher layer"


def cycles(graph: dict[Path, set[Path]]) -> Iterator[str]:
    """Cycles among the entries of each folder, where a subfolder counts as one entry.

    A folder's `mod.rs` is left out: it declares the entries and holds what they share, so it is read with each.
    """
    between: dict[Path, set[Path]] = {}
    for file, targets in sorted(graph.items()):
        for target in targets:
            fork = next(
                at for at, (ours, theirs) in enumerate(zip(file.parts, target.parts, strict=False)) if ours != theirs
            )
            importer, imported = Path(*file.parts[: fork + 1]), Path(*target.parts[: fork + 1])
            if "mod.rs" not in (importer.name, imported.name):
                between.setdefault(importer, set()).add(imported)
    while True:
        try:
            TopologicalSorter({entry: sorted(targets) for entry, targets in between.items()}).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            between[cycle[-2]].remove(cycle[-1])
            yield "a cycle of imports: " + " -> ".join(map(str, cycle))


def named_transports() -> Iterator[str]:
    for file in sorted([*ROOT.glob("src/**/*.rs"), *ROOT.glob("crates/*/src/**/*.rs")]):
        path = str(file.relative_to(ROOT))
        allowed = [lines for place, lines in MAY_NAME.items() if path.startswith(place)]
        patterns = [words for folder, words in TRANSPORTS.items() if not path.startswith(folder)]
        for number, line in enumerate(file.read_text().splitlines(), 1):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", line).lower()
            if any(re.search(pattern, words) for pattern in patterns) and not any(re.search(a, line) for a in allowed):
                yield f"{path}:{number} names a transport: {line.strip()}"


def main() -> int:
    graph = imports(ROOT / "src")
    faults = [*upward_imports(graph), *cycles(graph), *named_transports()]
    for fault in faults:
        print("FAIL", fault)
    if not faults:
        print(f"ok   {len(graph)} files, with {sum(map(len, graph.values()))} imports")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
