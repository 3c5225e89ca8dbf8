PYTHON ?= python3
PYTHON_310 ?= python3.10
# By default the files with fewest tests go last, and those are the longest.
SPREAD := --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
SOURCES := setup.py $(wildcard uav_matcher/*/*.pyx uav_matcher/*/native/*)

.PHONY: demo test test-jetpack lint

demo: .venv-demo/installed
	.venv-demo/bin/uav-matcher demo

test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest $(SPREAD)

# JetPack 6's versions. Real data, training and slow tests are left to `test`, for their time.
test-jetpack: .venv-jetpack/installed
	OMP_NUM_THREADS=1 UAV_MATCHER_DATA=none .venv-jetpack/bin/pytest $(SPREAD) \
		--ignore=test/training -m "not slow"

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv-demo/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: $(SOURCES) test/requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement test/requirements.txt --editable '.[cluster,train,test]'
	touch $@

.venv-jetpack/installed: $(SOURCES) test/requirements-jetpack.txt
	$(PYTHON_310) -m venv .venv-jetpack
	.venv-jetpack/bin/pip install --quiet --requirement test/requirements-jetpack.txt --editable '.[test]'
	touch $@
