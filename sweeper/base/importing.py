"""Find the user's objects by the names that the configuration gives them."""

import importlib
import json
import pkgutil
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from sweeper.base.errors import ConfigError

_graph_folders: set[Path] = set()  # those that are on the path only because a file in them was imported


def resolve(reference: str, folder: Path) -> Any:
    """Import `package.module:name`, `path/file.py:name` or `path/langgraph.json:graph`.

    Modules are looked up from `folder`, then the working directory, then as usual.
    """
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".json"):
            return _from_manifest(folder / source, name)
        _search(Path.cwd(), folder)
        _graph_folders.difference_update({Path.cwd().resolve(), folder.resolve()})
        module = _module_name(folder / source) if source.endswith(".py") else source
        return reduce(getattr, name.split("."), importlib.import_module(module))
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(f"cannot import {reference}: {type(error).__name__}: {error}") from error


def _search(*folders: Path) -> None:
    for folder in folders:
        if (entry := str(folder.resolve())) in sys.path:
            sys.path.remove(entry)
        sys.path.insert(0, entry)


def _module_name(path: Path) -> str:
    """The name under which the agent would import a file, since stored classes are found by that name."""
    path = path.resolve(strict=True)
    root = path.parent
    while (root / "__init__.py").exists():
        root = root.parent
    own = root
    if root == path.parent and root.name != "src":  # no package, or a namespace package
        root = next((up for up in path.parents if str(up) in sys.path and up not in _graph_folders), root)
    _take_precedence(own)
    _search(root)
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _take_precedence(folder: Path) -> None:
    """Let a file import the modules beside it, even if another graph's folder has modules of the same names.

    The folder goes after the installed packages, so that a file such as `email.py` in it hides none of them.
    """
    if str(folder) not in sys.path:
        _graph_folders.add(folder)
        sys.path.append(str(folder))
    for other in _graph_folders - {folder}:
        if str(other) in sys.path:
            sys.path.remove(str(other))
        sys.path.append(str(other))
        for name in _importable(folder) & _importable(other):
            for loaded, module in list(sys.modules.items()):
                is_theirs = Path(getattr(module, "__file__", None) or "/").is_relative_to(other)
                if loaded.partition(".")[0] == name and is_theirs:
                    del sys.modules[loaded]


def _importable(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _from_manifest(path: Path, name: str) -> Any:
    manifest = json.loads(path.read_bytes())
    graphs = manifest.get("graphs", {})
    if name not in graphs:
        raise ConfigError(f"{path.name} has no graph {name!r}; it has: {', '.join(graphs) or 'none'}")
    _search(*(path.parent / item for item in manifest.get("dependencies", []) if item.startswith(".")))
    entry = graphs[name]
    return resolve(entry["path"] if isinstance(entry, dict) else entry, path.parent)
