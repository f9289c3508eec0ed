# `make test-fuzz` runs each libFuzzer target briefly, from the same seeds each time. FUZZ_RUNS=-1 runs without end.

FUZZ := $(BUILD)/tests/fuzz
FUZZ_CC ?= clang
FUZZ_RUNS ?= 100000
FUZZ_SOURCES := $(addprefix hal/,base/error.c base/file.c base/text.c loader/abi.c)

.PHONY: test-fuzz fuzz-selector fuzz-elf_check fuzz-manifest
test-fuzz: fuzz-selector fuzz-elf_check fuzz-manifest

$(FUZZ)/selector $(FUZZ)/elf_check: $(FUZZ)/%: hal/loader/%.c
$(FUZZ)/selector: $(wildcard hal/loader/selector_*.c)
$(FUZZ)/manifest: hal/resource/manifest.c hal/resource/manifest.h
$(FUZZ)/selector $(FUZZ)/elf_check $(FUZZ)/manifest: $(FUZZ)/%: tests/fuzz/%.c $(FUZZ_SOURCES) \
  $(wildcard tests/fuzz/*.h hal/base/*.h hal/loader/*.h)
	$(call say,CC) $(FUZZ_CC) $(LANGUAGE) -Ihal -Itests $(WARNINGS) -O1 -g -fsanitize=fuzzer,address,undefined \
	  -fno-sanitize-recover=all -o $@ $(filter %.c,$^)

# Each writes its first inputs into the current folder.
seed_selector = printf 'cuda:1, ROCm : 4294967296 ,gpu: Local ,cpu' >short && \
  printf 'a:uuid=GPU-01234567-89ab-cdef-0123-456789ABCDEF ?K.1 = /a%%2cb &n=,gpu: PCI = 00000000:3B:00.0,b:pci=3b:0.7?x=y,c' >named && printf '%01020d,cpu' 0 | sed 's/000000000/auto:12 ,/g' >long
seed_manifest = printf '\n// weir-manifest 1 0f 1 2\n// kernel k 1 8 4 1 0 0 1 64 2\n// restrict y 0\n// value n 4\n// kernel a 0 0 1 1 0 1 1 0 0\n// weir-end\n' >two && \
  { printf image; cat two; echo '// weir-image abc 5'; } >vendors
seed_elf_check = $(FUZZ_CC) -shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -xc /dev/null -o empty.so

fuzz-selector fuzz-elf_check fuzz-manifest: fuzz-%: $(FUZZ)/%
	@rm -rf $<.corpus && mkdir $<.corpus && cd $<.corpus && $(seed_$*)
	@$< -seed=1 -runs=$(FUZZ_RUNS) -max_len=2048 -artifact_prefix=$<- $<.corpus 2>$<.log \
	  && echo "$*: $$(tail -n 1 $<.log)" || { tail -n 50 $<.log; exit 1; }
