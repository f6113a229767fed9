/* The MPI layer's tables in the spool, laid out as in spool.py. */
#pragma once
#include "libc.h"

char* mkdtemp(char*);
enum { NOTE_WARNING = 0, NOTE_SHARED_CLOCK = 4 };
enum { O_WRONLY_CREATE_APPEND_CLOEXEC = 01 | 0100 | 02000 | 02000000 };

struct __attribute__((packed)) call_row { i64 begin, end, communicator, bytes; int tid, peer, sequence, size; };
struct __attribute__((packed)) message_row { i64 begin, end, communicator, bytes; int tid, peer, tag; };
struct table { const char* name; int rows, text; u64 text_end; };

static struct table calls = {"mpi"}, messages = {"messages"}, notes = {"notes"};
static char spool_directory[4096];
static int spool_guard;

static void open_spool(int rank) {
  const char* spool = getenv("ROCPROF_PY_SPOOL");
  snprintf(spool_directory, sizeof spool_directory, "%s/process.999999.%d.%d.XXXXXX", spool, getpid(), rank);
  if (!spool || !mkdtemp(spool_directory)) spool_directory[0] = 0;
}

static int open_file(const char* table, const char* suffix) {
  char path[sizeof spool_directory + 32];
  snprintf(path, sizeof path, "%s/%s.%s", spool_directory, table, suffix);
  return open(path, O_WRONLY_CREATE_APPEND_CLOEXEC, 0600);
}

static void append(struct table* table, const void* values, size_t size, const char* text) {
  char row[sizeof(struct call_row) + sizeof table->text_end + 1];
  size_t length = strlen(text), row_size = size + sizeof table->text_end + 1;
  lock(&spool_guard);
  if (spool_directory[0]) {
    if (!table->rows) table->rows = open_file(table->name, "rows"), table->text = open_file(table->name, "text");
    table->text_end += length;
    __builtin_memcpy(row, values, size);
    __builtin_memcpy(row + size, &table->text_end, sizeof table->text_end);
    row[row_size - 1] = 1;
    if (write(table->text, text, length) != length || write(table->rows, row, row_size) != row_size) {
      dprintf(2, "rocprof-py: warning: cannot write to %s, so later MPI calls are not recorded\n", spool_directory);
      spool_directory[0] = 0;
    }
  }
  unlock(&spool_guard);
}

static void note(char kind, const char* text) { append(&notes, &kind, 1, text); }
