#include "store/load.h"

#include "base/log.h"
#include "state/stored.h"

struct loaded {
    const struct table *table;
    void *record;
};

struct load {
    const struct backend *backend;
    const struct state *state;
    struct strlist *damaged;
    VEC(struct loaded) records;
};

static void leave_out(struct load *load, const char *key, const char *why)
{
    log_error("store", "%s: the record \"%s\" is damaged and was left out: %s", load->backend->name, key,
              why);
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
        vec_push(&load->records, (struct loaded){table, record});
    } else {
        leave_out(load, key, "it holds another key's record");
        record_unref(record);
    }
    return 0;
}

static void add_table(struct load *load, const struct table *table, struct state *pending,
                      struct state *durable)
{
    vec_each (loaded, &load->records) {
        if (loaded->table != table)
            continue;
        struct error problem;
        if (table->link && table->link(durable, loaded->record, &problem) < 0) {
            AUTO(free_text) char *key = key_of_record(table, loaded->record);
            leave_out(load, key, problem.message);
            continue;
        }
        state_swap(pending, table, NULL, loaded->record);
        state_swap(durable, table, NULL, loaded->record);
    }
}

int store_load(struct backend *backend, struct state *pending, struct state *durable, struct strlist *damaged,
               struct error *err)
{
    struct load load = {.backend = backend, .state = durable, .damaged = damaged};
    uint64_t index = 0;
    int result = backend->ops->load(backend, take_record, &load, &index, err);
    const struct table *table;
    for (size_t i = 0; result == 0 && (table = state_table_at(durable, i)); i++)
        add_table(&load, table, pending, durable);

    vec_each (loaded, &load.records) {
        index = MAX(index, ((const struct record *)loaded->record)->modify_index);
        record_unref(loaded->record);
    }
    vec_clear(&load.records);
    state_set_index(pending, NULL, MAX(index, 1));
    state_set_index(durable, NULL, MAX(index, 1));
    return result;
}
