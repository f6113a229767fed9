ROCM_PATH ?= /opt/rocm
HIPCC := $(ROCM_PATH)/bin/hipcc
ARCH := $(strip $(shell rocminfo | grep -m 1 -E 'Name: +gfx' | sed 's/ *Name: *//'))
CXXFLAGS := -std=c++11 -Wall -Wextra -g -fgpu-rdc -munsafe-fp-atomics --offload-arch=gfx908,$(ARCH) -MMD

app: main.o report.o libphysics.a
	hipcc -fgpu-rdc --hip-link main.o report.o -L. -lphysics -o $@

libphysics.a: physics.o
	ar rcs $@ $^

%.o: %.cpp
	$(HIPCC) $(CXXFLAGS) -c $<

# Plain C, through the system's compiler.
report.o: report.c
	$(CC) $(shell hipconfig --cpp_config) -c $<
