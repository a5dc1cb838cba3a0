"""The parts of the build that pyproject.toml cannot state: the packages and the C extension."""

from pathlib import Path

import numpy as np
from setuptools import Extension, find_packages, setup

EXTENSION = Path("core/opdock/_extension")
INCLUDE = Path("core/opdock/_backends/native/include")

BUNDLED = {
    f"opdock._bundled.{folder.parent.name}": folder.as_posix()
    for folder in sorted(Path("plugins").glob("*/opdock_*"))
    if (folder / "__init__.py").exists()
}

setup(
    packages=[*find_packages("core"), *BUNDLED],
    package_dir={"opdock": "core/opdock", **BUNDLED},
    include_package_data=False,
    package_data={
        "opdock": ["py.typed", "*.pyi"],
        "opdock._backends.native": ["include/opdock/*.h"],
        "opdock._backends.opencl": ["include/*.cl"],
        **{package: ["*.c", "*.h", "*.cl"] for package in BUNDLED},
    },
    ext_modules=[
        Extension(
            "opdock._runtime",
            sources=sorted(map(str, EXTENSION.glob("*.c"))),
            depends=sorted(map(str, [*EXTENSION.glob("*.h"), INCLUDE / "opdock/abi.h"])),
            include_dirs=[str(INCLUDE), np.get_include()],
            extra_compile_args=["-std=gnu11", "-O3", "-g0", "-fvisibility=hidden", "-pthread"],
            extra_link_args=["-pthread"],
        )
    ],
)
