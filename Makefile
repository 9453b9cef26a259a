# Each target sets up what it needs. PYTHON must be 3.11 to 3.14.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --progress-bar off
JS_TOOLS := tests/scripts/node_modules
LLAMA_PIN = $(shell grep -m1 -o '^llama-cpp-python==[0-9.]*' requirements.txt)

.PHONY: run setup test test-no-kernels lint test-reference test-sophgo test-arm fuzz stress bench

run: setup
	@exec $(BIN)/python app.py $(ARGS)

setup: .venv/ready

test: .venv/ready-test $(JS_TOOLS)/ready
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

# As a Mac runs, or a machine with no compiler: each engine, on ggml's own products.
NO_KERNELS_TESTS := $(addprefix tests/engines/,test_chat.py test_vision.py test_captions.py \
	worker/backends/test_whisper.py worker/backends/test_embedding.py worker/backends/lab/test_inspection.py)
test-no-kernels: .venv/ready-test
	QUARTET_KERNELS=false $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(NO_KERNELS_TESTS) $(ARGS)

lint: export PATH := $(CURDIR)/$(JS_TOOLS)/.bin:$(PATH)
lint: .venv/ready-test .venv/ready-lint $(JS_TOOLS)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -c "import gradio"  # writes the type stubs of its components
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.scripts.records
	tsc --project tests/scripts
	biome check --error-on-warnings

test-reference: .venv/ready-test .venv-peers/ready
	$(BIN)/python -m pytest -m reference $(ARGS)

SOPHGO ?= build/sophgo
test-sophgo: .venv/ready-test
	sh tests/engines/worker/backends/simulator/build.sh $(SOPHGO)
	SOPHGO_SIMULATOR=$(abspath $(SOPHGO)) $(BIN)/python -m pytest -m sophgo $(ARGS)

ARM ?= build/arm
test-arm: .venv/ready-test
	sh tests/arm/build.sh $(BIN)/python $(ARM)
	ARM_PYTHON=$(abspath $(ARM))/bin/python $(BIN)/python -m pytest -m arm tests/arm $(ARGS)

FUZZ_SECONDS ?= 20
fuzz: .venv/ready-test
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/python -m pytest --numprocesses 2 tests/fuzz $(ARGS)

stress: .venv/ready-bench
	$(BIN)/python -m benchmarks.stress $(ARGS)

bench: .venv/ready-bench .venv-peers/ready .venv-lens/ready .venv-openvino/ready .venv-peers/bin/llama-server
	$(BIN)/python -m benchmarks $(ARGS)

# llama.cpp goes first, built for this CPU and with the parts that never run hot left unoptimised.
.venv/ready: requirements.txt $(wildcard engines/*/requirements.txt)
	test -x $(BIN)/python || { $(PYTHON) native/systems.py && $(PYTHON) -m venv .venv; }
	$(BIN)/python native/systems.py
	$(PIP) --quiet 'pip>=25.1'
	@echo "The first install compiles llama.cpp, which takes about 4 minutes on two cores."
	CMAKE_ARGS="-DCMAKE_PROJECT_INCLUDE='$(CURDIR)/native/quick-build.cmake' $$CMAKE_ARGS" \
		$(PIP) $(LLAMA_PIN)
	$(PIP) --quiet -r requirements.txt -r engines/voice/requirements.txt
	touch $@

.venv/ready-%: pyproject.toml .venv/ready
	$(PIP) --quiet --group $*
	touch $@

$(JS_TOOLS)/ready: tests/scripts/package-lock.json
	cd tests/scripts && npm ci --no-audit --no-fund
	touch $@

.venv-peers/ready: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	touch $@

# TransformerLens would hold the other peers' transformers back.
.venv-lens/ready:
	$(PYTHON) -m venv .venv-lens
	.venv-lens/bin/python -m pip install --quiet transformer-lens
	touch $@

# So would OpenVINO's exporter.
.venv-openvino/ready:
	$(PYTHON) -m venv .venv-openvino
	.venv-openvino/bin/python -m pip install --quiet openvino-genai 'optimum-intel[openvino]'
	touch $@

.venv-peers/bin/llama-server: benchmarks/peers/build-llama-server.sh requirements.txt | .venv-peers/ready
	PATH="$(CURDIR)/.venv-peers/bin:$$PATH" sh $< $(LLAMA_PIN) $@
