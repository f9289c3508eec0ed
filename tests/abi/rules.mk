# `make test-abi` compares the ABI with the record, which is of gcc on x86-64. `make record-abi` adds to the record.

.PHONY: describe-abi test-abi record-abi
describe-abi: $(LIBRARY)
	@tests/abi/describe.sh include $(LIBRARY) $(BUILD)/abi

test-abi: describe-abi
	python3 tests/abi/compare.py tests/abi/recorded $(BUILD)/abi
	python3 tests/abi/test_compare.py $(LIBRARY) --quiet

record-abi: describe-abi
	python3 tests/abi/compare.py tests/abi/recorded $(BUILD)/abi || [ $$? -eq 3 ]
	cp $(addprefix $(BUILD)/abi/,library.abi types.abi constants.txt) tests/abi/recorded
