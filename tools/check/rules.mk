# weir-check-kernel, which `weir build-kernel` runs. It is built where libclang is. LLVM_HOME names the folder that holds
# include/clang-c, and WITHOUT=clang leaves it out.

LLVM_HOME ?= $(patsubst %/include/clang-c,%,$(lastword $(shell ls -dv /usr/include/clang-c /usr/lib/llvm*/include/clang-c \
  /usr/lib/llvm/*/include/clang-c 2>/dev/null)))
CLANG_INCLUDE := $(call vendor_folders,$(LLVM_HOME)/include) -DLLVM_HOME=\"$(LLVM_HOME)\"
CLANG_LIBS := -L$(LLVM_HOME)/lib -L$(LLVM_HOME)/lib64 -lclang $(if $(filter /usr,$(LLVM_HOME)),,-Wl,-rpath,$(LLVM_HOME)/lib)
KERNEL_CHECKER := $(if $(and $(LLVM_HOME),$(call found,clang,clang-c/Index.h,$(CLANG_INCLUDE))),$(BUILD)/libexec/weir-check-kernel)
$(if $(and $(filter clang,$(REQUIRE)),$(if $(KERNEL_CHECKER),,missing)),$(error libclang is required, but was not found. Install libclang-dev, or set LLVM_HOME))

$(BUILD)/obj/tools/check/%.o: INCLUDES := $(CLANG_INCLUDE)
$(BUILD)/libexec/weir-check-kernel: $(call objects,$(wildcard tools/check/*.c))
	$(call say,LD) $(LINK) -o $@ $^ $(CLANG_LIBS)
