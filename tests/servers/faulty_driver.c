// An ADBC driver for the faults that no real one can be made to show. Macros choose the build:
//   MARK       a file that its constructor appends to     VALUE      the number that it returns
//   ENTRY      its entry point                            ONLY_1_0   it refuses ADBC 1.1.0
//   GATE       a file that its entry point waits for      UNRESOLVED it needs a function that no one has
// The query chooses what a read does, and `uri` names a file to which its calls are appended.
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arrow-adbc/adbc.h"

#define UNUSED __attribute__((unused))
#define ERROR struct AdbcError *error UNUSED

struct State {
  char journal[512];
  char query[64];
  atomic_bool cancelled;
  int batches;
};

static void append(const char *path, const char *first, const char *second) {
  FILE *file = fopen(path, "a");
  if (!file) return;
  fprintf(file, "%s%s\n", first, second);
  fclose(file);
}

__attribute__((constructor)) static void on_load(void) { append(MARK, "loaded", ""); }

static AdbcStatusCode new_state(void **slot, const struct State *parent) {
  struct State *state = *slot = calloc(1, sizeof(struct State));
  if (parent) strcpy(state->journal, parent->journal);
  return ADBC_STATUS_OK;
}

static AdbcStatusCode release_state(struct State *state, const char *what) {
  append(state->journal, "release ", what);
  free(state);
  return ADBC_STATUS_OK;
}

static bool asks(const struct State *state, const char *query) { return strcmp(state->query, query) == 0; }

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static struct ArrowSchema *field(const char *format, const char *name, int count, struct ArrowSchema **children) {
  static _Thread_local struct ArrowSchema fields[16];
  static _Thread_local unsigned next;
  struct ArrowSchema *made = &fields[next++ % 16];
  *made = (struct ArrowSchema){.format = format, .name = name, .flags = ARROW_FLAG_NULLABLE,
                               .n_children = count, .children = children, .release = release_schema};
  return made;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
  static _Thread_local struct ArrowSchema *columns[2], *inner[1];
  if (asks(stream->private_data, "decimals")) {
    inner[0] = field("d:20,2", "price", 0, NULL);
    columns[0] = field("d:20,2", "top", 0, NULL);
    columns[1] = field("+s", "row", 1, inner);
    *out = *field("+s", "", 2, columns);
  } else {
    columns[0] = field(asks(stream->private_data, "bad offsets") ? "u" : "l", "value", 0, NULL);
    *out = *field("+s", "", 1, columns);
  }
  return 0;
}

#define ARRAY(rows, ...) {.length = rows, .release = release_array, __VA_ARGS__}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
  // After one word of padding: 1.25 and -3.00, aligned to 8 bytes but not to 16.
  static _Alignas(16) const int64_t words[] = {0, 125, 0, -300, -1};
  static const int64_t value = VALUE;
  static const int32_t offsets[] = {0, 900000, 1};
  static const void *none[] = {NULL}, *decimals[] = {NULL, words + 1}, *values[] = {NULL, &value};
  static const void *texts[] = {NULL, offsets, "a"};
  static struct ArrowArray decimal = ARRAY(2, .n_buffers = 2, .buffers = decimals), *inner[] = {&decimal};
  static struct ArrowArray row = ARRAY(2, .n_buffers = 1, .buffers = none, .n_children = 1, .children = inner);
  static struct ArrowArray number = ARRAY(1, .n_buffers = 2, .buffers = values);
  static struct ArrowArray text = ARRAY(2, .n_buffers = 3, .buffers = texts);
  static struct ArrowArray *pair[] = {&decimal, &row}, *numbers[] = {&number}, *strings[] = {&text};

  struct State *state = stream->private_data;
  *out = (struct ArrowArray)ARRAY(1, .n_buffers = 1, .buffers = none, .n_children = 1, .children = numbers);
  if (state->batches++ > 0) {
    out->release = NULL;
    return asks(state, "fail without a message") ? EIO : 0;
  }
  if (asks(state, "decimals")) out->length = out->n_children = 2, out->children = pair;
  if (asks(state, "bad offsets")) out->length = 2, out->children = strings;
  return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream UNUSED) { return NULL; }

// Leaves `release` set, as the Flight SQL driver does.
static void release_stream(struct ArrowArrayStream *stream) {
  append(((struct State *)stream->private_data)->journal, "release ", "stream");
}

static AdbcStatusCode execute(struct AdbcStatement *statement, struct ArrowArrayStream *out, int64_t *rows UNUSED, ERROR) {
  struct State *state = statement->private_data;
  append(state->journal, "execute", "");
#ifdef UNRESOLVED
  extern void provided_by_no_library(void);
  provided_by_no_library();
#endif
  if (asks(state, "block")) {
    while (!state->cancelled) usleep(1000);
    append(state->journal, "cancelled", "");
    return ADBC_STATUS_CANCELLED;
  }
  *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, state};
  return ADBC_STATUS_OK;
}

static AdbcStatusCode set_option(struct AdbcDatabase *database, const char *key, const char *value, ERROR) {
  struct State *state = database->private_data;
  if (strcmp(key, "uri") == 0) snprintf(state->journal, sizeof state->journal, "%s", value);
  append(state->journal, "set ", key);
  if (strcmp(key, "adbc.hang") == 0) {
    while (access(value, F_OK) != 0) usleep(1000);
  }
  return strcmp(key, "adbc.refused") == 0 ? ADBC_STATUS_INVALID_ARGUMENT : ADBC_STATUS_OK;
}

static AdbcStatusCode set_query(struct AdbcStatement *statement, const char *query, ERROR) {
  struct State *state = statement->private_data;
  snprintf(state->query, sizeof state->query, "%s", query);
  return ADBC_STATUS_OK;
}

static AdbcStatusCode cancel(struct AdbcStatement *statement, ERROR) {
  ((struct State *)statement->private_data)->cancelled = true;
  return ADBC_STATUS_OK;
}

static AdbcStatusCode database_new(struct AdbcDatabase *it, ERROR) { return new_state(&it->private_data, NULL); }
static AdbcStatusCode database_init(struct AdbcDatabase *it UNUSED, ERROR) { return ADBC_STATUS_OK; }
static AdbcStatusCode database_release(struct AdbcDatabase *it, ERROR) { return release_state(it->private_data, "database"); }
static AdbcStatusCode connection_new(struct AdbcConnection *it UNUSED, ERROR) { return ADBC_STATUS_OK; }
static AdbcStatusCode connection_init(struct AdbcConnection *it, struct AdbcDatabase *database, ERROR) {
  return new_state(&it->private_data, database->private_data);
}
static AdbcStatusCode connection_release(struct AdbcConnection *it, ERROR) { return release_state(it->private_data, "connection"); }
static AdbcStatusCode statement_new(struct AdbcConnection *connection, struct AdbcStatement *it, ERROR) {
  return new_state(&it->private_data, connection->private_data);
}
static AdbcStatusCode statement_release(struct AdbcStatement *it, ERROR) { return release_state(it->private_data, "statement"); }

AdbcStatusCode ENTRY(int version, void *table, ERROR) {
#ifdef ONLY_1_0
  if (version != ADBC_VERSION_1_0_0) return ADBC_STATUS_NOT_IMPLEMENTED;
#endif
#ifdef GATE
  append(MARK, "waiting", "");
  while (access(GATE, F_OK) != 0) usleep(1000);
#endif
  struct AdbcDriver *driver = table;
  driver->DatabaseNew = database_new;
  driver->DatabaseSetOption = set_option;
  driver->DatabaseInit = database_init;
  driver->DatabaseRelease = database_release;
  driver->ConnectionNew = connection_new;
  driver->ConnectionInit = connection_init;
  driver->ConnectionRelease = connection_release;
  driver->StatementNew = statement_new;
  driver->StatementSetSqlQuery = set_query;
  driver->StatementExecuteQuery = execute;
  driver->StatementRelease = statement_release;
  if (version == ADBC_VERSION_1_1_0) driver->StatementCancel = cancel;
  return ADBC_STATUS_OK;
}
