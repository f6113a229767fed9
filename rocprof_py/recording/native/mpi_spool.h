/* The MPI layer's tables in the spool. `spool.c_declarations` gives their rows and the names in capitals. */
#pragma once
#include <fcntl.h>

#include "common.h"

struct table { const char* name; int rows, text; u64 text_end; };

static struct table calls = {"mpi"}, messages = {"messages"}, notes = {"notes"};
static char spool_directory[4096];
static int spool_guard;

static void open_spool(int rank) {
  const char* spool = getenv(SPOOL_VARIABLE);
  snprintf(spool_directory, sizeof spool_directory, "%s/" LAST_PROCESS "XXXXXX", spool, getpid(), rank);
  if (!spool || !mkdtemp(spool_directory)) spool_directory[0] = 0;
}

static int open_file(const char* table, const char* suffix) {
  char path[sizeof spool_directory + 32];
  snprintf(path, sizeof path, "%s/%s.%s", spool_directory, table, suffix);
  return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* `row` ends with its `struct row_end`, which is filled in here. */
static void append(struct table* table, void* row, size_t row_size, const char* text) {
  size_t length = strlen(text);
  lock(&spool_guard);
  if (spool_directory[0]) {
    if (!table->rows) table->rows = open_file(table->name, "rows"), table->text = open_file(table->name, "text");
    struct row_end end = {.text_end = table->text_end += length, .committed = 1};
    memcpy((char*)row + row_size - sizeof end, &end, sizeof end);
    if (write(table->text, text, length) != length || write(table->rows, row, row_size) != row_size) {
      dprintf(2, "rocprof-py: warning: cannot write to %s, so later MPI calls are not recorded\n", spool_directory);
      spool_directory[0] = 0;
    }
  }
  unlock(&spool_guard);
}

static void note(int kind, const char* text) {
  struct notes_row row = {.kind = kind};
  append(&notes, &row, sizeof row, text);
}
