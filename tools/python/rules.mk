# `make python` stages the Python package in $(BUILD)/site, for the Python that PYTHON names or any later one. The
# package's folder is also an install of Weir. A wheel is this folder, without debug information.

.PHONY: python python-wheel-files
PYTHON ?= python3
PYTHON_INCLUDE = -isystem "$(shell "$(PYTHON)" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
PYTHON_SITE := $(BUILD)/site
PYTHON_STAGED := $(BUILD)/obj/python/staged

EXTENSION := $(BUILD)/obj/python/_native.abi3.so
EXTENSION_OBJECTS := $(call objects,$(wildcard tools/python/extension/*.c))
$(EXTENSION_OBJECTS): private INCLUDES = $(PYTHON_INCLUDE) -fno-plt

# The older kind of run path comes before LD_LIBRARY_PATH, which may name another version of Weir.
$(EXTENSION): $(EXTENSION_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -shared -o $@ $(EXTENSION_OBJECTS) -L$(BUILD)/lib -lweir -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/lib'

PYTHON_BINARIES := $(BUILD)/lib/$(SONAME) $(PLUGINS) $(MPI_ENGINES) $(COMMAND) $(KERNEL_CHECKER) $(if $(HAVE_CHECK),$(RUNNER))
PYTHON_PREFIX := $(PYTHON_BINARIES) $(HEADERS) $(KERNEL_SOURCES) $(BUILD)/lib/pkgconfig/weir.pc
PYTHON_SOURCES := $(shell find tools/python/weir $(wildcard tools/bridges/torch) -type f -not -path '*/__pycache__/*')
in_package = $(patsubst $(BUILD)/%,%,$(1))

# So that a file which is removed leaves the package too.
$(BUILD)/obj/python/contents: FORCE
	$(call stamp,$(PYTHON_PREFIX) $(PYTHON_SOURCES))

# A wheel has no symbolic links, so libweir.so is a script that tells the linker where the one copy is.
$(PYTHON_STAGED): $(EXTENSION) $(PYTHON_PREFIX) $(PYTHON_SOURCES) $(DEMO_KERNELS) $(if $(HAVE_CHECK),$(TEST_KERNELS)) \
  $(BUILD)/obj/python/contents
	$(call say,STAGE) package=$(abspath $(PYTHON_SITE))/weir && rm -rf "$$package" && mkdir -p $(PYTHON_SITE) && \
	  cp -pR tools/python/weir "$$package" && cp -p $(EXTENSION) "$$package" && \
	  $(if $(wildcard tools/bridges/torch),mkdir -p "$$package/torch" && cp -pR tools/bridges/torch "$$package/torch/source" &&) \
	  (cd $(BUILD) && cp -pR --parents $(call in_package,$(PYTHON_PREFIX)) lib/weir/kernels "$$package") && \
	  find "$$package" -name __pycache__ -prune -exec rm -r {} + && \
	  echo 'INPUT($(SONAME))' >"$$package/lib/libweir.so" && touch $@

python: $(PYTHON_STAGED)

# The kernels are left whole, since an image may have a manifest after its end.
python-wheel-files: python
	@cp -pR $(PYTHON_SITE)/weir "$$WHEEL_FOLDER" && cd "$$WHEEL_FOLDER/weir" && \
	  for file in $(notdir $(EXTENSION)) $(call in_package,$(PYTHON_BINARIES)); do $(OBJCOPY) --strip-debug $$file || exit; done
