# `make` leaves a usable prefix in build/. PROFILE is one of Cargo.toml's: release, quick or dev.
PROFILE ?= release
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
OUT := $(TARGET)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
TOOLS := mpiexec mpirun mpicc mpicxx mpic++ mpiCC
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# The libraries besides MPICH's. Each compiles the whole crate again, so only a release has them unless asked.
ABIS ?= $(if $(filter release,$(PROFILE)),standard open-mpi)
# `make FORTRAN=` leaves the Fortran bindings out, as the dev profile does unless given FORTRAN=fortran.
FORTRAN ?= $(if $(filter dev,$(PROFILE)),,fortran)
ifeq ($(origin FC),default)
FC := gfortran
endif
MODULES := $(TARGET)/fortran
LIBRARY := $(CARGO) rustc --profile $(PROFILE) --lib --crate-type staticlib
GENERATED := include/mpi.h include/mpi_abi/mpi.h docs/functions.md docs/settings.md
LINTERS := $(TARGET)/linters/bin
PYTHON_FILES = $(sort $(shell git ls-files '*.py'; git grep -l '^\#!/usr/bin/env python3$$'))
export PREFIX ?= /usr/local

.PHONY: all mpich standard open-mpi fortran audit tools demo bench conformance install uninstall dist header lint fresh test test-scale test-verbs unit-test loom fuzz c-test script-test clean

# Cargo leaves each library at the same path.
.NOTPARALLEL:

all: mpich $(ABIS) $(FORTRAN) tools

mpich:
	$(LIBRARY)
	@scripts/link $(OUT)/libvolley.a build/lib libmpi.so.12 libmpich.so.12
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@install -C -D -m 644 include/mpi.h build/include/mpi.h

standard:
	$(LIBRARY) --features standard-abi
	@scripts/link $(OUT)/libvolley.a build/lib libmpi_abi.so.1
	@ln -sf libmpi_abi.so.1 build/lib/libmpi_abi.so
	@install -C -D -m 644 include/mpi_abi/mpi.h build/include/mpi_abi/mpi.h
	@mkdir -p build/bin && ln -sf volley build/bin/mpicc_abi && ln -sf volley build/bin/mpicxx_abi

open-mpi:
	$(LIBRARY) --features open-mpi-abi
	@scripts/link $(OUT)/libvolley.a build/lib libmpi.so.40

# The soname is not MPICH's, since a program built on MPICH's modules must keep MPICH's library.
ifeq ($(shell $(FC) -fallow-argument-mismatch -E -cpp -dM -x f95 /dev/null 2> /dev/null | grep -c __GFORTRAN__),0)
fortran:
	@echo "Leaving out the Fortran bindings: they need gfortran 10 or later, and FC is '$(FC)'."
else
fortran: mpich $(MODULES)/modules.a
	$(CARGO) build --profile $(PROFILE) -p volley-fortran
	@LIBRARIES='-Lbuild/lib -lmpi -Wl,-rpath,$$ORIGIN' \
	  scripts/link '$(OUT)/libvolley_fortran.a $(MODULES)/modules.a' build/lib libvolleyfort.so.1
	$(CC) -O2 -fPIC -Wall -Wextra -c crates/fortran/startup.c -o build/lib/volleyfort-startup.o
	@install -m 644 crates/fortran/libmpifort.ld build/lib/libmpifort.so
	@install -C -D -m 644 $(MODULES)/mpif-interfaces.h build/include/volley/mpif.h
	@install -C -m 644 $(MODULES)/mpif.h $(MODULES)/mpi.mod $(MODULES)/mpi_f08.mod build/include
	@mkdir -p build/bin && for tool in mpifort mpif90 mpif77; do ln -sf volley build/bin/$$tool; done
endif

$(MODULES)/modules.f90: mpich
	$(CARGO) run --quiet -p volley-generator --bin fortran $(MODULES)

$(MODULES)/modules.a: $(MODULES)/modules.f90
	$(FC) -O2 -fPIC -ffree-line-length-none -J $(MODULES) -c $< -o $(MODULES)/modules.o
	@ar rcs $@ $(MODULES)/modules.o

# Always optimized: that removes the core library's unwinding code, which could not be linked without a C library.
audit:
	$(CARGO) rustc --release -p volley-audit --features freestanding --crate-type cdylib -- \
	  -C strip=symbols -C link-arg=-nostdlib -C link-arg=-Wl,--no-undefined
	@install -C -D $(TARGET)/release/libvolley_audit.so build/lib/volley/audit.so
	@install -C -m 644 crates/audit/valgrind.supp build/lib/volley
	$(CC) -O2 -fPIC -shared -Wall -Wextra -Werror crates/audit/children.c -o build/lib/volley/children.so

tools: audit
	$(CARGO) build --profile $(PROFILE) -p volley-tools
	@install -C -D $(OUT)/volley build/bin/volley
	@for tool in $(TOOLS); do ln -sf volley build/bin/$$tool; done
	@packaging/describe build $(VERSION)
	@echo $(PROFILE) > build/profile

demo: mpich tools
	build/bin/mpicc -O2 examples/pingpong.c -o build/pingpong
	build/bin/mpiexec -n 2 --bind-to core build/pingpong

# BENCH picks benchmarks and their options: see bench/README.md.
bench: mpich tools
	bench/run $(BENCH)

# Other projects' test suites, which take several minutes. SUITES picks some: see conformance/run --help.
conformance: mpich tools
	conformance/run $(SUITES)

# Under sudo, where there is usually no cargo, this installs what `make` has built.
install: $(if $(shell command -v $(CARGO)),all)
	packaging/install build

uninstall:
	packaging/install --remove

dist: all
	packaging/dist build volley-$(VERSION)-linux-$$(uname -m)

header:
	$(CARGO) run --quiet -p volley-generator --features header
	$(CARGO) run --quiet -p volley-tools -- info --markdown > docs/settings.md

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --features volley-generator/header -- -D warnings
	$(CARGO) clippy --features standard-abi -- -D warnings
	$(CARGO) clippy --features open-mpi-abi -- -D warnings
	$(CARGO) clippy -p volley-audit --features freestanding -- -D warnings
	$(LINTERS)/ruff format --quiet --no-cache --diff $(PYTHON_FILES)
	$(LINTERS)/ruff check --quiet --no-cache $(PYTHON_FILES)
	$(LINTERS)/mypy --strict --cache-dir $(TARGET)/mypy $(filter %.py,$(PYTHON_FILES))
	for script in $(filter-out %.py,$(PYTHON_FILES)); do $(LINTERS)/mypy --strict --cache-dir $(TARGET)/mypy $$script || exit; done

# Fails if `make header` had something to do.
fresh:
	@before=$$(cat $(GENERATED) | cksum) && $(MAKE) header && [ "$$before" = "$$(cat $(GENERATED) | cksum)" ] \
	  || { echo "Generated files were stale: commit what 'make header' has written." >&2; exit 1; }

test:
	scripts/prerequisites
	$(MAKE) fresh
	@# An optimized library is compiled on one core, so the unoptimized checks run beside it.
	$(MAKE) all & $(MAKE) lint unit-test; checked=$$?; wait $$! && exit $$checked
	$(MAKE) loom c-test script-test

unit-test:
	$(CARGO) test --workspace --exclude volley-models

loom:
	$(CARGO) test --release -p volley-models

# Ten minutes each for the launcher's replies, the transports' frames and TCP's records.
fuzz:
	scripts/fuzz

c-test: all
	c-tests/run

script-test: all
	tests/run

# Simulated jobs of 10,000 ranks, each in a process of its own for the files that it keeps open, and 1,000 real ranks.
test-scale: all
	for name in of_one of_a_hundred profiles_of; do $(CARGO) test --profile quick --lib -- --ignored --nocapture $$name || exit; done
	bash tests/scale.sh --all

# The whole C suite over an emulated verbs device. `make test` runs a short part of it.
test-verbs: all
	bash tests/suite-on-verbs.sh --all

clean:
	rm -rf build $(TARGET)
