/* The back end for one server, and for a node: one file, one table, one checksum a record. */
#include "store/backend.h"

#include "base/file.h"
#include "base/hash.h"
#include "net/workers.h"
#include "store/high_water.h"
#include "store/row_hints.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#define FORMAT_VERSION 1
#define APPLICATION_ID 1297437524 /* "MUST" */
#define SPELL(number) SPELL_EXPANDED(number)
#define SPELL_EXPANDED(number) #number
#define SMALL_CACHE \
    "PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 4194304"
#define LARGE_CACHE \
    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 16000; PRAGMA journal_size_limit = 134217728"

enum {
    SMALL_WRITE_BYTES = 4 * 1024,
    LARGE_WRITE_BYTES = 512 * 1024,
};

struct sqlite_backend {
    struct backend backend;
    char *name;
    sqlite3 *db;
    bool has_schema, has_large_cache;
    enum sqlite_safety safety;
    sqlite3_stmt *insert, *update, *remove, *set_index; /* Prepared by the first write. */
    struct high_water mark;
    uint64_t index_written;
    struct row_hints hints;
    VEC(struct row_hint) removed; /* By the write under way, which may yet fail. */

    struct work work;
    const struct batch *batches;
    size_t count;
    const struct raw_records *replacement; /* Instead of batches. */
    uint64_t replacement_index;
    backend_done_fn *done;
    void *context;
    int result;
    struct error error;
};

DEFINE_CLEANUP(finalize_statement, sqlite3_stmt, sqlite3_finalize)

/* After a failed commit, only the log's own handle remembers it. */
static int system_cause(sqlite3 *db)
{
    int cause = sqlite3_system_errno(db);
    sqlite3_file *log = NULL;
    if (cause == 0 && db &&
        sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log) == SQLITE_OK && log &&
        log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static int failure(sqlite3 *db, const char *doing, struct error *err)
{
    int code = sqlite3_errcode(db) & 0xff;
    if (code == SQLITE_BUSY)
        return error_of_kind(err, ERROR_CONFLICT, "another process has it open");
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return error_of_kind(err, ERROR_INVALID, "the file is damaged (%s). " DAMAGE_ADVICE,
                             sqlite3_errmsg(db));
    if (sqlite3_extended_errcode(db) == SQLITE_IOERR_FSYNC)
        doing = "sync to disk";
    int cause = system_cause(db);
    if (cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return error_of_kind(err, ERROR_UNAVAILABLE, "%s: %s", doing, strerror(cause));
    return error_of_kind(err, ERROR_UNAVAILABLE, "%s: %s", doing, sqlite3_errmsg(db));
}

static bool run(sqlite3 *db, const char *sql)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool prepare(sqlite3 *db, const char *sql, sqlite3_stmt **statement)
{
    return *statement || sqlite3_prepare_v2(db, sql, -1, statement, NULL) == SQLITE_OK;
}

static int read_number(sqlite3 *db, const char *sql, int64_t *out, struct error *err)
{
    AUTO(finalize_statement) sqlite3_stmt *statement = NULL;
    if (!prepare(db, sql, &statement) || sqlite3_step(statement) != SQLITE_ROW)
        return failure(db, "read", err);
    *out = sqlite3_column_int64(statement, 0);
    return 0;
}

static int64_t checksum(const char *key, const char *value, size_t len)
{
    return (int64_t)hash_keyed((const uint64_t[]){hash_add_text(0, key), 0}, value, len);
}

/* SQLite reads what is missing as zeroes, which would pass for damage to single records. A file may also be
 * short because its last pages are still in the log, but no record has a zero then. */
static bool is_cut_off(sqlite3 *db, const char *value, size_t len)
{
    int64_t pages = 0, page_bytes = 0;
    struct stat file;
    if (read_number(db, "PRAGMA page_count", &pages, NULL) < 0 ||
        read_number(db, "PRAGMA page_size", &page_bytes, NULL) < 0 ||
        stat(sqlite3_db_filename(db, "main"), &file) < 0)
        return false;
    return file.st_size < pages * page_bytes && (file.st_size % page_bytes != 0 || strlen(value) < len);
}

static int load(struct backend *backend, backend_record_fn *each, void *context, uint64_t *index,
                struct error *err)
{
    struct sqlite_backend *self = CONTAINER_OF(backend, struct sqlite_backend, backend);
    int64_t last_index = 0;
    if ((self->has_schema &&
         read_number(self->db, "SELECT max(last_index) FROM progress", &last_index, err) < 0) ||
        high_water_check(&self->mark, (uint64_t)last_index, err) < 0)
        return -1;
    if (!self->has_schema)
        return 0;
    *index = (uint64_t)last_index;

    AUTO(finalize_statement) sqlite3_stmt *rows = NULL;
    int step = prepare(self->db, "SELECT key, value, checksum, rowid FROM records", &rows) ? SQLITE_ROW
                                                                                           : SQLITE_ERROR;
    while (step == SQLITE_ROW && (step = sqlite3_step(rows)) == SQLITE_ROW) {
        const char *key = text_or_empty((const char *)sqlite3_column_text(rows, 0));
        const char *value = text_or_empty((const char *)sqlite3_column_text(rows, 1));
        size_t len = (size_t)sqlite3_column_bytes(rows, 1);
        bool whole = checksum(key, value, len) == sqlite3_column_int64(rows, 2);
        if (!whole && is_cut_off(self->db, value, len))
            return error_of_kind(err, ERROR_INVALID,
                                 "the file is damaged (it was cut short). " DAMAGE_ADVICE);
        row_hints_add(&self->hints,
                      (struct row_hint){row_hints_hash(&self->hints, key), sqlite3_column_int64(rows, 3)});
        if (each(context, key, value, len, whole ? NULL : "its checksum is wrong", err) < 0)
            return -1;
    }
    return step == SQLITE_DONE ? 0 : failure(self->db, "read", err);
}

/* Nothing is written before the first batch, so a file that the load refuses stays untouched. */
static bool prepare_to_write(struct sqlite_backend *self)
{
    static const char schema[] =
        "BEGIN; CREATE TABLE records (key TEXT NOT NULL, value TEXT NOT NULL, checksum INTEGER NOT NULL);"
        "CREATE TABLE progress (last_index INTEGER NOT NULL); INSERT INTO progress VALUES (0);"
        "PRAGMA application_id = " SPELL(APPLICATION_ID) "; PRAGMA user_version = " SPELL(
            FORMAT_VERSION) "; COMMIT";
    if (self->set_index)
        return true;
    if (!run(self->db,
             self->safety == SQLITE_SYNCED ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF") ||
        !run(self->db, "PRAGMA journal_mode = WAL; " SMALL_CACHE))
        return false;
    self->has_schema = self->has_schema || run(self->db, schema);
    return self->has_schema && prepare(self->db, "INSERT INTO records VALUES (?1, ?2, ?3)", &self->insert) &&
           prepare(self->db, "UPDATE records SET value = ?2, checksum = ?3 WHERE rowid = ?4 AND key = ?1",
                   &self->update) &&
           prepare(self->db, "DELETE FROM records WHERE rowid = ?2 AND key = ?1", &self->remove) &&
           prepare(self->db, "UPDATE progress SET last_index = ?1", &self->set_index);
}

static bool run_bound(sqlite3_stmt *statement)
{
    bool done = sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_reset(statement);
    return done;
}

/* Deletes the key's rows among the hints from `step` on. Only damage can give a key more than one. */
static bool delete_rows(struct sqlite_backend *self, const char *key, uint32_t hash, size_t step)
{
    size_t first = self->removed.len;
    for (int64_t row; (row = row_hints_next(&self->hints, hash, &step));) {
        sqlite3_bind_text(self->remove, 1, key, -1, SQLITE_STATIC);
        sqlite3_bind_int64(self->remove, 2, row);
        if (!run_bound(self->remove))
            return false;
        if (sqlite3_changes(self->db) > 0)
            vec_push(&self->removed, (struct row_hint){hash, row});
    }
    for (size_t at = first; at < self->removed.len; at++)
        row_hints_remove(&self->hints, self->removed.items[at]);
    return true;
}

static bool run_with_record(sqlite3_stmt *statement, const char *key, const struct buf *value)
{
    sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, value->data, (int)value->len, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 3, checksum(key, value->data, value->len));
    return run_bound(statement);
}

/* A NULL `value` deletes. */
static bool write_record(struct sqlite_backend *self, const char *key, const struct buf *value)
{
    uint32_t hash = row_hints_hash(&self->hints, key);
    size_t step = 0;
    if (!value)
        return delete_rows(self, key, hash, step);
    for (int64_t row; (row = row_hints_next(&self->hints, hash, &step));) {
        sqlite3_bind_int64(self->update, 4, row);
        if (!run_with_record(self->update, key, value))
            return false;
        if (sqlite3_changes(self->db) > 0)
            return delete_rows(self, key, hash, step);
    }
    if (!run_with_record(self->insert, key, value))
        return false;
    row_hints_add(&self->hints, (struct row_hint){hash, sqlite3_last_insert_rowid(self->db)});
    return true;
}

static bool write_batches(struct sqlite_backend *self)
{
    for (const struct batch *batch = self->batches; batch < self->batches + self->count; batch++) {
        vec_each (change, &batch->changes) {
            if (!write_record(self, change->key, change->after ? &change->stored : NULL))
                return false;
            self->index_written = batch->index;
        }
    }
    return true;
}

static bool write_replacement(struct sqlite_backend *self)
{
    if (!run(self->db, "DELETE FROM records"))
        return false;
    vec_each (record, self->replacement)
        if (!write_record(self, record->key, &record->value))
            return false;
    self->index_written = self->replacement_index;
    return true;
}

/* Records are read from memory, so a cache would only hold them twice. But a large write that overflows it
 * puts its pages in the log several times. */
static bool fit_cache(struct sqlite_backend *self)
{
    size_t bytes = 0;
    for (size_t i = 0; i < self->count; i++)
        bytes += self->batches[i].bytes;
    bool wants_large = bytes > LARGE_WRITE_BYTES || (self->has_large_cache && bytes > SMALL_WRITE_BYTES);
    if (wants_large != self->has_large_cache && !run(self->db, wants_large ? LARGE_CACHE : SMALL_CACHE))
        return false;
    self->has_large_cache = wants_large;
    return true;
}

static bool write_transaction(struct sqlite_backend *self)
{
    return prepare_to_write(self) && fit_cache(self) && run(self->db, "BEGIN") &&
           (self->replacement ? write_replacement(self) : write_batches(self)) &&
           sqlite3_bind_int64(self->set_index, 1, (int64_t)self->index_written) == SQLITE_OK &&
           run_bound(self->set_index) && run(self->db, "COMMIT");
}

static void swap_hints(struct row_hints *a, struct row_hints *b)
{
    struct row_hints kept = *a;
    *a = *b;
    *b = kept;
}

static void abandon_transaction(struct sqlite_backend *self)
{
    failure(self->db, "write", &self->error);
    self->result = error_wrap(&self->error, "%s", self->name);
    /* Should a failed commit have reached the log after all, the next one is written over it. */
    run(self->db, "ROLLBACK");
    vec_each (hint, &self->removed)
        row_hints_add(&self->hints, *hint);
}

static void write_on_worker(struct work *work)
{
    struct sqlite_backend *self = CONTAINER_OF(work, struct sqlite_backend, work);
    struct row_hints other = {0};
    if (self->replacement)
        swap_hints(&self->hints, &other);
    self->result = 0;
    if (write_transaction(self))
        high_water_raise(&self->mark, self->index_written);
    else
        abandon_transaction(self);
    if (self->replacement && self->result < 0)
        swap_hints(&self->hints, &other);
    row_hints_clear(&other);
    vec_clear(&self->removed);
}

static void on_worker_done(struct work *work)
{
    struct sqlite_backend *self = CONTAINER_OF(work, struct sqlite_backend, work);
    self->replacement = NULL;
    self->done(self->context, self->result < 0 ? &self->error : NULL);
}

static void start_write(struct backend *backend, const struct batch *batches, size_t count,
                        backend_done_fn *done, void *context)
{
    struct sqlite_backend *self = CONTAINER_OF(backend, struct sqlite_backend, backend);
    self->batches = batches;
    self->count = count;
    self->done = done;
    self->context = context;
    work_submit(&self->work, WORK_SYNC, write_on_worker, on_worker_done);
}

static void start_replacing(struct backend *backend, const struct raw_records *records, uint64_t index,
                            backend_done_fn *done, void *context)
{
    struct sqlite_backend *self = CONTAINER_OF(backend, struct sqlite_backend, backend);
    self->replacement = records;
    self->replacement_index = index;
    start_write(backend, NULL, 0, done, context);
}

static void close_backend(struct backend *backend)
{
    struct sqlite_backend *self = CONTAINER_OF(backend, struct sqlite_backend, backend);
    if (self->db && !self->set_index)
        sqlite3_db_config(self->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_finalize(self->insert);
    sqlite3_finalize(self->update);
    sqlite3_finalize(self->remove);
    sqlite3_finalize(self->set_index);
    sqlite3_close(self->db);
    high_water_close(&self->mark);
    row_hints_clear(&self->hints);
    free(self->name);
    free(self);
}

static int check_format(struct sqlite_backend *self, struct error *err)
{
    int64_t application = 0;
    int64_t version = 0;
    int64_t tables = 0;
    if (read_number(self->db, "PRAGMA application_id", &application, err) < 0 ||
        read_number(self->db, "PRAGMA user_version", &version, err) < 0 ||
        read_number(self->db, "SELECT count(*) FROM sqlite_schema", &tables, err) < 0)
        return -1;
    self->has_schema = tables > 0;
    if (self->has_schema && application != APPLICATION_ID)
        return error_of_kind(err, ERROR_INVALID,
                             "it is not muster's. Move it away, or choose another data_dir");
    if (version > FORMAT_VERSION)
        return error_of_kind(err, ERROR_CONFLICT,
                             "a newer muster wrote it (format version %lld, and this release knows %d). "
                             "Nothing was changed: run that release again",
                             (long long)version, FORMAT_VERSION);
    return 0;
}

static int open_file(struct sqlite_backend *self, const char *path, struct error *err)
{
    if (!text_equal(path, ":memory:")) {
        if (self->safety == SQLITE_SYNCED && high_water_open(&self->mark, path, err) < 0)
            return -1;
        /* Jobs hold secrets, and SQLite gives its log the permissions of this file. */
        AUTO(close_fd) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return error_errno(err, "open");
    }
    if (sqlite3_open_v2(path, &self->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return failure(self->db, "open", err);
    sqlite3_db_config(self->db, SQLITE_DBCONFIG_LOOKASIDE, NULL, 0, 0);
    if (!run(self->db, "PRAGMA locking_mode = EXCLUSIVE; " SMALL_CACHE))
        return failure(self->db, "open", err);
    return check_format(self, err);
}

struct backend *sqlite_backend_open(const char *path, enum sqlite_safety safety, struct error *err)
{
    static const struct backend_ops ops = {load, start_write, start_replacing, close_backend};
    struct sqlite_backend *self = NEW(struct sqlite_backend);
    self->name = text_format("database \"%s\"", path);
    self->backend = (struct backend){&ops, self->name};
    self->safety = safety;
    if (open_file(self, path, err) == 0)
        return &self->backend;
    error_wrap(err, "%s", self->name);
    close_backend(&self->backend);
    return NULL;
}
