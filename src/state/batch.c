#include "state/batch.h"

#include "state/stored.h"

#include <string.h>

enum {
    USUAL_RECORD_BYTES = 850, /* When it is new. */
    ESTIMATE_ENCODINGS_MAX = 3,
};

struct batch batch_start(const struct state *base)
{
    return (struct batch){.base = base, .index = state_index(base) + 1};
}

/* Drops the encoded records. */
static void batch_shrink(struct batch *batch)
{
    vec_each (change, &batch->changes) {
        buf_clear(&change->stored);
        change->is_stale = false;
    }
    vec_clear(&batch->stale);
    batch->bytes = batch->measured = 0;
}

void batch_clear(struct batch *batch)
{
    batch_shrink(batch);
    vec_each (change, &batch->changes) {
        record_unref(change->before);
        record_unref(change->after);
        mem_free(change->key);
    }
    vec_clear(&batch->changes);
    dict_clear(&batch->positions);
}

/* The dictionary holds positions from 1, since the list moves as it grows. */
static struct change *find_change(const struct batch *batch, const char *key_text)
{
    uintptr_t position = (uintptr_t)dict_get(&batch->positions, key_text);
    return position ? &batch->changes.items[position - 1] : NULL;
}

/* The change for the record's key, ready for a new `after`. */
static struct change *open_change(struct batch *batch, const struct table *table, const void *record)
{
    struct key key = table->keys[BY_KEY](record);
    AUTO(buf_clear) struct buf key_text = {0};
    table_key_text(table, key, &key_text);
    struct change *change = find_change(batch, key_text.data);
    if (!change) {
        change = vec_add(&batch->changes);
        change->table = table;
        change->before = record_ref(state_get(batch->base, table, key));
        change->key = buf_take(&key_text);
        dict_put(&batch->positions, change->key,
                 (void *)batch->changes.len); // NOLINT(performance-no-int-to-ptr)
    } else if (change < batch->changes.items + batch->measured && !change->is_stale) {
        change->is_stale = true;
        vec_push(&batch->stale, (size_t)(change - batch->changes.items));
    }
    return change;
}

static void *set_after(struct batch *batch, struct change *change, struct record *record)
{
    const struct record *before = change->before;
    record->create_index = before ? before->create_index : batch->index;
    record->modify_index = batch->index;
    if (change->after != record)
        record_unref(change->after);
    change->after = record;
    return record;
}

void batch_put(struct batch *batch, const struct table *table, void *record)
{
    set_after(batch, open_change(batch, table, record), record);
}

static bool is_packed(const struct record *record)
{
    return record->is_packed;
}

void *batch_edit(struct batch *batch, const struct table *table, const void *record)
{
    struct change *change = open_change(batch, table, record);
    if (change->after && !is_packed(change->after))
        return (void *)change->after;
    return set_after(batch, change, record_edit(change->after ? change->after : record));
}

void batch_delete(struct batch *batch, const struct table *table, const void *record)
{
    unref_record(&open_change(batch, table, record)->after);
}

void batch_delete_damaged(struct batch *batch, const struct table *table, const char *key_text)
{
    vec_push(&batch->changes, (struct change){table, .key = text_dup(key_text)});
}

const void *batch_get(const struct batch *batch, const struct table *table, struct key key)
{
    AUTO(buf_clear) struct buf key_text = {0};
    table_key_text(table, key, &key_text);
    const struct change *change = find_change(batch, key_text.data);
    return change ? change->after : state_get(batch->base, table, key);
}

static void encode(struct batch *batch, struct change *change)
{
    batch->bytes -= change->stored.len;
    buf_truncate(&change->stored, 0);
    if (change->after) {
        buf_reserve(&change->stored, change->before ? 2 * USUAL_RECORD_BYTES : USUAL_RECORD_BYTES);
        stored_encode(change->table, change->after, &change->stored);
    }
    batch->bytes += change->stored.len;
    change->encodings++;
    change->is_stale = false;
}

/* A summary is edited along with every allocation, and hardly grows. An estimate takes it as it was. */
static size_t measure(struct batch *batch, bool is_estimate)
{
    size_t kept = 0;
    vec_each (position, &batch->stale) {
        struct change *change = &batch->changes.items[*position];
        if (is_estimate && change->encodings >= ESTIMATE_ENCODINGS_MAX)
            batch->stale.items[kept++] = *position;
        else
            encode(batch, change);
    }
    batch->stale.len = kept;
    for (; batch->measured < batch->changes.len; batch->measured++) {
        struct change *change = &batch->changes.items[batch->measured];
        batch->bytes += strlen(change->key);
        encode(batch, change);
    }
    return batch->bytes;
}

size_t batch_size(struct batch *batch)
{
    return measure(batch, false);
}

bool batch_is_full(struct batch *batch)
{
    return batch->changes.len >= BATCH_MAX_RECORDS / 2 || measure(batch, true) >= BATCH_MAX_BYTES / 2;
}

void batch_pack(struct batch *batch)
{
    vec_each (change, &batch->changes) {
        if (!change->after || !change->table->is_packed || is_packed(change->after))
            continue;
        const void *loose = change->after;
        change->after = record_pack(loose);
        record_unref(loose);
    }
}

void batch_apply(const struct batch *batch, struct state *state)
{
    vec_each (change, &batch->changes) {
        state_swap_along(state, change->table, change->before, change->after, &change->trail);
        state_set_index(state, change->table, MAX(batch->index, state_index(state)));
    }
}

void batch_reverse(struct batch *batch)
{
    batch_shrink(batch);
    vec_each (change, &batch->changes) {
        const void *before = change->before;
        change->before = change->after;
        change->after = before;
        change->trail = (struct trail){0};
    }
}
