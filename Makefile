# Each target sets up .venv and rebuilds the core when it needs to.
PYTHON ?= python3
BIN = .venv/bin
KERNELS = setup.py phyloboot/_core.pyx $(wildcard phyloboot/_kernels/*.p[xy][idx] phyloboot/_kernels/*.h)

.PHONY: demo test lint benchmark build clean

demo: build
	$(BIN)/phyloboot infer data/primates.fasta --seed 1

test: build
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxi %.pxd,$(KERNELS))
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: build
	$(BIN)/python -m benchmarks

build: .venv/built

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "setuptools>=77" "cython>=3.1" "numpy>=2.0"
	$(BIN)/pip install -q --no-build-isolation -e ".[test,lint]"
	$(BIN)/python -m compileall -q phyloboot
	touch $@ .venv/built

.venv/built: .venv/installed $(KERNELS)
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

clean:
	rm -rf .venv build *.egg-info phyloboot/*.so phyloboot/_kernels/*.so
