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
FORTRAN_FILES := mpif.h mpi.mod mpi_ext.mod mpi_f08.mod mpi_f08_ext.mod
LIBRARY := $(CARGO) rustc --profile $(PROFILE) --lib --crate-type staticlib
# The linker's flags for a library that loads $(1) from its own folder.
NEEDING = -Wl,--no-as-needed build/lib/$(1) -Wl,--as-needed,-rpath,\$$ORIGIN
GENERATED := include/mpi.h include/mpi_abi/mpi.h include/ompi/mpi.h docs/functions.md
GENERATOR := $(CARGO) run --quiet -p volley-generator --features header
LINTERS := $(TARGET)/linters/bin
PYTHON_FILES = $(sort $(shell git ls-files '*.py'; git grep -l '^\#!/usr/bin/env python3$$'))
export PREFIX ?= /usr/local
# The oldest glibc that `make dist` and `make wheel` suit, and the root folder of a system that has it.
GLIBC ?= 2.28
GLIBC_ROOT ?= $(TARGET)/glibc-$(GLIBC)
# More flags for the C compiler, wherever it links a file of the prefix.
export LINK_FLAGS ?=

.PHONY: all mpich standard open-mpi fortran open-mpi-fortran audit tools demo bench conformance install uninstall portable dist wheel header lint fresh test test-scale test-recovery test-verbs unit-test loom fuzz c-test script-test clean

# Cargo leaves each library at the same path.
.NOTPARALLEL:

all: mpich $(ABIS) $(FORTRAN) $(if $(filter open-mpi,$(ABIS)),$(FORTRAN:%=open-mpi-%)) tools

mpich:
	$(LIBRARY)
	@scripts/link $(OUT)/libvolley.a build/lib libmpi.so.12 libmpich.so.12
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@install -C -D -m 644 -t build/include include/mpi.h include/mpi-ext.h

standard:
	$(LIBRARY) --features standard-abi
	@scripts/link $(OUT)/libvolley.a build/lib libmpi_abi.so.1
	@ln -sf libmpi_abi.so.1 build/lib/libmpi_abi.so
	@install -C -D -m 644 -t build/include/mpi_abi include/mpi_abi/mpi.h include/mpi-ext.h
	@mkdir -p build/bin && ln -sf volley build/bin/mpicc_abi && ln -sf volley build/bin/mpicxx_abi

# The aliases are the names that Open MPI 4.1 had for persistent collectives.
open-mpi:
	$(LIBRARY) --features open-mpi-abi
	@ALIASES=src/abi/open_mpi/aliases scripts/link $(OUT)/libvolley.a build/lib libmpi.so.40
	@install -C -D -m 644 -t build/include/ompi include/ompi/mpi.h include/mpi-ext.h
	@mkdir -p build/lib/ompi && [ -e build/lib/ompi/libmpi.so ] || echo 'INPUT(../libmpi.so.40)' > build/lib/ompi/libmpi.so
	@mkdir -p build/bin && ln -sf volley build/bin/mpicc_ompi && ln -sf volley build/bin/mpicxx_ompi

# The soname is not MPICH's, since a program built on MPICH's modules must keep MPICH's library.
ifeq ($(shell $(FC) -fallow-argument-mismatch -E -cpp -dM -x f95 /dev/null 2> /dev/null | grep -c __GFORTRAN__),0)
fortran open-mpi-fortran:
	@echo "Leaving out the Fortran bindings: they need gfortran 10 or later, and FC is '$(FC)'."
else
fortran: mpich $(MODULES)/mpich/modules.a
	$(CARGO) build --profile $(PROFILE) -p volley-fortran
	@LIBRARIES='-Lbuild/lib -lmpi -Wl,-rpath,$$ORIGIN' ALIASES=$(MODULES)/mpich/aliases \
	  scripts/link '$(OUT)/libvolley_fortran.a $(MODULES)/mpich/modules.a' build/lib libvolleyfort.so.1
	$(CC) -O2 -fPIC -Wall -Wextra -c crates/fortran/startup.c -o build/lib/volleyfort-startup.o
	@install -m 644 crates/fortran/libmpifort.ld build/lib/libmpifort.so
	@install -C -D -m 644 $(MODULES)/mpich/mpif-interfaces.h build/include/volley/mpif.h
	@install -C -m 644 include/mpif-ext.h $(addprefix $(MODULES)/mpich/,$(FORTRAN_FILES)) build/include
	@mkdir -p build/bin && for tool in mpifort mpif90 mpif77; do ln -sf volley build/bin/$$tool; done

# The first library has all procedures, and the last what the modules define. Each brings in the one before it.
open-mpi-fortran: open-mpi $(MODULES)/open_mpi/modules.a
	$(CARGO) build --profile $(PROFILE) -p volley-fortran --features open-mpi-abi
	@LIBRARIES="$(call NEEDING,libmpi.so.40)" ALIASES=$(MODULES)/open_mpi/aliases \
	  scripts/link $(OUT)/libvolley_fortran.a build/lib libmpi_mpifh.so.40
	@$(CC) $(LINK_FLAGS) -shared -Wl,-soname,libmpi_usempi_ignore_tkr.so.40 $(call NEEDING,libmpi_mpifh.so.40) \
	  -o build/lib/libmpi_usempi_ignore_tkr.so.40
	@LIBRARIES="$(call NEEDING,libmpi_usempi_ignore_tkr.so.40)" \
	  scripts/link $(MODULES)/open_mpi/modules.a build/lib libmpi_usempif08.so.40
	$(CC) -O2 -fPIC -Wall -Wextra -DOPEN_MPI_ABI -c crates/fortran/startup.c -o build/lib/volleyfort-ompi-startup.o
	@for name in mpi mpi_mpifh mpi_usempi_ignore_tkr mpi_usempif08; do \
	  install -m 644 crates/fortran/libmpi-ompi.ld build/lib/ompi/lib$$name.so; done
	@install -C -D -m 644 $(MODULES)/open_mpi/mpif-interfaces.h build/include/ompi/volley/mpif.h
	@install -C -m 644 include/mpif-ext.h $(addprefix $(MODULES)/open_mpi/,$(FORTRAN_FILES) mpi_f08_types.mod) build/include/ompi
	@ln -sf volley build/bin/mpifort_ompi
endif

# The generator runs every time, and leaves alone what has not changed.
$(MODULES)/mpich/modules.f90: mpich
$(MODULES)/open_mpi/modules.f90: open-mpi
$(MODULES)/%/modules.f90:
	$(CARGO) run --quiet -p volley-generator --bin fortran $* $(@D)

$(MODULES)/%/modules.a: $(MODULES)/%/modules.f90
	$(FC) -O2 -fPIC -ffree-line-length-none -I include -J $(@D) -c $< -o $(@D)/modules.o
	@ar rcs $@ $(@D)/modules.o

# Always optimized: that removes the core library's unwinding code, which could not be linked without a C library.
audit:
	$(CARGO) rustc --release -p volley-audit --features freestanding --crate-type cdylib -- \
	  -C strip=symbols -C link-arg=-nostdlib -C link-arg=-Wl,--no-undefined
	@install -C -D $(TARGET)/release/libvolley_audit.so build/lib/volley/audit.so
	@install -C -m 644 crates/audit/valgrind.supp build/lib/volley
	$(CC) $(LINK_FLAGS) -O2 -fPIC -shared -Wall -Wextra -Werror crates/audit/children.c -ldl -o build/lib/volley/children.so
	$(CC) $(LINK_FLAGS) -O2 -fPIC -shared -Wall -Wextra -Werror crates/audit/blocks.c -ldl -o build/lib/volley/blocks.so

tools: audit
	$(CARGO) rustc --profile $(PROFILE) -p volley-tools --bin volley -- $(LINK_FLAGS:%=-C link-arg=%)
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
conformance: all
	conformance/run $(SUITES)

# Under sudo, where there is usually no cargo, this installs what `make` has built.
install: $(if $(shell command -v $(CARGO)),all)
	packaging/install build

uninstall:
	packaging/install --remove

$(TARGET)/glibc-%:
	packaging/sysroot $* $@

# Links build/ again, against the old glibc. The libraries are not compiled again: only linking picks a symbol's version.
# The compiler would look in its own folders before those of --sysroot, so -B and -L come first.
portable: $(GLIBC_ROOT)
	$(MAKE) all LINK_FLAGS='--sysroot=$< -B$</usr/lib64 -L$</usr/lib64'
	packaging/check-glibc build $(GLIBC)

dist: portable
	packaging/dist build volley-$(VERSION)-linux-$$(uname -m)

wheel: portable
	packaging/wheel build $(VERSION) $(GLIBC)

header:
	$(GENERATOR)
	$(CARGO) run --quiet -p volley-tools -- info --markdown > docs/settings.md

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --features volley-generator/header -- -D warnings
	$(CARGO) clippy --features standard-abi -- -D warnings
	$(CARGO) clippy -p volley -p volley-fortran --features open-mpi-abi -- -D warnings
	$(CARGO) clippy -p volley-audit --features freestanding -- -D warnings
	$(LINTERS)/ruff format --quiet --no-cache --diff $(PYTHON_FILES)
	$(LINTERS)/ruff check --quiet --no-cache $(PYTHON_FILES)
	$(LINTERS)/mypy --strict --cache-dir $(TARGET)/mypy $(filter %.py,$(PYTHON_FILES))
	for script in $(filter-out %.py,$(PYTHON_FILES)); do $(LINTERS)/mypy --strict --cache-dir $(TARGET)/mypy $$script || exit; done

# Fails if the generator had something to do. tests/command.sh checks the table of settings.
fresh:
	@before=$$(cat $(GENERATED) | cksum) && $(GENERATOR) && [ "$$before" = "$$(cat $(GENERATED) | cksum)" ] \
	  || { echo "Generated files were stale: commit what 'make header' has written." >&2; exit 1; }

test:
	scripts/prerequisites
	@# An optimized library is compiled on one core, so the other checks run beside it. Each of those builds once.
	$(MAKE) all & CARGO_INCREMENTAL=0 nice $(MAKE) fresh lint unit-test loom; \
	  checked=$$?; wait $$! && exit $$checked
	$(MAKE) c-test script-test

unit-test:
	$(CARGO) test --workspace --exclude volley-models --tests

loom:
	$(CARGO) test --profile quick -p volley-models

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

# 100,000 simulated jobs in which ranks die, in processes of 200 each, and 1,000 real ones on each of two transports.
test-recovery: all
	$(CARGO) test --profile quick --lib --no-run
	seq 0 200 99999 | SEEDS=5 xargs -P "$$(nproc)" -I % env FIRST_SEED=% $(CARGO) test -q --profile quick --lib survivors_agree
	tests/recovery/run 1000
	VOLLEY_TRANSPORT=tcp VOLLEY_TCP_INTERFACE=lo tests/recovery/run 1000

# The whole C suite over an emulated verbs device. `make test` runs a short part of it.
test-verbs: all
	bash tests/suite-on-verbs.sh --all

clean:
	rm -rf build $(TARGET)
