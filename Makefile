PYTHON ?= python$(shell cat .python-version)
# What gets installed. CI sets it to the built wheel.
PACKAGE ?= -e .
PORT ?= 9100
BIN := .venv/bin
CLUSTER := .venv-cluster/bin
JARS := .cache/jars
# The job server must match the SDK: see tests/cluster/jars/flink.xml.
CLUSTER_BEAM := 2.77.0
PRISM := 2.79.0
FLINK := 2.1.3
export NO_GCE_CHECK := true

.PHONY: run demo test lint test-browser test-cluster bench bench-cluster

run: .venv/installed
	$(BIN)/heavyhitters top examples/access.log --key path --window 1m -n 3

demo: .venv/installed
	$(BIN)/python examples/demo.py | $(BIN)/heavyhitters top - --follow --format log --window 10s \
		--key 'subnet(client, 16)' --key 'route(path)' --key agent --serve $(PORT) >/dev/null

test: .venv/with-test
	$(BIN)/pytest

lint: .venv/with-dev .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .cache/typed
	$(BIN)/pip install -q --no-deps --no-compile --target .cache/typed $(lastword $(PACKAGE))
	cd .cache/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		-p heavyhitters.summaries -p heavyhitters.pipelines
	cd .cache/typed && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

# Needs chromium and prometheus on PATH.
test-browser: .venv/with-dev .venv/with-test
	$(BIN)/pytest tests/browser

# These two need Java 25 and Maven, and the tests Go.
test-cluster: cluster .cache/prism/prism
	$(CLUSTER)/pytest tests/cluster

bench-cluster: cluster
	$(CLUSTER)/python -m benchmarks.cluster

bench: .venv/with-bench .venv-peers/installed
	$(BIN)/python -m benchmarks $(ONLY)

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q $(PACKAGE)
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/pip install -q $(PACKAGE)[$*]
	touch $@

# The library's peers have no build for a later Python, and bounter's C is no longer standard.
.venv-peers/installed:
	PYENV_VERSION=3.13 python3.13 -m venv .venv-peers
	CFLAGS='-O2 -std=gnu17 -fpermissive' .venv-peers/bin/pip install -q bounter datasketches pyarrow
	.venv-peers/bin/pip install -q --no-deps tfx-bsl
	touch $@

.PHONY: cluster
cluster: .venv-cluster/installed $(JARS)/kafka $(JARS)/flink $(JARS)/flink-dist
	$(CLUSTER)/pip install -q --force-reinstall --no-deps $(lastword $(PACKAGE))

.venv-cluster/installed: setup.py
	$(PYTHON) -m venv .venv-cluster
	$(CLUSTER)/pip install -q apache-beam==$(CLUSTER_BEAM) pytest 'moto[server]' \
		'$(lastword $(PACKAGE))[aws]'
	touch $@

$(JARS)/%: tests/cluster/jars/%.xml
	rm -rf $@
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$@.part
	mv $@.part $@

.cache/prism/prism:
	GOBIN=$(CURDIR)/$(@D) go install github.com/apache/beam/sdks/v2/go/cmd/prism@v$(PRISM)

$(JARS)/flink-dist: | .venv-cluster/installed
	$(CLUSTER)/pip install -q --no-deps --target $@ apache-flink-libraries==$(FLINK)
