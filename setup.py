"""What pyproject.toml cannot state: the bundled plugins, the C extensions, and generated files."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from setuptools import Extension, find_packages, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext

LAYERS = [
    "core/opdock",
    "backends/_opdock_backends",
    "fusion/_opdock_fusion",
    "tools/_opdock_tools",
]
PACKAGES = {folder.name: folder for folder in map(Path, LAYERS)}
BACKENDS = PACKAGES["_opdock_backends"]
EXTENSION = BACKENDS / "native/extension"
TRACER = PACKAGES["_opdock_fusion"] / "extension"
INCLUDES = [BACKENDS / "native/include", BACKENDS / "include"]
SHARED_HEADERS = [
    *INCLUDES[0].rglob("abi.h"),
    *INCLUDES[0].rglob("table.h"),
    INCLUDES[1] / "opdock/formats.h",
]
# Unaligned, the short copying loops gain or lose a tenth of their speed with unrelated edits.
OPTIMIZED = ["-O3", "-falign-functions=64", "-falign-loops=32"]

BUNDLED = {
    f"opdock._bundled.{folder.parent.name}": folder
    for folder in sorted(Path("plugins").glob("*/opdock_*"))
    if (folder / "__init__.py").exists()
}
FOLDERS = {**PACKAGES, **BUNDLED}


def shipped_files(folder: Path) -> list[str]:
    """All but build products and the extension's sources, so no kind of data file is forgotten."""
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        path.as_posix()
        for path in paths
        if path.suffix != ".so"
        and (folder / path).parent not in (EXTENSION, TRACER)
        and not any(part[0] == "." or part == "__pycache__" for part in path.parts)
    ]


def run_built(folders: list[Path], module: str, *arguments: str | Path) -> None:
    """Run one of the tools, from the packages in these folders."""
    first = [str(each.resolve()) for each in folders]
    script = (
        f"import runpy, sys; sys.path[:0] = {first}; runpy.run_module({module!r}, None, '__main__')"
    )
    subprocess.run([sys.executable, "-B", "-c", script, *arguments], check=True)


class BuildWithStub(build_ext):
    def run(self) -> None:
        super().run()
        sources = [each.parent for each in PACKAGES.values()]
        folders = sources if self.inplace else [Path(self.build_lib)]
        run_built(folders, "_opdock_tools.stub", *BUNDLED.values())


class BuildWithKernels(build):
    """Editable installs run only the subcommands, and so compile micro-kernels at first use."""

    def initialize_options(self) -> None:
        super().initialize_options()
        # A folder that outlived the build would carry deleted files into the next wheel.
        self.build_base = tempfile.mkdtemp(prefix="opdock-build-")
        atexit.register(shutil.rmtree, self.build_base, ignore_errors=True)

    def run(self) -> None:
        super().run()
        plugins = self.distribution.entry_points["opdock.plugins"]
        run_built([Path(self.build_lib)], "_opdock_tools.prebuild", self.build_lib, *plugins)


setup(
    cmdclass={"build": BuildWithKernels, "build_ext": BuildWithStub},
    entry_points={
        "console_scripts": ["opdock = _opdock_tools.cli:main"],
        "pytest11": ["opdock = _opdock_tools.kit.pytest_plugin"],
        "opdock.plugins": [f"{each.parent.name} = {module}" for module, each in BUNDLED.items()],
    },
    packages=[
        *(name for each in PACKAGES.values() for name in find_packages(each.parent)),
        *BUNDLED,
    ],
    package_dir={package: folder.as_posix() for package, folder in FOLDERS.items()},
    include_package_data=False,
    package_data={package: shipped_files(folder) for package, folder in FOLDERS.items()},
    ext_modules=[
        Extension(
            "_opdock_backends.native._runtime",
            sources=sorted(map(str, EXTENSION.glob("*.c"))),
            depends=sorted(map(str, [*EXTENSION.glob("*.h"), *SHARED_HEADERS])),
            include_dirs=[*map(str, INCLUDES), np.get_include()],
            extra_compile_args=["-std=gnu11", "-g0", "-fvisibility=hidden", "-pthread", *OPTIMIZED],
            extra_link_args=["-pthread"],
        ),
        Extension(
            "_opdock_fusion._tracer",
            sources=sorted(map(str, TRACER.glob("*.c"))),
            depends=sorted(map(str, TRACER.glob("*.h"))),
            include_dirs=[np.get_include()],
            extra_compile_args=["-std=gnu11", "-g0", "-fvisibility=hidden", "-fno-plt", *OPTIMIZED],
        ),
    ],
)
