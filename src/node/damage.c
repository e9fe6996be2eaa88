#include "node/damage.h"

#include "base/log.h"
#include "base/random.h"
#include "node/records.h"

/* An allocation that neither the node nor the servers know. */
struct leftover {
    struct store *store;
    const char *key;
    struct directory_job *removal;
};

static bool was_written_again(const struct state *state, const struct table *table, const char *key)
{
    cursor_each (record, void, state_all(state, table)) {
        AUTO(buf_clear) struct buf text = {0};
        table_key_text(table, table->keys[BY_KEY](record), &text);
        if (text_equal(text.data, key))
            return true;
    }
    return false;
}

static void discard(struct store *store, const char *key)
{
    const struct state *state = store_pending(store);
    const struct table *table = state_table_of_key(state, key);
    if (!table || was_written_again(state, table, key))
        return;
    log_info("node", "the damaged record \"%s\" is not needed any more, and is deleted", key);
    AUTO(batch_clear) struct batch batch = batch_start(state);
    batch_delete_damaged(&batch, table, key);
    store_commit(store, &batch, NULL, NULL, NULL);
}

static void on_removed(void *context, const struct error *err)
{
    struct leftover *leftover = context;
    leftover->removal = NULL;
    if (err)
        log_warn("node", "cannot remove the directory of \"%s\": %s", leftover->key, err->message);
    else
        discard(leftover->store, leftover->key);
}

void damage_sweep(struct damage_sweep *sweep, const struct node_context *node, const struct strlist *ids)
{
    if (sweep->store)
        return;
    sweep->store = node->store;
    vec_each (key, store_damaged(node->store)) {
        const char *id = text_after(text_after(*key, node_allocations_table.name), "/");
        if (!id || !uuid_is_valid(id)) {
            discard(node->store, *key);
        } else if (!strlist_has(ids, id)) {
            struct leftover *leftover = NEW(struct leftover);
            AUTO(free_text) char *directory = text_format("%s/%s", node->alloc_dir, id);
            *leftover = (struct leftover){node->store, *key};
            leftover->removal = directories_remove(directory, on_removed, leftover);
            vec_push(&sweep->leftovers, leftover);
        }
    }
}

void damage_sweep_clear(struct damage_sweep *sweep)
{
    vec_each (leftover, &sweep->leftovers) {
        directory_job_cancel((*leftover)->removal);
        free(*leftover);
    }
    vec_clear(&sweep->leftovers);
}
