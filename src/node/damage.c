#include "node/damage.h"

#include "base/log.h"
#include "base/random.h"
#include "node/allocation_runner.h"
#include "node/records.h"

/* An allocation that neither the node nor the servers know. */
struct leftover {
    struct store *store;
    const char *key;
    struct directory_job *removal;
};

static void on_removed(void *context, const struct error *err)
{
    struct leftover *leftover = context;
    leftover->removal = NULL;
    if (err)
        log_warn("node", "cannot remove the directory of \"%s\": %s", leftover->key, err->message);
    else
        store_discard_damaged(leftover->store, leftover->key);
}

void damage_sweep(struct damage_sweep *sweep, const struct node_context *node, const struct strlist *ids)
{
    if (sweep->store)
        return;
    sweep->store = node->store;
    vec_each (key, store_damaged(node->store)) {
        const char *id = text_after(text_after(*key, node_allocations_table.name), "/");
        if (!id || !uuid_is_valid(id)) {
            store_discard_damaged(node->store, *key);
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
    dict_each (stored, &sweep->jobless, struct allocation_record)
        record_unref(stored);
    dict_clear(&sweep->jobless);
}

/* ---- Allocations whose job's record is damaged ---- */

bool damage_hold_jobless(struct damage_sweep *sweep, const struct allocation_record *stored)
{
    if (!records_lack_job(stored))
        return false;
    log_warn("node", "allocation %.8s runs on unattended until the servers have sent its job again",
             stored->report.id);
    dict_put(&sweep->jobless, stored->report.id, (void *)record_ref(stored));
    return true;
}

struct allocation_runner *damage_restore_jobless(struct damage_sweep *sweep, struct node_context *node,
                                                 const struct allocation *sent)
{
    AUTO(unref_record)
    const struct allocation_record *stored = dict_remove(&sweep->jobless, text_or_empty(sent->id));
    if (!stored || sent->job->is_stand_in || records_check_job(stored, sent->job, NULL) < 0)
        return NULL;
    AUTO(unref_record) struct allocation *allocation = record_edit(stored->allocation);
    record_assign(&allocation->job, sent->job);
    AUTO(unref_record) struct allocation_record *whole = record_edit(stored);
    record_assign(&whole->allocation, allocation);

    struct allocation_runner *runner = allocation_runner_restore(node, whole);
    dict_put(&node->runners, sent->id, runner);
    allocation_runner_save(runner);
    return runner;
}

void damage_give_up_jobless(struct damage_sweep *sweep, struct node_context *node, const struct strlist *ids)
{
    dict_each (stored, &sweep->jobless, struct allocation_record) {
        if (strlist_has(ids, stored->report.id))
            continue;
        dict_remove(&sweep->jobless, stored->report.id);
        dict_put(&node->runners, stored->report.id, allocation_runner_new(node, stored->allocation));
        record_unref(stored);
    }
}
