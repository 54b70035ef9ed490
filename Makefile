# Always the whole workspace in one profile: anything else changes features and builds every dependency again.
CARGO_FLAGS := --release --locked --workspace
VENV := target/venv
PYTHON := PYTHONPATH=tests $(VENV)/bin/python
MICROMAMBA := micromamba create --quiet --yes --override-channels --channel conda-forge
# Named after their inputs, so that a kept `target` folder is never stale and never refreshed for nothing.
VENV_READY := $(VENV)/ready-$(shell cksum < tests/requirements.txt | cut -d' ' -f1)
JARS_READY := target/jars/ready-$(shell cksum < tests/cluster/pom.xml | cut -d' ' -f1)
SERVERS_READY := target/servers/ready-$(shell cksum < tests/servers/packages.txt | cut -d' ' -f1)
ZIG_READY := target/zig/ready-$(shell cksum < package/requirements.txt | cut -d' ' -f1)
MAVEN_FLAGS := $(if $(DORIS_API_VERSION),-Ddoris.api.version=$(DORIS_API_VERSION))

.PHONY: build jars dist dist-check cluster-setup test-setup demo test lint header bench bench-kernels faults fuzz

build:
	cargo build $(CARGO_FLAGS)

jars: build
	mvn --batch-mode --quiet -f ffi/java/pom.xml package $(MAVEN_FLAGS)

dist: $(ZIG_READY)
	PATH="$(abspath target/zig/bin):$$PATH" python3 package/tarball.py $(MAVEN_FLAGS)

dist-check: dist build test-setup target/old-glibc
	$(PYTHON) -m pytest tests/package
	LAKETAIL_PACKAGE="$$(echo target/dist/*/)" $(PYTHON) -m pytest

$(ZIG_READY):
	python3 -m venv --clear target/zig
	target/zig/bin/python -m pip install --quiet --disable-pip-version-check -r package/requirements.txt
	touch $@

target/old-glibc:
	mkdir -p target
	$(MICROMAMBA) --prefix "$$(realpath target)/old-glibc" sysroot_linux-$(subst x86_,,$(shell uname -m))=2.17

cluster-setup: $(VENV_READY) $(JARS_READY)

test-setup: cluster-setup $(SERVERS_READY)

$(VENV_READY):
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check -r tests/requirements.txt
	touch $@

$(JARS_READY):
	rm -rf target/jars
	mvn --batch-mode --quiet -f tests/cluster/pom.xml validate -Djars=$(abspath target/jars)
	touch $@

$(SERVERS_READY):
	mkdir -p target && rm -rf target/servers
	$(MICROMAMBA) --prefix "$$(realpath target)/servers" --file tests/servers/packages.txt
	touch $@

demo: build cluster-setup
	$(PYTHON) tests/demo.py

test: jars test-setup
	cargo test $(CARGO_FLAGS) --no-run
	timeout 10m cargo test $(CARGO_FLAGS)
	$(PYTHON) -m pytest $(PYTEST_FLAGS)

lint: $(VENV_READY)
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets --features laketail-fuzz/engine -- -D warnings
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy

header:
	LAKETAIL_WRITE_HEADER=1 cargo test $(CARGO_FLAGS) --lib the_header

bench: jars test-setup
	$(PYTHON) bench/harness/main.py $(BENCH_FLAGS)

bench-kernels:
	cargo bench --locked --workspace --bench kernels

faults: build test-setup
	FAULT_SCANS=200 $(PYTHON) -m pytest tests/suite/test_fault_run.py

FUZZ_TARGETS ?= $(notdir $(wildcard fuzz/corpus/*))
FUZZ_SECONDS ?= 300
fuzz:
	RUSTC_WORKSPACE_WRAPPER=$(abspath fuzz/instrument) cargo build $(CARGO_FLAGS) --features laketail-fuzz/engine --bin laketail-fuzz
	for name in $(FUZZ_TARGETS); do \
	  mkdir -p target/fuzz/$$name && FUZZ_TARGET=$$name target/release/laketail-fuzz -max_total_time=$(FUZZ_SECONDS) \
	    -timeout=10 -artifact_prefix=fuzz/corpus/$$name/ target/fuzz/$$name fuzz/corpus/$$name || exit; \
	done
