# make bench        Weir beside its peers; ROUNDS=, WORKLOADS= and CONTENDERS= select, as README.md here describes
# make test-bench   checks that the benchmark builds and runs, and that saxpy vectorises; it asserts no speed

.PHONY: bench bench-programs test-bench

PEERS := tools/bench/peers
BENCH := $(BUILD)/bench
peer_objects = $(call objects,$(patsubst %,$(PEERS)/%.c,$(1)))

# PoCL compiles for the processor that it runs on, so the kernels of Weir and OpenMP do too.
BENCH_CPU_FLAGS ?= -march=native

# What `weir build-kernel` gives the compiler, for the OpenMP loops.
BUILD_KERNEL_FLAGS := -std=gnu11 -O3 -fno-math-errno -fPIC -fvisibility=hidden

STARPU_PACKAGE = $(firstword $(foreach name,starpu-1.4 starpu-1.3,$(shell $(PKG_CONFIG) --exists $(name) 2>/dev/null && echo $(name))))
starpu_flags = $(if $(STARPU_PACKAGE),$(shell $(PKG_CONFIG) $(1) $(STARPU_PACKAGE)))
STARPU_INCLUDE = $(patsubst -I%,-isystem %,$(call starpu_flags,--cflags-only-I))
BENCH_TIDY_FLAGS = -fopenmp $(STARPU_INCLUDE)

# Looking for the peers takes a moment, which other goals are spared.
ifneq ($(findstring bench,$(MAKECMDGOALS)),)
links = $(shell echo 'int main(void) { return 0; }' | $(1) - -o /dev/null $(LDFLAGS) $(2) 2>/dev/null && echo yes)
BENCH_FOUND := $(and $(HAVE_OPENCL),$(call links,$(CC) -xc,-lOpenCL),pocl) $(if $(STARPU_PACKAGE),starpu) \
  $(if $(call links,$(CXX) -xc++ -include oneapi/tbb/version.h,-ltbb),tbb) $(if $(call links,$(CC) -xc,-fopenmp),openmp) \
  $(filter cuda opencl,$(KERNEL_BACKENDS))
endif

bench_needs_pocl := ocl-icd-opencl-dev and pocl-opencl-icd
bench_needs_starpu := libstarpu-dev and pkgconf
bench_needs_tbb := g++ and libtbb-dev
bench_needs_openmp := a compiler with OpenMP
bench_needs_cuda := the CUDA Toolkit
bench_needs_opencl := ocl-icd-opencl-dev
BENCH_LEFT_OUT := $(filter-out $(BENCH_FOUND),pocl starpu tbb openmp cuda opencl)
BENCH_NATIVE := $(filter cuda opencl,$(BENCH_FOUND))
BENCH_BUILT := weir steady limit threadq $(filter-out $(BENCH_NATIVE),$(BENCH_FOUND))

# ---- The contenders ----

$(addprefix $(BENCH)/,weir steady limit threadq pocl starpu openmp driver_calls): $(BENCH)/%: $(call peer_objects,% harness)
	$(call say,LD) $(LINK) -o $@ $(filter %.o,$^) $(BENCH_LIBS)

$(BENCH)/weir: $(call peer_objects,weir_kernels weir_runtime weir_scaling kernel_workloads) | $(BENCH)/kernels.so
$(BENCH)/pocl: $(call peer_objects,pocl_kernels kernel_workloads)
$(BENCH)/openmp: $(call peer_objects,openmp_kernels kernel_workloads)
$(addprefix $(BENCH)/,weir steady driver_calls): $(LIBRARY) | $(PLUGINS)

$(addprefix $(BENCH)/,weir steady driver_calls): BENCH_LIBS = $(LINK_WEIR) -ldl
$(BENCH)/pocl: BENCH_LIBS = -lOpenCL
$(BENCH)/openmp: BENCH_LIBS = -fopenmp
$(BENCH)/starpu: BENCH_LIBS = $(call starpu_flags,--libs)
$(call peer_objects,openmp): INCLUDES = -fopenmp
$(call peer_objects,starpu): INCLUDES = $(STARPU_INCLUDE)

$(BENCH)/tbb: $(addprefix $(PEERS)/,tbb.cpp streams.h harness.h) $(call peer_objects,harness)
	$(call say,CXX) $(CXX) -std=c++17 -DNDEBUG $(CPPFLAGS) $(filter-out %-prototypes,$(WARNINGS)) -pthread \
	  $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out %.h,$^) -ltbb

# ---- The kernels ----

$(BENCH)/cpu-flags: FORCE
	$(call stamp,$(BENCH_CPU_FLAGS))

$(call peer_objects,openmp_kernels): $(PEERS)/openmp_kernels.c $(BUILD)/settings $(BENCH)/cpu-flags
	$(call say,CC) $(CC) $(BUILD_KERNEL_FLAGS) $(BENCH_CPU_FLAGS) -g -fopenmp $(WARNINGS) -MMD -MP -c -o $@ $<

VECTOR_REPORT_FLAG = $(if $(findstring clang,$(shell $(CC) --version)),-Rpass=loop-vectorize,-fopt-info-vec-optimized)
$(BENCH)/kernels.so: $(PEERS)/kernels.c $(PEERS)/polynomial.h $(HEADERS) $(COMMAND) $(BENCH)/cpu-flags
	$(call say,KERN) CC='$(CC)' $(COMMAND) build-kernel --quiet --for cpu --output $(basename $@) \
	  --cpu-flags '$(BENCH_CPU_FLAGS) -g $(VECTOR_REPORT_FLAG)' $< 2>$(BENCH)/kernels.log || { cat $(BENCH)/kernels.log; exit 1; }

# ---- The null CUDA driver ----

$(call objects,tools/bench/null_cuda.c): INCLUDES = $(CUDA_INCLUDE)
$(BENCH)/null_cuda.so: $(call objects,tools/bench/null_cuda.c)
	$(call say,LD) $(LINK) -shared -o $@ $^

# ---- Running ----

bench-programs: $(addprefix $(BENCH)/,$(BENCH_BUILT) $(if $(filter cuda,$(BENCH_NATIVE)),null_cuda.so driver_calls)) \
  $(foreach name,$(BENCH_NATIVE),$(BUILD)/libexec/weir-overhead-$(name))
	@$(foreach name,$(BENCH_LEFT_OUT),echo 'Left out of the benchmark: $(name), which needs $(bench_needs_$(name)).' >&2;) :

RUN_BENCH = python3 -B $(PEERS)/run.py --build $(BUILD) --built '$(BENCH_BUILT) $(BENCH_NATIVE)'

bench: bench-programs
	@$(RUN_BENCH) $(if $(ROUNDS),--rounds '$(ROUNDS)') --workloads '$(WORKLOADS)' --contenders '$(CONTENDERS)'

test-bench: bench-programs
	@$(PEERS)/vectorised.sh $(PEERS)/kernels.c $(BENCH)/kernels.log
	@$(RUN_BENCH) --smoke
