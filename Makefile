PYTHON ?= python3
TORCH ?= torch
BIN := .venv/bin
# Named for what it was made with, so that sourcing ROS later makes the environment again.
READY := .venv/ready-$(or $(ROS_DISTRO),wheels)
HAS_CUDA_TORCH = $(shell $(PYTHON) -c 'import torch; print("yes" * torch.cuda.is_available())' 2>/dev/null)
SHARES_SYSTEM = $(ROS_DISTRO)$(HAS_CUDA_TORCH)
HAS_NUMPY_1 = $(shell $(PYTHON) -c 'import numpy; print("yes" * (numpy.__version__ < "2"))' 2>/dev/null)
# What the system built against numpy 1 fails under a venv's numpy 2.
NUMPY = $(and $(SHARES_SYSTEM),$(HAS_NUMPY_1),'numpy<2')

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: test demo benchmark reference weights

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m pytest --ignore test/nodes -n 2 --dist loadfile
	$(BIN)/python -m pytest test/nodes -n 2 --dist loadfile --no-loadscope-reorder

# Paths reach the shell through the environment, so that spaces and quotes in them stay text.
demo: export DEMO_BAG := $(value BAG)
demo: $(READY)
	$(BIN)/adaptive-depth demo $${DEMO_BAG:+"$$DEMO_BAG"}

benchmark: $(READY)
	$(BIN)/python -m benchmarks.speed

reference: $(READY)
	$(BIN)/python -m scripts.reference

weights: export TRAINING_DATA := $(value DATA)
weights: $(READY)
	$(BIN)/python -m scripts.train_shipped "$$TRAINING_DATA"

# A sourced ROS needs the system's packages. A system torch that has CUDA, as JetPack's does, is kept.
$(READY): setup.py requirements-dev.txt requirements-ros.txt
	$(if $(filter-out $@,$(wildcard .venv/ready-*)),rm -r .venv)
	$(PYTHON) -m venv $(if $(SHARES_SYSTEM),--system-site-packages) .venv
	$(BIN)/pip install --quiet $(if $(HAS_CUDA_TORCH),,'$(TORCH)') $(NUMPY) -r requirements-dev.txt $(if $(ROS_DISTRO),,-r requirements-ros.txt)
	@# The speed peer's runtime, and the export's second. Its dependency is a telemetry client.
	$(BIN)/pip install --quiet --no-deps openvino || echo 'No OpenVINO: its tests are skipped'
	$(if $(ROS_DISTRO),,$(BIN)/python -m scripts.build_messages || echo 'No tf2_msgs: nodes will not hear TF')
	touch $@
