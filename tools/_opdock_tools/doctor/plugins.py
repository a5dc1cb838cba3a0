"""Checks of the plugins, and of the compiler that builds their micro-kernels."""

from collections.abc import Iterator

from _opdock_backends.native import compiler, processor
from _opdock_backends.native.kernels import MicroKernel
from _opdock_backends.native.library import Library
from opdock._api.registry import default as registry
from opdock._base import settings
from opdock._base.errors import Error, PluginError
from opdock._declare.kernel import Kernel
from opdock._select.catalog import Plugin
from opdock._select.discovery import CORE_DISTRIBUTION
from ..overrides import Overrides, overrides_of
from .finding import Finding

_COMPILER_REMEDY = "Install GCC or Clang, or point CC at one."


def _best_libraries() -> list[tuple[Kernel, Library]]:
    """Each C source at the best ISA level that this processor has."""
    try:
        host = processor.host()
    except Error:  # a fault in the settings, which has its own finding
        return []
    best: dict[tuple[object, ...], tuple[Kernel, Library]] = {}
    operators = {operator.name: operator for operator in registry.operators()}
    for kernel in registry.kernels():
        micro_kernel = kernel._implementation
        if not isinstance(micro_kernel, MicroKernel):
            continue
        if not (micro_kernel.unmet(host, ()) or kernel._requires.unmet(host)):
            library = micro_kernel.library(operators[kernel.op], kernel.dtypes[0])
            best.setdefault((kernel.op, micro_kernel.source, kernel.dtypes), (kernel, library))
    return list(best.values())


def _is_waiting(library: Library) -> bool:
    """Whether it needs a compiler, and there is none."""
    try:
        return bool(library.unbuildable(probe=True))
    except (Error, OSError):  # an unreadable source, which is its plugin's fault
        return False


def check_lock() -> Finding | None:
    if not (path := settings.text("OPDOCK_LOCK")):
        return None
    try:
        registry.plugins()
    except PluginError as error:
        return Finding("lock", "fault", str(error), "Mend that, or unset OPDOCK_LOCK.")
    return Finding("lock", "ok", f"the plugins are those of {path}")


def check_compiler() -> Finding:
    fault = compiler.fault(probe=True)
    if not fault:
        return Finding("compiler", "ok", f"{compiler.find()} works")
    cause = fault.rpartition("; ")[0]
    waiting = sorted({kernel.op for kernel, library in _best_libraries() if _is_waiting(library)})
    if waiting:
        detail = f"{cause}, so the best kernels of {', '.join(waiting)} cannot be built"
        return Finding("compiler", "fault", detail, _COMPILER_REMEDY)
    return Finding("compiler", "note", f"{cause}; no micro-kernel in use needs to be built")


def check_plugins() -> Iterator[Finding]:
    registry._rehearse()
    catalog, libraries = registry._planner.catalog, _best_libraries()
    plugins = catalog.outcomes
    if not plugins:
        remedy = "Install opdock with pip, so that its entry points are found."
        yield Finding("plugins", "fault", "no plugin was found", remedy)
    for candidate, plugin in sorted(plugins.items(), key=lambda pair: pair[1].name):
        yield _check_plugin(plugin, overrides_of(catalog, candidate), libraries)


def _check_plugin(
    plugin: Plugin, overrides: Overrides, libraries: list[tuple[Kernel, Library]]
) -> Finding:
    name = f"plugin {plugin.name}"
    origin = " ".join(filter(None, [plugin.distribution, plugin.version])) or "this process"
    detail = f"from {origin}, {plugin.status}" + (f": {plugin.reason}" if plugin.reason else "")
    detail += f"; it overrides {overrides}" if any(overrides) else ""
    bundled = plugin.distribution == CORE_DISTRIBUTION
    mend = "Reinstall opdock" if bundled else f"Upgrade or uninstall {plugin.distribution}"
    remedy = f"{mend}, or name {plugin.name} in OPDOCK_DISABLE_PLUGINS."
    if plugin.status == "failed":
        return Finding(name, "fault", detail, remedy)
    if plugin.status == "shadowed" and not bundled:
        return Finding(name, "fault", detail, "Uninstall one of the two.")
    if plugin.status == "loaded":
        for kernel, library in libraries:
            try:
                if kernel.plugin == plugin.name and not _is_waiting(library):
                    library.entry(library.signatures[0])
            except (Error, OSError) as error:
                return Finding(name, "fault", f"{detail}\n{error}", remedy)
        if any(kernel.plugin == plugin.name and each.is_outdated for kernel, each in libraries):
            detail += ", as prebuilt for another opdock, so its math may have other last bits"
            return Finding(name, "note", detail, "Upgrade it, or let a C compiler build it again.")
        own = (kernel for kernel in registry.kernels() if kernel.plugin == plugin.name)
        if not bundled and any(kernel.backend == "opencl" for kernel in own):
            detail += f" (`opdock check {plugin.name}` builds its OpenCL kernels too)"
    return Finding(name, "note" if plugin.reason else "ok", detail)
