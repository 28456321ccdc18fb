"""Imports an estimator, and identifies the source files and package versions that determine its results."""

import ast
import importlib
import importlib.metadata
import importlib.util
import platform
import site
import sys
import sysconfig
from pathlib import Path

# Not sys.prefix, which can contain the user's own source files.
LIBRARY_DIRECTORIES = [
    Path(directory).resolve()
    for directory in [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent / "crashcart_environment.py",
        Path(__file__).parent / "crashcart_server.py",
    ]
]


def get_module_path(module: object) -> Path | None:
    # Not getattr, because some modules create attributes on demand.
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and Path(file).is_absolute() and Path(file).is_file() else None


def list_source_modules() -> dict[str, Path]:
    """Returns the imported modules that no package version identifies, such as local files and editable installs."""
    library_prefixes = tuple(str(directory) for directory in LIBRARY_DIRECTORIES)
    paths = {name: get_module_path(module) for name, module in list(sys.modules.items())}
    return {
        name: path
        for name, path in paths.items()
        if path
        and name.partition(".")[0] not in {*sys.stdlib_module_names, "sitecustomize", "usercustomize"}
        and not str(path).startswith(library_prefixes)
        and not str(path.resolve()).startswith(library_prefixes)
    }


def list_imports(module_name: str, path: Path) -> list[str]:
    """Returns the absolute module names in the import statements of `path`, including those inside functions."""
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative_name = "." * node.level + (node.module or "")
            parent = importlib.util.resolve_name(relative_name, sys.modules[module_name].__package__)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names


def import_dependencies(directory: str) -> set[str]:
    """Imports what the modules under `directory` could import later, and returns the top-level names."""
    scanned_modules, top_level_names = set(), set()
    while pending := {
        name: path
        for name, path in list_source_modules().items()
        if name not in scanned_modules and path.suffix == ".py" and path.is_relative_to(directory)
    }:
        scanned_modules.update(pending)
        for name in [name for module in pending.items() for name in list_imports(*module)]:
            try:
                importlib.import_module(name)
                top_level_names.add(name.partition(".")[0])
            except ImportError:
                pass  # An optional dependency, or an attribute instead of a submodule.
    return top_level_names


def get_package_version(name: str) -> str | None:
    try:
        return str(vars(sys.modules[name]).get("__version__") or importlib.metadata.version(name))
    except (importlib.metadata.PackageNotFoundError, TypeError, ValueError):
        return None


def import_estimator(estimator_name: str, directory: str) -> tuple[object, dict]:
    """Returns the class or factory called `estimator_name`, and a description of its environment."""
    sys.path.insert(0, directory)
    module_name, _, attribute_name = estimator_name.rpartition(".")
    factory = getattr(importlib.import_module(module_name), attribute_name)
    direct_imports = import_dependencies(directory) | {module_name.partition(".")[0]}
    source_modules = list_source_modules()
    package_names = {name for name in sys.modules if "." not in name and not name.startswith("_")}
    versions = {
        name: version
        for name in sorted(package_names - set(sys.stdlib_module_names) - set(source_modules))
        if (version := get_package_version(name))
    }
    return factory, {
        "pythonVersion": platform.python_version(),
        "packages": versions,
        "directImports": sorted(direct_imports & set(versions)),
        "packageFiles": [str(path) for name in versions if (path := get_module_path(sys.modules[name]))],
        "sourceFiles": sorted({str(path) for path in source_modules.values()}),
    }
