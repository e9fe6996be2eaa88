#include "store/load.h"

#include "base/encoding.h"
#include "base/log.h"
#include "state/stored.h"

#include <string.h>

struct loaded {
    const struct table *table;
    void *record;
};

struct load {
    const char *source; /* For messages. */
    const struct state *state;
    struct strlist *damaged;
    VEC(struct loaded) records;
};

static void leave_out(struct load *load, const char *key, const char *why)
{
    log_error("store", "%s: the record \"%s\" is damaged and was left out: %s", load->source, key, why);
    strlist_add(load->damaged, key);
}

static char *key_of_record(const struct table *table, const void *record)
{
    struct buf key = {0};
    table_key_text(table, table->keys[BY_KEY](record), &key);
    return buf_take(&key);
}

static int take_record(void *context, const char *key, const char *value, size_t len, const char *damage,
                       struct error *err)
{
    struct load *load = context;
    if (damage) {
        leave_out(load, key, damage);
        return 0;
    }
    const struct table *table = state_table_of_key(load->state, key);
    struct error problem = {ERROR_CONFLICT, .message = "this release has no such table"};
    void *record = table ? stored_decode(table, value, len, &problem) : NULL;
    if (!record && problem.kind == ERROR_CONFLICT)
        return error_of_kind(
            err, ERROR_CONFLICT,
            "a newer muster wrote the record \"%s\" (%s). Nothing was changed: run that release again", key,
            problem.message);
    if (!record) {
        leave_out(load, key, problem.message);
        return 0;
    }
    AUTO(free_text) char *own_key = key_of_record(table, record);
    if (text_equal(own_key, key)) {
        vec_push(&load->records,
                 (struct loaded){table, table->is_packed ? record_pack(record) : TAKE(record)});
    } else {
        leave_out(load, key, "it holds another key's record");
    }
    record_unref(record);
    return 0;
}

static bool link_record(struct load *load, const struct loaded *loaded)
{
    struct error problem;
    if (!loaded->table->link || loaded->table->link(load->state, loaded->record, &problem) == 0)
        return true;
    AUTO(free_text) char *key = key_of_record(loaded->table, loaded->record);
    leave_out(load, key, problem.message);
    return false;
}

static void add_table(struct load *load, const struct table *table, struct state *state)
{
    vec_each (loaded, &load->records)
        if (loaded->table == table && link_record(load, loaded))
            state_swap(state, table, NULL, loaded->record);
}

int store_load(struct backend *backend, struct state *pending, struct state *durable, struct strlist *damaged,
               struct error *err)
{
    struct load load = {.source = backend->name, .state = durable, .damaged = damaged};
    uint64_t index = 0;
    int result = backend->ops->load(backend, take_record, &load, &index, err);
    const struct table *table;
    for (size_t i = 0; result == 0 && (table = state_table_at(durable, i)); i++)
        add_table(&load, table, durable);
    state_copy(pending, durable);

    vec_each (loaded, &load.records) {
        index = MAX(index, ((const struct record *)loaded->record)->modify_index);
        record_unref(loaded->record);
    }
    vec_clear(&load.records);
    state_set_index(pending, NULL, MAX(index, 1));
    state_set_index(durable, NULL, MAX(index, 1));
    return result;
}

void raw_records_clear(struct raw_records *records)
{
    vec_each (record, records) {
        free(record->key);
        buf_clear(&record->value);
    }
    vec_clear(records);
}

/* The reverse of table_key_text, and then a look-up. */
static const void *find_by_text(const struct state *state, const struct table *table, const char *text)
{
    struct buf parts[KEY_MAX_PARTS] = {0};
    struct key key = {0};
    const char *at = text + strlen(table->name);
    for (size_t len; *at == '/' && key.count < KEY_MAX_PARTS; at += len, key.count++) {
        len = strcspn(++at, "/#");
        url_unescape(at, len, false, &parts[key.count]);
        key.parts[key.count] = buf_text(&parts[key.count]);
    }
    bool is_whole = !*at || (*at == '#' && text_to_uint(at + 1, &key.number));
    const void *record = is_whole ? state_get(state, table, key) : NULL;
    for (size_t i = 0; i < key.count; i++)
        buf_clear(&parts[i]);
    return record;
}

bool store_load_has(const struct state *state, const struct table *table, const char *key_text)
{
    return find_by_text(state, table, key_text) != NULL;
}

static void change_now(struct batch *batch, struct state *state, const struct table *table,
                       const void *before, const void *after)
{
    vec_push(&batch->changes, (struct change){table, record_ref(before), record_ref(after),
                                              key_of_record(table, after ? after : before)});
    state_swap(state, table, before, after);
}

static void put_table(struct load *load, const struct table *table, struct state *state, struct batch *batch)
{
    vec_each (loaded, &load->records) {
        if (loaded->table != table)
            continue;
        const struct record *before = state_get(state, table, table->keys[BY_KEY](loaded->record));
        const struct record *after = loaded->record;
        if ((!before || before->modify_index != after->modify_index) && link_record(load, loaded))
            change_now(batch, state, table, before, after);
    }
}

static void delete_named(const struct raw_records *records, struct state *state, struct batch *batch)
{
    vec_each (raw, records) {
        const struct table *table = raw->value.len == 0 ? state_table_of_key(state, raw->key) : NULL;
        const void *record = table ? find_by_text(state, table, raw->key) : NULL;
        if (record)
            change_now(batch, state, table, record, NULL);
    }
}

static void delete_unnamed(const struct raw_records *records, struct state *state, struct batch *batch)
{
    AUTO(dict_clear) struct dict named = {0};
    vec_each (raw, records)
        dict_put(&named, raw->key, state);
    const struct table *table;
    for (size_t i = 0; (table = state_table_at(state, i)); i++) {
        AUTO(free_vec) VEC(const void *) gone = {0};
        cursor_each (record, struct record, state_all(state, table)) {
            AUTO(free_text) char *key = key_of_record(table, record);
            if (!dict_get(&named, key))
                vec_push(&gone, record);
        }
        vec_each (record, &gone)
            change_now(batch, state, table, *record, NULL);
    }
}

int store_load_changes(const char *source, const struct raw_records *records, bool is_everything,
                       struct state *state, struct batch *batch, struct strlist *damaged, struct error *err)
{
    struct load load = {.source = source, .state = state, .damaged = damaged};
    int result = 0;
    vec_each (raw, records)
        if (result == 0 && raw->value.len > 0)
            result = take_record(&load, raw->key, raw->value.data, raw->value.len, NULL, err);

    /* Deletions come last, so that a record can still be linked to one that the same write removes. */
    const struct table *table;
    for (size_t i = 0; result == 0 && (table = state_table_at(state, i)); i++)
        put_table(&load, table, state, batch);
    if (result == 0)
        (is_everything ? delete_unnamed : delete_named)(records, state, batch);

    vec_each (loaded, &load.records)
        record_unref(loaded->record);
    vec_clear(&load.records);
    return result;
}
