/* Appending a row to a table of the spool, as a function that Python calls directly. A launch appends four. */
#include "common.h"

/* From CPython's stable ABI, so that no development files are needed. */
typedef struct PyObject PyObject;
struct method { const char* name; void* function; int flags; const char* doc; };
enum { METH_FASTCALL = 0x80 };
PyObject* PyCFunction_NewEx(struct method*, PyObject* self, PyObject* module);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyTuple_GetItem(PyObject*, ssize_t);
ssize_t PyTuple_Size(PyObject*);
int PyBytes_AsStringAndSize(PyObject*, char**, ssize_t*);
void* PyLong_AsVoidPtr(PyObject*);
i64 PyLong_AsLongLongAndOverflow(PyObject*, int* overflow);
PyObject* PyLong_FromLongLong(i64);
PyObject* PyErr_Occurred(void);
void PyErr_Clear(void);

/* As in writer.py. `end` is the address after the window, which holds the bytes of the file before `limit`. */
struct file { char* end; i64 size, limit; };
struct table { struct file rows, texts; i64 row_bytes, field_count; const char* codes; };

static char* next_byte(const struct file* file) { return file->end - (file->limit - file->size); }

#define PUT(type) ({ type narrow = value; memcpy(at, &narrow, sizeof narrow); narrow == value ? at + sizeof narrow : NULL; })

/* By its code in `struct`. Returns the address after it, or null if it does not fit. */
static char* put(char* at, char code, i64 value) {
  switch (code) {
    case 'B': return PUT(unsigned char);
    case 'H': return PUT(unsigned short);
    case 'I': return PUT(unsigned);
    case 'i': return PUT(int);
    case 'Q': return value < 0 ? NULL : PUT(i64);
    case 'q': return PUT(i64);
    default: return NULL;
  }
}

static int append(struct table* table, PyObject* values, PyObject* text) {
  struct file *rows = &table->rows, *texts = &table->texts;
  char *data = NULL, row[256], *at = row;
  ssize_t length = 0;
  if (PyTuple_Size(values) != table->field_count || (text && PyBytes_AsStringAndSize(text, &data, &length))) return 0;
  if (rows->size + table->row_bytes > rows->limit || texts->size + length > texts->limit) return 0;
  if (table->row_bytes > sizeof row) return 0;
  for (int field = 0, overflow; field < table->field_count; field++) {
    i64 value = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(values, field), &overflow);
    if ((value == -1 && (overflow || PyErr_Occurred())) || !(at = put(at, table->codes[field], value))) return 0;
  }
  if (length) memcpy(next_byte(texts), data, length);
  put(at, 'Q', texts->size += length);
  memcpy(next_byte(rows), row, table->row_bytes - 1);
  rows->size += table->row_bytes;
  __atomic_store_n(next_byte(rows) - 1, 1, __ATOMIC_RELEASE);
  return 1;
}

static PyObject* call(PyObject* self, PyObject* const* arguments, ssize_t count) {
  struct table* table = PyLong_AsVoidPtr(PyTuple_GetItem(self, 0));
  PyObject *values = count > 0 ? arguments[0] : NULL, *text = count > 1 ? arguments[1] : NULL;
  i64 place = table->rows.size;
  if (values && append(table, values, text)) return PyLong_FromLongLong(place);
  PyErr_Clear();
  return PyObject_CallFunctionObjArgs(PyTuple_GetItem(self, 1), values, text, NULL);
}

/* From a table's address and the function that takes over at a window's end, or for a value that is no plain integer. */
PyObject* rocprof_py_appender(PyObject* address_and_function) {
  static struct method method = {"append", call, METH_FASTCALL};
  return PyCFunction_NewEx(&method, address_and_function, NULL);
}
