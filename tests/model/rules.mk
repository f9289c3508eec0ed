# `make test-model` checks the models with spin: as they are, and with each NO_ switch that they have.
# `make model-pool-LARGE` is two cores and three workers together, in 15 million states and about 1.5 GB.

model_switches = $(sort $(shell grep -oE '\bNO_[A-Z_]+' tests/model/$(1).pml))
MODEL_RUNS := $(addprefix model-pool-,ONE_CORE TWO_WORKERS SURGE $(call model_switches,pool)) \
  $(addprefix model-queue-,ALL_STEPS $(call model_switches,queue)) \
  $(addprefix model-native-,CONCURRENT SERIAL $(call model_switches,native))

.PHONY: test-model model-pool-LARGE $(MODEL_RUNS)
test-model: $(MODEL_RUNS)

model-pool-LARGE $(MODEL_RUNS): model-%:
	@CC='$(CC)' tests/model/check.sh $(BUILD)/tests/model/$* tests/model/$(subst -,.pml ,$*)
