# Always the whole workspace in one profile: anything else changes features and builds every dependency again.
CARGO_FLAGS := --release --locked --workspace
VENV := target/venv
PYTHON := PYTHONPATH=tests $(VENV)/bin/python
# Named after their inputs, so that a kept `target` folder is never stale and never refreshed for nothing.
VENV_READY := $(VENV)/ready-$(shell cksum < tests/requirements.txt | cut -d' ' -f1)
JARS_READY := target/jars/ready-$(shell cksum < tests/cluster/pom.xml | cut -d' ' -f1)
SERVERS_READY := target/servers/ready-$(shell cksum < tests/servers/packages.txt | cut -d' ' -f1)

.PHONY: build jars cluster-setup test-setup demo test lint header bench bench-kernels faults fuzz

build:
	cargo build $(CARGO_FLAGS)

jars: build
	mvn --batch-mode --quiet -f ffi/java/pom.xml package $(if $(DORIS_API_VERSION),-Ddoris.api.version=$(DORIS_API_VERSION))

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
	micromamba create --quiet --yes --prefix "$$(realpath target)/servers" --override-channels \
	  --channel conda-forge --file tests/servers/packages.txt
	touch $@

demo: build cluster-setup
	$(PYTHON) tests/demo.py

test: jars test-setup
	cargo test $(CARGO_FLAGS)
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
