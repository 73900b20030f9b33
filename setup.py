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
# Each engine, and the numbers of states that it is compiled for, as in bindings/engines.pxi.
ENGINES = {"many_problems": [4], "one_problem": [4, 8, 20, 32]}
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}
if platform.system() == "Darwin":
    # A universal2 Python would compile for both architectures, and ARM has no -march=x86-64-v3.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


def variant(engine: str, c_file: str, n_states: int, instruction_set: str) -> Extension:
    """An engine is turned into C once. Each variant includes that file under a name of its own."""
    name = f"{engine}_{n_states}_{instruction_set}"
    source = Path(c_file).with_name(f"{name}.c")
    if not source.exists():
        source.write_text(f'#define PyInit_{engine} PyInit_{name}\n#include "{engine}.c"\n')
    return Extension(
        f"phyloboot._kernels.{name}",
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[c_file, str(KERNELS / "vectors" / "vector.h")],
        define_macros=[
            (engine.upper(), None),
            ("STATES", str(n_states)),
            # The kernels count on inlining to turn constant arguments into separate loops.
            ("CYTHON_INLINE", "inline __attribute__((always_inline))"),
        ],
        extra_compile_args=FLAGS + INSTRUCTION_SETS[instruction_set],
    )


core, *engines = cythonize(
    [
        Extension(
            "phyloboot._core",
            ["phyloboot/_core.pyx"],
            include_dirs=[np.get_include()],
            library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
            libraries=["npyrandom", "m"],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
            extra_compile_args=FLAGS,
        ),
        *(Extension(f"phyloboot._kernels.{e}", [str(KERNELS / f"{e}.pyx")]) for e in ENGINES),
    ],
    build_dir="build",
    compiler_directives={
        "language_level": 3,
        "boundscheck": SANITIZE,
        "wraparound": False,
        "initializedcheck": SANITIZE,
        "cdivision": True,
        "auto_pickle": False,
    },
)
variants = [
    variant(name, engine.sources[0], n_states, instruction_set)
    for (name, state_counts), engine in zip(ENGINES.items(), engines, strict=True)
    for n_states in state_counts
    for instruction_set in INSTRUCTION_SETS
]
setup(ext_modules=[core, *variants], options={"build_ext": {"parallel": os.cpu_count()}})
