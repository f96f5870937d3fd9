# Every target does its own set-up, in .venv and in the user's cache folder.
PYTHON ?= python3
BIN := .venv/bin
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' koord/__init__.py)
IMAGE ?= localhost/koordinator:$(VERSION)
# The first one found.
BUILDER ?= $(firstword $(foreach tool,docker podman buildah,$(shell command -v $(tool))))

FULL := test test-strict test-faults test-leadership test-migration test-descheduling test-hardware test-agent \
	test-recommender test-doctor test-status test-monitoring test-oldest test-rights soak test-vela test-slow test-guest
.PHONY: $(FULL) demo test-unit test-cluster test-placement test-full bench lint generate image clean

demo: .venv/installed
	@$(BIN)/koordctl sandbox run -- $(BIN)/python scripts/demo.py

test: test-unit test-cluster test-placement

test-unit: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal tests/unit
	$(BIN)/pytest -q tests/cgroups

test-cluster: .venv/installed-dev
	$(BIN)/koordctl sandbox run -- $(BIN)/pytest -q tests/cluster

# With the webhook failing closed, and every optional part switched on.
STRICT := --set webhook.failurePolicy=Fail --set 'applicationNamespaces={platform}' --set \
	agent.predictionColdStart=10s --set liveChanges=true --set agent.resctrl=true --set \
	'featureGates=ColocationProfileController=true\,NodeMutatingWebhook=true\,NodeValidatingWebhook=true\,ReservationMutatingWebhook=true'
test-strict: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 1 --no-vela $(STRICT) -- $(BIN)/pytest -q tests/cluster/strict

# Managers that are killed, frozen and cut off, and an API server that restarts.
test-faults: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 0 --no-addon -- $(BIN)/pytest -q tests/cluster/faults

# The real kube-scheduler, our extender and the descheduler, on nodes and reports that the tests make up.
test-placement: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 0 --set scheduler.placeholders=true --set descheduler.enabled=true -- \
		$(BIN)/pytest -q tests/cluster/placement

# Extenders that are killed while they bind, and leaders that change under load.
test-leadership: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 0 --no-addon -- $(BIN)/pytest -v tests/cluster/leadership

# Many jobs at once on made-up nodes, with the descheduler killed at each step.
test-migration: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 0 -- $(BIN)/pytest -v tests/cluster/migration

# A real node that is overloaded, and a client that calls its pods' Service throughout.
test-descheduling: .venv/installed-dev
	$(BIN)/koordctl sandbox run --no-vela --set descheduler.enabled=true -- $(BIN)/pytest -v tests/cluster/descheduling

# A real node that pins a pod, reports its topology, and hands out a device.
test-hardware: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 1 --no-vela --set agent.kubeletDir=/var/lib/kubelet \
		--set agent.memoryLocality=true -- $(BIN)/pytest -v tests/cluster/hardware

# A hundred pod starts, a memory leak, and an agent, a guard and a kubelet that are killed.
test-agent: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 1 --no-vela -- $(BIN)/pytest -v tests/cluster/long

# Advice on real pods, with a real Prometheus, through a rollout and a change of leader.
test-recommender: .venv/installed-dev
	@$(BIN)/python -m tests.prometheus
	$(BIN)/koordctl sandbox run --no-vela --set recommender.floors.memory=16Mi \
		--set recommender.prometheusURL=http://10.77.0.1:9090 -- $(BIN)/pytest -v tests/cluster/recommender

# Faults that are planted before and after installing. It ends with the addon broken.
test-doctor: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 1 --no-vela --no-addon -- $(BIN)/pytest -v tests/cluster/doctor

# status beside real agents that suppress, evict and fall silent.
test-status: .venv/installed-dev
	$(BIN)/koordctl sandbox run --no-vela --set descheduler.enabled=true -- $(BIN)/pytest -v tests/cluster/status

# Every query of the dashboard and the alerts, on a real Prometheus that scrapes the sandbox.
test-monitoring: .venv/installed-dev
	@$(BIN)/python -m tests.cluster.monitoring.scraping
	$(BIN)/koordctl sandbox run --no-vela --set descheduler.enabled=true -- $(BIN)/pytest -v tests/cluster/monitoring

# Ten minutes of faults, with every feature on. SEED=N repeats a run's faults, and SECONDS=N sets its length.
SOAK := --set descheduler.enabled=true --set liveChanges=true --set scheduler.placeholders=true --set \
	agent.kubeletDir=/var/lib/kubelet --set agent.memoryLocality=true --set agent.predictionColdStart=10s --set \
	'featureGates=AllAlpha=true\,ColocationProfileSkipMutatingResources=false\,ColocationProfileSkipValidatingPriority=false\,DisableExtendedResourceSpec=false'
soak: .venv/installed-dev
	SOAK_SEED=$(SEED) SOAK_SECONDS=$(SECONDS) $(BIN)/koordctl sandbox run --no-vela $(SOAK) -- $(BIN)/pytest -qs tests/cluster/soak

# The core of the cluster tests, on the oldest Kubernetes that is supported.
test-oldest: .venv/installed-dev
	$(BIN)/koordctl sandbox run --kubernetes 1.25 --no-vela -- $(BIN)/pytest -q $(foreach part,the_loop admission \
		validation manager protection reservations cleanup,tests/cluster/test_$(part).py)

# The rights that a healthy cluster seldom needs.
test-rights: .venv/installed-dev
	$(BIN)/koordctl sandbox run --nodes 0 --set descheduler.enabled=true --set scheduler.reservations.gcDurationSeconds=1 \
		-- $(BIN)/pytest -v tests/cluster/rights

# These are skipped unless vela and vela-core are on PATH.
test-vela: .venv/installed-dev
	$(BIN)/koordctl sandbox run --no-addon -- $(BIN)/pytest -v tests/vela

test-slow: .venv/installed-dev
	$(BIN)/pytest -v tests/slow

test-guest: .venv/installed-dev
	$(BIN)/pytest -v tests/guest

# Every sandbox leaves its audit log in .audit, and the last step reads them all.
test-full: export KOORD_SANDBOX_AUDIT := $(CURDIR)/.audit
test-full:
	rm -rf .audit
	$(MAKE) $(FULL)
	$(BIN)/pytest -v tests/audit

# UPSTREAM=path/to/koordlet adds Koordinator's agent. It redraws the README's chart.
bench: .venv/installed
	$(BIN)/python -m benchmarks.latency --chart docs/latency.svg $(if $(UPSTREAM),--upstream $(UPSTREAM))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/installed
	$(BIN)/koordctl sandbox run --nodes 0 --no-addon -- $(BIN)/python scripts/generate.py

image:
	$(if $(BUILDER),,$(error make image needs docker, podman or buildah; install one))
	$(BUILDER) build $(if $(BASE),--build-arg BASE=$(BASE)) $(BUILD_FLAGS) --tag $(IMAGE) .

clean:
	rm -rf .venv dist .audit .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || \
		{ echo "Python 3.11 or later is needed; name one with make PYTHON=..." >&2; exit 2; }
	@$(PYTHON) -m venv .venv >/dev/null 2>&1 || \
		{ rm -rf .venv; echo "$(PYTHON) cannot make a virtual environment; install python3-venv" >&2; exit 2; }

.venv/installed: .venv/pyvenv.cfg pyproject.toml
	@echo "Installing into .venv (once) ..." >&2
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/pyvenv.cfg pyproject.toml
	@echo "Installing into .venv, with the test tools (once) ..." >&2
	@$(BIN)/pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@
