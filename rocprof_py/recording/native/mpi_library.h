/* Reaching whichever MPI library the program uses, without its header.

   There are three binary interfaces: MPICH's (also Cray's, Intel's and MVAPICH's), Open MPI's, and the one that
   MPI 5 standardises. They pass every argument in a register-sized word, and differ in the few values below. */
#pragma once
#include "common.h"

typedef long word;
typedef int (*mpi_function)(word, ...);

static struct {
  word world, byte, int64, max, status_ignore;
  int handle_bytes, status_bytes, source_offset; /* the tag follows the source */
} abi;
static void* library;

/* mpi4py loads its MPI privately, so we look among the libraries that our caller depends on. */
static void* find_symbol(const char* name, const void* caller) {
  void* found = dlsym(RTLD_NEXT, name);
  Dl_info place;
  if (!found && !library && caller && dladdr(caller, &place)) library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return found || !library ? found : dlsym(library, name);
}

#define PMPI(name) ({ \
  static mpi_function function; \
  if (!function) function = find_symbol("PMPI_" #name, NULL); \
  function; })

static word open_mpi_object(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name); /* an executable may hold the one true copy */
  return (word)(found ? found : find_symbol(name, NULL));
}

/* Returns false for a library that we do not know. */
static int detect_abi(void) {
  static char version[8192];
  int length, major = -1, minor;
  if (PMPI(Abi_get_version)) PMPI(Abi_get_version)((word)&major, &minor);
  if (PMPI(Get_library_version)) PMPI(Get_library_version)((word)version, &length);
  if (major > 0 && !find_symbol("PMPI_Status_c2f", NULL)) {
    abi = (__typeof__(abi)){0x101, 0x247, 0x258, 0x23, 0, 8, 32, 0};
  } else if (open_mpi_object("ompi_mpi_comm_world")) {
    abi = (__typeof__(abi)){open_mpi_object("ompi_mpi_comm_world"), open_mpi_object("ompi_mpi_byte"),
                            open_mpi_object("ompi_mpi_int64_t"), open_mpi_object("ompi_mpi_op_max"), 0, 8, 24, 0};
  } else if (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel(R) MPI")) {
    abi = (__typeof__(abi)){0x44000000, 0x4c00010d, 0x4c00083a, 0x58000001, 1, 4, 20, 8};
  }
  return abi.world != 0;
}

static word as_handle(word argument) { return abi.handle_bytes == 4 ? (word)(unsigned)argument : argument; }

static word handle_at(word array, int index) {
  return abi.handle_bytes == 4 ? (word)((unsigned*)array)[index] : ((word*)array)[index];
}

static int* source_and_tag(word statuses, int index) {
  return (int*)(statuses + index * abi.status_bytes + abi.source_offset);
}
