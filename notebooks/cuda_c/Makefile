# make              builds every program into build/
# make check        also runs hello and vector_add, and fails if either does
# make ARCH=sm_80   builds for another card (after `make clean`)

# Ask the first card for its compute capability: 9.0 becomes sm_90. With no card, take 7.5.
CAPABILITY := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
                | grep -E '^[0-9]+\.[0-9]+$$' | head -n 1 | tr -d .)
ARCH = sm_$(or $(CAPABILITY),75)

# No --use_fast_math: it changes the answers.
NVCC ?= nvcc
NVCCFLAGS = -O2 -std=c++17 -arch=$(ARCH)

all: $(patsubst %.cu,build/%,$(wildcard *.cu))

build/%: %.cu firstkernel.cuh
	@mkdir -p build
	$(NVCC) $(NVCCFLAGS) -o $@ $<

check: build/hello build/vector_add
	build/hello
	build/vector_add

clean:
	rm -rf build

.PHONY: all check clean
