#include "state/batch.h"

#include "state/stored.h"

#include <string.h>

struct batch batch_start(const struct state *base)
{
    return (struct batch){.base = base, .index = state_index(base) + 1};
}

void batch_shrink(struct batch *batch)
{
    vec_each (change, &batch->changes)
        buf_clear(&change->stored);
    batch->bytes = batch->measured = 0;
}

void batch_clear(struct batch *batch)
{
    batch_shrink(batch);
    vec_each (change, &batch->changes) {
        record_unref(change->before);
        record_unref(change->after);
        free(change->key);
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
    } else if (change->stored.len > 0 || change < batch->changes.items + batch->measured) {
        buf_clear(&change->stored);
        batch->bytes = batch->measured = 0;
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

void *batch_edit(struct batch *batch, const struct table *table, const void *record)
{
    struct change *change = open_change(batch, table, record);
    return change->after ? (void *)change->after : set_after(batch, change, record_edit(record));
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

size_t batch_size(struct batch *batch)
{
    for (; batch->measured < batch->changes.len; batch->measured++) {
        struct change *change = &batch->changes.items[batch->measured];
        if (change->after && change->stored.len == 0)
            stored_encode(change->table, change->after, &change->stored);
        batch->bytes += strlen(change->key) + change->stored.len;
    }
    return batch->bytes;
}

bool batch_is_full(struct batch *batch)
{
    return batch->changes.len >= BATCH_MAX_RECORDS / 2 || batch_size(batch) >= BATCH_MAX_BYTES / 2;
}

void batch_apply(const struct batch *batch, struct state *state)
{
    vec_each (change, &batch->changes) {
        state_swap(state, change->table, change->before, change->after);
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
    }
}
