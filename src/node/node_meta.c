#include "node/node_meta.h"

#include "base/json.h"
#include "node/context.h"
#include "node/session.h"

#include <ctype.h>
#include <string.h>

enum {
    DYNAMIC_META_MAX_BYTES = 64 * 1024
};

struct dynamic_meta {
    struct record record;
    struct value pairs;
};

static const struct field dynamic_fields[] = {
    {"Pairs", NULL, &type_value, offsetof(struct dynamic_meta, pairs)},
    RECORD_FIELDS,
    {0},
};
static const struct type type_dynamic_meta = STRUCT_TYPE(struct dynamic_meta, dynamic_fields);

static struct key only_key(UNUSED const void *record)
{
    return KEY("dynamic");
}

const struct table node_meta_table = {"meta", &type_dynamic_meta, 1, {only_key}};

static const struct value *pairs_in(const struct state *state)
{
    static const struct value none = {.kind = VALUE_OBJECT};
    const struct dynamic_meta *stored = state_get(state, &node_meta_table, only_key(NULL));
    return stored && stored->pairs.kind == VALUE_OBJECT ? &stored->pairs : &none;
}

const struct value *node_meta_dynamic(const struct node_context *node)
{
    return pairs_in(store_durable(node->store));
}

static void merge(struct node_context *node)
{
    type_copy(&type_strmap, &node->self->meta, &node->meta.configured);
    vec_each (pair, &node_meta_dynamic(node)->object)
        if (pair->value.kind == VALUE_STRING)
            strmap_set(&node->self->meta, pair->key, text_or_empty(pair->value.string));
        else
            strmap_remove(&node->self->meta, pair->key);
}

static void on_durable(struct store_observer *observer, const struct batch *batch)
{
    struct node_context *node = CONTAINER_OF(observer, struct node_context, meta.observer);
    if (batch->changes.len == 0 || batch->changes.items[0].table != &node_meta_table)
        return;
    merge(node);
    if (node->session)
        session_register_again(node->session);
}

void node_meta_restore(struct node_context *node)
{
    type_copy(&type_strmap, &node->meta.configured, &node->self->meta);
    merge(node);
    node->meta.observer.durable = on_durable;
    store_observe(node->store, &node->meta.observer);
}

void node_meta_clear(struct node_meta *meta)
{
    store_unobserve(&meta->observer);
    strmap_clear(&meta->configured);
}

/* So that a job can name it as ${meta.KEY}. */
static bool is_dotted_identifier(const char *key)
{
    bool starts_part = true;
    for (const unsigned char *at = (const unsigned char *)key; *at; at++) {
        bool is_letter = isalpha(*at) || *at == '_' || *at >= 0x80;
        if (!is_letter && (starts_part || !(isdigit(*at) || *at == '-' || *at == '.')))
            return false;
        starts_part = *at == '.';
    }
    return !starts_part;
}

static int change_pair(const struct node_meta *meta, const struct value_member *change, struct value *pairs,
                       struct error *err)
{
    if (!is_dotted_identifier(change->key))
        return error_of_kind(
            err, ERROR_INVALID,
            "\"%s\" is not a valid meta key: use identifiers joined by dots, such as \"rack.row\"",
            change->key);
    if (change->value.kind != VALUE_STRING && change->value.kind != VALUE_NULL)
        return error_of_kind(err, ERROR_INVALID, "meta \"%s\" must be a string, or null to unset it",
                             change->key);
    value_set(pairs, change->key, value_copy(&change->value));
    if (change->value.kind == VALUE_NULL && !strmap_get(&meta->configured, change->key))
        map_remove(&pairs->object, change->key);
    return 0;
}

int node_meta_apply(struct node_context *node, const struct value *changes, store_done_fn *done,
                    void *context, struct error *err)
{
    if (changes->kind != VALUE_OBJECT || changes->object.len == 0)
        return error_of_kind(err, ERROR_INVALID, "missing required Meta object");
    AUTO(unref_record) struct dynamic_meta *edited = record_new(&type_dynamic_meta);
    edited->pairs = value_copy(pairs_in(store_pending(node->store)));
    vec_each (change, &changes->object)
        if (change_pair(&node->meta, change, &edited->pairs, err) < 0)
            return -1;
    AUTO(free_text) char *encoded = json_encode_text(&type_value, &edited->pairs, 0);
    if (strlen(encoded) > DYNAMIC_META_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "a node's dynamic meta may have at most %d KiB",
                             DYNAMIC_META_MAX_BYTES / 1024);
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(node->store));
    batch_put(&batch, &node_meta_table, TAKE(edited));
    return store_commit(node->store, &batch, done, context, err);
}
