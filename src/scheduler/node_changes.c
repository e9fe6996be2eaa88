#include "scheduler/node_changes.h"

#include "state/workload_tables.h"

/* A reply ends with the batch in which it reaches either. */
enum {
    PAGE_ALLOCATIONS = 1000,
    PAGE_JOBS = 8
};

static bool node_has_job(const struct cluster_poll *poll, const struct cluster_changes *changes,
                         uint64_t job_index)
{
    vec_each (job, &changes->jobs)
        if ((*job)->job_modify_index == job_index)
            return true;
    vec_each (known, &poll->known_jobs)
        if (*known == job_index)
            return true;
    return false;
}

static struct allocation *as_sent(const struct allocation *allocation)
{
    if (allocation->client_status == CLIENT_PENDING && allocation->task_states.len == 0 &&
        !allocation->may_still_run)
        return (struct allocation *)record_ref(allocation);
    struct allocation *sent = record_edit(allocation);
    if (sent->client_status == CLIENT_UNKNOWN && sent->task_states.len == 0)
        sent->client_status = CLIENT_PENDING; /* The node may never have heard of it. */
    type_clear(&type_task_states, &sent->task_states);
    if (sent->may_still_run)
        sent->client_status = CLIENT_RUNNING; /* So that the node stops it and reports the end. */
    return sent;
}

bool node_changes(const struct state *state, const char *node_id, const struct cluster_poll *poll,
                  uint64_t collected_index, struct cluster_changes *changes)
{
    /* An index from the future means that the servers were restored from an older state. */
    uint64_t seen = poll->index <= state_index(state) ? poll->index : 0;
    struct cursor changed =
        state_find(state, &allocations_table, ALLOCATIONS_BY_NODE, NUMBERED_KEY(seen + 1, node_id));

    changes->index = state_index(state);
    uint64_t reached = seen;
    cursor_each (allocation, struct allocation, changed) {
        if (allocation->alloc_modify_index != reached &&
            (changes->allocations.len >= PAGE_ALLOCATIONS || changes->jobs.len >= PAGE_JOBS)) {
            changes->index = reached;
            break;
        }
        reached = allocation->alloc_modify_index;
        if (allocation_is_held_back(allocation))
            continue;
        vec_push(&changes->allocations, as_sent(allocation));
        if (!allocation->job->is_stand_in && !node_has_job(poll, changes, allocation->job_index))
            vec_push(&changes->jobs, (struct job *)record_ref(allocation->job));
    }

    /* With the first page, so that the node soon knows what to drop, and with the last, which settles it. */
    changes->has_ids = seen == 0 || (seen < collected_index && changes->index >= collected_index);
    if (changes->has_ids)
        cursor_each (allocation, struct allocation, state_node_allocations(state, node_id))
            if (!allocation_is_held_back(allocation))
                strlist_add(&changes->ids, allocation->id);
    return changes->has_ids || changes->allocations.len > 0;
}
