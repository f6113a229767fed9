/* What libraries' constructors and destructors declare to HIP, kept until the next call. They run with the loader's
   lock in hand, so they must not wait for Python, in which another thread may be waiting for the loader. */
#include "common.h"

/* Laid out as in registration.py, which moves `taken` on. The library may be gone by then, so the name is a copy.
   None is freed, since other threads may be looking at it. */
enum { BINARY, FUNCTION, VARIABLE, BINARY_GONE, KINDS };
struct declaration { struct declaration* next; u64 kind, handle, address; char name[]; };
static struct declaration none_yet, *newest = &none_yet, *taken = &none_yet;

static int declared_kind(const char* label) {
  static const char* const calls[] = {"RegisterFatBinary", "RegisterFunction", "RegisterVar", "UnregisterFatBinary"};
  const char* name = strchr(label, ':') + 1;
  int kind = strncmp(name, "__hip", 5) ? KINDS : 0;
  while (kind < KINDS && strcmp(name + 5, calls[kind])) kind++;
  return kind;
}

/* Gives the binary's handle, which is the address of its wrapper. */
static u64 declare(int kind, const u64* words) {
  const int has_name = kind == FUNCTION || kind == VARIABLE;
  const char* name = has_name ? (const char*)words[3] : "";
  struct declaration* next = malloc(sizeof *next + strlen(name) + 1);
  *next = (struct declaration){NULL, kind, words[0], has_name ? words[1] : kind == BINARY ? ((u64*)words[0])[1] : 0};
  strcpy(next->name, name);
  __atomic_store_n(&__atomic_exchange_n(&newest, next, __ATOMIC_ACQ_REL)->next, next, __ATOMIC_RELEASE);
  return words[0];
}

static int has_declarations(void) { return __atomic_load_n(&taken, __ATOMIC_ACQUIRE)->next != NULL; }
