"""Find the user's objects by the names that the configuration gives them."""

import importlib
import json
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from sweeper.errors import ConfigError


def resolve(reference: str, folder: Path) -> Any:
    """Import `package.module:name`, `path/file.py:name` or `path/langgraph.json:graph`.

    Modules are looked up from `folder`, then the working directory, then as usual.
    """
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".json"):
            return _from_manifest(folder / source, name)
        _search(Path.cwd(), folder)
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
    if root == path.parent and root.name != "src":  # no package, or a namespace package
        root = next((parent for parent in path.parents if str(parent) in sys.path), root)
    _search(root)
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _from_manifest(path: Path, name: str) -> Any:
    manifest = json.loads(path.read_bytes())
    graphs = manifest.get("graphs", {})
    if name not in graphs:
        raise ConfigError(f"{path.name} has no graph {name!r}; it has: {', '.join(graphs) or 'none'}")
    _search(*(path.parent / item for item in manifest.get("dependencies", []) if item.startswith(".")))
    entry = graphs[name]
    return resolve(entry["path"] if isinstance(entry, dict) else entry, path.parent)
