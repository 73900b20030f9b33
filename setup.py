"""Builds the Cython core. Everything else is declared in pyproject.toml."""

import os
import platform
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("phyloboot/_kernels")
# Never -march=native or -ffast-math: a wheel must run anywhere, and give one answer.
FLAGS = ["-O3", "-g1", "-fno-math-errno", "-fno-wrapv", "-Wno-psabi"]
SANITIZE = bool(os.environ.get("PHYLOBOOT_SANITIZE"))  # set by `make sanitize`
if SANITIZE:
    FLAGS += ["-O1", "-DSANITIZE", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
ENGINES = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    ENGINES |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}
if platform.system() == "Darwin":
    # A universal2 Python would compile for both architectures, and ARM has no -march=x86-64-v3.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")

core = Extension(
    "phyloboot._core",
    ["phyloboot/_core.pyx"],
    include_dirs=[np.get_include()],
    library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
    libraries=["npyrandom", "m"],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    extra_compile_args=FLAGS,
)
engines = [
    Extension(
        f"phyloboot._kernels.{name}",
        [str(KERNELS / f"{name}.pyx")],
        include_dirs=[str(KERNELS)],
        depends=[str(KERNELS / "vector.h")],
        # The kernels count on inlining to turn constant arguments into separate loops.
        define_macros=[("CYTHON_INLINE", "inline __attribute__((always_inline))")],
        extra_compile_args=FLAGS + flags,
    )
    for name, flags in ENGINES.items()
]

setup(
    ext_modules=cythonize(
        [core, *engines],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "initializedcheck": SANITIZE,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
