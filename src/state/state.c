#include "state/state.h"

#include <assert.h>

/* The primary index holds the references. */
struct table_content {
    const struct table *table;
    uint64_t last_index;
    struct ordered indexes[TABLE_MAX_INDEXES];
};

struct state {
    uint64_t index;
    VEC(struct table_content) tables;
};

struct state *state_new(const struct table *const *tables)
{
    struct state *state = NEW(struct state);
    for (; *tables; tables++)
        vec_add(&state->tables)->table = *tables;
    state_set_index(state, NULL, 1);
    return state;
}

void state_free(struct state *state)
{
    if (!state)
        return;
    vec_each (content, &state->tables) {
        vec_each (chunk, &content->indexes[BY_KEY].chunks)
            vec_each (entry, chunk)
                record_unref(entry->item);
        for (size_t i = 0; i < TABLE_MAX_INDEXES; i++)
            ordered_clear(&content->indexes[i]);
    }
    vec_clear(&state->tables);
    free(state);
}

static struct table_content *content_of(const struct state *state, const struct table *table)
{
    vec_each (content, &state->tables)
        if (content->table == table)
            return content;
    assert(!"the table is not in this state's list");
    abort();
}

void state_copy(struct state *to, const struct state *from)
{
    vec_each (content, &from->tables) {
        for (size_t i = 0; i < TABLE_MAX_INDEXES; i++)
            ordered_copy(&content_of(to, content->table)->indexes[i], &content->indexes[i]);
        vec_each (chunk, &content->indexes[BY_KEY].chunks)
            vec_each (entry, chunk)
                record_ref(entry->item);
    }
}

const struct table *state_table_at(const struct state *state, size_t at)
{
    return at < state->tables.len ? state->tables.items[at].table : NULL;
}

uint64_t state_index(const struct state *state)
{
    return state->index;
}

uint64_t state_table_index(const struct state *state, const struct table *table)
{
    return content_of(state, table)->last_index;
}

void state_set_index(struct state *state, const struct table *table, uint64_t index)
{
    state->index = index;
    vec_each (content, &state->tables)
        if (!table || content->table == table)
            content->last_index = index;
}

size_t state_count(const struct state *state, const struct table *table)
{
    return content_of(state, table)->indexes[BY_KEY].len;
}

/* The first bytes of the key, as a number that orders as they do. */
static uint64_t rank_of(struct key key)
{
    const char *text = text_or_empty(key.parts[0]);
    uint64_t rank = 0;
    for (int shift = 56; shift >= 0 && *text; shift -= 8)
        rank |= (uint64_t)(unsigned char)*text++ << shift;
    return rank;
}

/* A place in one index. With a `table`, ties are broken by the primary key. */
struct target {
    struct key (*key_of)(const void *record);
    struct key key;
    const struct table *table;
    struct key primary;
};

static bool is_before(const void *record, const void *wanted)
{
    const struct target *target = wanted;
    int order = key_compare(target->key_of(record), target->key);
    if (order == 0 && target->table)
        order = key_compare(target->table->keys[BY_KEY](record), target->primary);
    return order < 0;
}

struct cursor state_find(const struct state *state, const struct table *table, int index, struct key key)
{
    struct cursor cursor = {
        .set = &content_of(state, table)->indexes[index],
        .key_of = table->keys[index],
        .wanted = key,
    };
    if (key.count > 0)
        cursor_seek(&cursor, key);
    return cursor;
}

struct cursor state_find_prefix(const struct state *state, const struct table *table, int index,
                                struct key key)
{
    struct cursor cursor = state_find(state, table, index, key);
    cursor.by_prefix = true;
    return cursor;
}

struct cursor state_all(const struct state *state, const struct table *table)
{
    return state_find(state, table, BY_KEY, NO_KEY);
}

void cursor_seek(struct cursor *cursor, struct key from)
{
    struct ordered_place place =
        ordered_seek(cursor->set, rank_of(from), is_before, &(struct target){cursor->key_of, from});
    if (place.chunk > cursor->place.chunk ||
        (place.chunk == cursor->place.chunk && place.item > cursor->place.item))
        cursor->place = place;
}

static bool cursor_wants(const struct cursor *cursor, const void *record)
{
    if (cursor->wanted.count == 0)
        return true;
    struct key key = cursor->key_of(record);
    for (size_t i = 0; i < cursor->wanted.count; i++) {
        bool as_prefix = cursor->by_prefix && i + 1 == cursor->wanted.count;
        if (!(as_prefix ? text_starts_with : text_equal)(key.parts[i], cursor->wanted.parts[i]))
            return false;
    }
    return true;
}

const void *cursor_next(struct cursor *cursor)
{
    const void *record = ordered_at(cursor->set, cursor->place);
    if (!record || !cursor_wants(cursor, record))
        return NULL;
    ordered_step(cursor->set, &cursor->place);
    return record;
}

const void *cursor_first(struct cursor cursor)
{
    return cursor_next(&cursor);
}

const void *state_get(const struct state *state, const struct table *table, struct key key)
{
    const void *record = cursor_first(state_find(state, table, BY_KEY, key));
    return record && key_compare(table->keys[BY_KEY](record), key) == 0 ? record : NULL;
}

static bool can_follow(const struct ordered *set, const struct footprint *print)
{
    return print->found && ordered_has_at(set, print->place, print->found);
}

static struct ordered_place place_of(const struct ordered *set, const struct target *target,
                                     const void *record, const struct footprint *print)
{
    struct ordered_entry entry = {rank_of(target->key), record};
    struct ordered_place place = print->place;
    if (!ordered_has_at(set, place, record) && !ordered_spot(set, entry, &place))
        place = ordered_seek(set, entry.rank, is_before, target);
    assert(ordered_at(set, place) == record);
    return place;
}

static void swap_in_index(struct table_content *content, int index, const void *before, const void *after,
                          struct footprint *print)
{
    const struct table *table = content->table;
    struct ordered *set = &content->indexes[index];
    struct key new_key = after ? table->keys[index](after) : NO_KEY;
    struct target target = {
        .key_of = table->keys[index],
        .key = before ? table->keys[index](before) : NO_KEY,
        .table = table,
        .primary = table->keys[BY_KEY](before ? before : after),
    };
    if (target.key.count > 0) {
        struct ordered_place place = place_of(set, &target, before, print);
        if (new_key.count > 0 && key_compare(target.key, new_key) == 0) {
            ordered_replace(set, place, after);
            print->place = place;
            return;
        }
        ordered_remove(set, place);
    }
    target.key = new_key;
    if (new_key.count == 0)
        return;
    struct ordered_entry entry = {rank_of(new_key), after};
    if (!can_follow(set, print))
        print->place = ordered_seek(set, entry.rank, is_before, &target);
    print->found = ordered_at(set, print->place);
    ordered_insert(set, print->place, entry);
}

void state_swap_along(struct state *state, const struct table *table, const void *before, const void *after,
                      struct trail *trail)
{
    if (before == after)
        return;
    struct table_content *content = content_of(state, table);
    for (int index = 0; index < TABLE_MAX_INDEXES && table->keys[index]; index++)
        swap_in_index(content, index, before, after, &trail->indexes[index]);
    record_ref(after);
    record_unref(before);
}

void state_swap(struct state *state, const struct table *table, const void *before, const void *after)
{
    state_swap_along(state, table, before, after, &(struct trail){0});
}

const struct table *state_table_of_key(const struct state *state, const char *key_text)
{
    const struct table *table;
    for (size_t i = 0; (table = state_table_at(state, i)); i++)
        if (text_starts_with(text_after(key_text, table->name), "/"))
            break;
    return table;
}
