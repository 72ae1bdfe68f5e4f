PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# One pass through every layer, on tiny models and recorded results, without a browser.
QUICK := tests/engine/test_passes.py tests/comparison/test_compare.py tests/comparison/test_sweeps.py \
	tests/presenters/test_random_links.py tests/quantities tests/core tests/released/test_files_of_17f4315.py \
	tests/test_private_interfaces.py tests/test_pins.py

.PHONY: run setup quick test test-all lint docs peers bench

run: $(READY)
	@$(BIN)/numlens prepare --model $(or $(MODEL),"$$($(BIN)/numlens models --opening)") || echo "Opening the app on its recorded results."
	$(BIN)/numlens app $(if $(MODEL),--model $(MODEL)) $(ARGS)

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("NumLens needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install $(PIP_FLAGS) -r requirements.txt
	$(BIN)/python -m pip install --no-deps -e .
	touch $@

# glibc would hand each freed tensor back to the system, and fault it in again.
quick test test-all: export MALLOC_MMAP_THRESHOLD_ = 33554432
quick test test-all: export MALLOC_TRIM_THRESHOLD_ = 268435456
quick: WHICH = -m "not slow" $(QUICK)
test: WHICH = -m "not slow"
test-all: peers
quick test test-all: $(READY)
	OMP_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false $(BIN)/python -m pytest -n 2 --dist loadgroup --no-loadscope-reorder $(WHICH) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# The manual as a site with search, in build/site. It fails on a broken link.
docs: $(READY)
	$(BIN)/typer numlens.cli.application utils docs --name numlens --title Commands --output docs/reference/commands.md
	$(BIN)/python docs/reference/links.py > docs/reference/links.md
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

peers: $(READY)
	$(BIN)/python -m pip install --quiet -c requirements.txt -e ".[bench]"

bench: peers
	$(BIN)/python -m benchmarks $(ARGS)
