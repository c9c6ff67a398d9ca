# Shortcuts for CMake. BUILD names the build folder and PYTHON the interpreter, and CMAKE_FLAGS and
# CTEST_FLAGS are passed on.
BUILD ?= build
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
PYTHON ?= python3
RELEASE_ARCHITECTURES ?= 75;80;90;100;110;120
COVERAGE_FLOOR ?= 95
SANITIZER_TOOLS ?= memcheck racecheck initcheck

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: demo test test-full coverage test-aarch64 reference sample-models dist bench \
        bench-python sanitize-gpu lint clean environment

# The Python package is built with, and runs on, a virtual environment or the one for tests.
test_python = $(patsubst -DROWKERN_TEST_PYTHON=%,%,$(filter -DROWKERN_TEST_PYTHON=%,$(CMAKE_FLAGS)))
interpreter = $(or $(test_python),$(abspath $(BUILD))/venv/bin/python)

# $(call build,with tests,with benchmark,target)
build = cmake -S . -B $(BUILD) -DROWKERN_TESTS=$(1) \
              -DROWKERN_BENCH=$(2) -DROWKERN_PYTHON=AUTO -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
              -DPython_EXECUTABLE=$(interpreter) -DROWKERN_TEST_PYTHON=$(interpreter) \
              $(CMAKE_FLAGS) && \
        cmake --build $(BUILD) --parallel $(JOBS) --target $(3)
ctest = ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error \
              $(CTEST_FLAGS)
python = PYTHONPATH=$(BUILD)/python $(interpreter)

demo:
	@$(call build,OFF,OFF,digits)
	$(BUILD)/examples/digits

# It comes before the build, which needs NumPy's and DLPack's headers. Without it the C tests still
# run, and the Python tests show as skipped.
environment:
ifeq ($(test_python)$(filter -DROWKERN_PYTHON=OFF,$(CMAKE_FLAGS)),)
	-$(PYTHON) python/tests/environment.py make $(BUILD)/venv
endif

test: environment
	@$(call build,ON,OFF,all)
	$(ctest) -LE '^(full|repeat)$$'

test-full: environment
	@$(call build,ON,OFF,all)
	$(ctest)
	@$(MAKE) coverage

# The C suites that exercise src/, in a build of their own without CUDA.
covered = cluster context custom device exec formula fuzz guest jit memory objectives primitives trees vector
coverage:
	cmake -S . -B $(BUILD)/coverage $(CMAKE_FLAGS) -DROWKERN_TESTS=ON -DROWKERN_COVERAGE=ON \
	      -DCMAKE_C_COMPILER=gcc -DROWKERN_CUDA=OFF -DROWKERN_CPU_LEVELS= -DROWKERN_PYTHON=OFF
	cmake --build $(BUILD)/coverage --parallel $(JOBS) --target $(covered:%=tests_%)
	find $(BUILD)/coverage -name '*.gcda' -delete
	ctest --test-dir $(BUILD)/coverage --parallel $(JOBS) --output-on-failure --no-tests=error \
	      -L '^($(subst $() ,|,$(covered)))$$' -LE '^(full|m?gpu)$$' -E '[-_]mpi' $(CTEST_FLAGS)
	gcovr --config tools/gcovr.cfg --root . $(BUILD)/coverage/src -j $(JOBS) --print-summary \
	      --txt $(BUILD)/coverage/uncovered.txt --fail-under-line $(COVERAGE_FLOOR)

test-aarch64:
	@if command -v aarch64-linux-gnu-gcc >/dev/null && command -v qemu-aarch64 >/dev/null; then \
	    $(MAKE) test BUILD=$(BUILD)/aarch64 CTEST_FLAGS="-E '/(cuda|sim:1)' $(CTEST_FLAGS)" \
	        CMAKE_FLAGS="--toolchain cmake/aarch64-linux-gnu.cmake -DROWKERN_PYTHON=OFF $(CMAKE_FLAGS)"; \
	else echo "Skipped: this needs gcc-aarch64-linux-gnu and qemu-user"; fi

reference: environment
	@$(call build,OFF,OFF,python)
	REFERENCE=$(BUILD)/reference doxygen tools/Doxyfile
	$(python) -m pip install --quiet pdoc
	$(python) tools/python_reference.py $(BUILD)/reference/python

# These two are for a release.
dist:
	$(PYTHON) -m build -Ccmake.define.ROWKERN_CUDA=ON \
	    '-Ccmake.define.ROWKERN_CUDA_ARCHITECTURES=$(RELEASE_ARCHITECTURES)'

sample-models: environment
	@$(call build,OFF,OFF,python)
	$(python) tools/save_models.py

bench: environment
	@$(call build,OFF,ON,bench)
	@$(MAKE) bench-python
	$(python) bench/report/tables.py $(BUILD) $(BUILD)/bench/*.json

bench-python: environment
	@$(call build,OFF,OFF,python rowkern)
	@mkdir -p $(BUILD)/bench
	$(python) bench/python/peers.py --json $(BUILD)/bench/peers.json
	$(python) bench/python/gradient.py $(BUILD)/src/librowkern.so --json $(BUILD)/bench/gradient.json
	$(python) bench/python/primitives.py --json $(BUILD)/bench/primitives.json
	$(python) bench/python/rounds.py --json $(BUILD)/bench/rounds.json
	$(python) bench/python/trees.py --json $(BUILD)/bench/trees.json
	$(python) bench/python/formula.py --json $(BUILD)/bench/formula.json

# Left out: suites that fork or fill the card on purpose. Failed driver calls are no
# finding either, since tests provoke them.
sanitize-gpu: environment
	@$(call build,ON,OFF,all)
	for tool in $(SANITIZER_TOOLS); do \
	    ROWKERN_TEST_REQUIRE_GPU=1 \
	    ROWKERN_TEST_LAUNCHER="compute-sanitizer --tool $$tool --error-exitcode 1 --report-api-errors no" \
	    $(ctest) -L '^m?gpu$$' -LE '^(full|fork|exclusive)$$' || exit; \
	done

lint:
	tools/lint.sh $(BUILD)/lint

clean:
	rm -rf $(BUILD)
