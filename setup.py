"""What pyproject.toml cannot state: the bundled plugins, the C extension and prebuilt kernels."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from setuptools import Extension, find_packages, setup
from setuptools.command.build import build

CORE = Path("core/opdock")
EXTENSION = CORE / "_extension"
INCLUDES = [CORE / "_backends/native/include", CORE / "_backends/include"]
SHARED_HEADERS = [INCLUDES[0] / "opdock/abi.h", INCLUDES[1] / "opdock/formats.h"]

BUNDLED = {
    f"opdock._bundled.{folder.parent.name}": folder
    for folder in sorted(Path("plugins").glob("*/opdock_*"))
    if (folder / "__init__.py").exists()
}
FOLDERS = {"opdock": CORE, **BUNDLED}


def shipped_files(folder: Path) -> list[str]:
    """All but build products and the extension's sources, so no kind of data file is forgotten."""
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        path.as_posix()
        for path in paths
        if path.suffix != ".so"
        and not any(
            part[0] == "." or part in ("__pycache__", EXTENSION.name) for part in path.parts
        )
    ]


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
        # Started in build_lib, Python imports the package that was just built.
        script = (
            "import sys; sys.path.insert(0, ''); from opdock._tools.prebuild import main; main()"
        )
        subprocess.run(
            [sys.executable, "-B", "-c", script, ".", *plugins], cwd=self.build_lib, check=True
        )


setup(
    cmdclass={"build": BuildWithKernels},
    entry_points={
        "console_scripts": ["opdock = opdock._tools.cli:main"],
        "pytest11": ["opdock = opdock.testing._pytest_plugin"],
        "opdock.plugins": [f"{each.parent.name} = {module}" for module, each in BUNDLED.items()],
    },
    packages=[*find_packages("core"), *BUNDLED],
    package_dir={package: folder.as_posix() for package, folder in FOLDERS.items()},
    include_package_data=False,
    package_data={package: shipped_files(folder) for package, folder in FOLDERS.items()},
    ext_modules=[
        Extension(
            "opdock._runtime",
            sources=sorted(map(str, EXTENSION.glob("*.c"))),
            depends=sorted(map(str, [*EXTENSION.glob("*.h"), *SHARED_HEADERS])),
            include_dirs=[*map(str, INCLUDES), np.get_include()],
            extra_compile_args=["-std=gnu11", "-O3", "-g0", "-fvisibility=hidden", "-pthread"],
            extra_link_args=["-pthread"],
        )
    ],
)
