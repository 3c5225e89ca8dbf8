PYTHON ?= python3
SOURCES := setup.py $(wildcard $(addprefix uav_matcher/features/,*.pyx hamming.* voting.*))

.PHONY: demo test lint

demo: .venv-demo/installed
	.venv-demo/bin/uav-matcher demo

test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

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
	.venv/bin/pip install --quiet --requirement test/requirements.txt --editable '.[train,test]'
	touch $@
