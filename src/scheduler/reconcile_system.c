#include "scheduler/reconcile.h"

struct system_run {
    struct run *run;
    const struct task_group *group;
    struct group_updates *updates;
    struct dict taken; /* The nodes that have an instance, or have had theirs. */
    int64_t budget;    /* How many more may be replaced now. */
    bool has_deferred;
};

static bool is_staggered(const struct task_group *group)
{
    return group->update && group->update->max_parallel > 0 && group->update->stagger > 0;
}

static bool awaits_next_step(const struct run *run)
{
    cursor_each (open, struct evaluation,
                 state_open_evaluations(run->tx->state, run->job->namespace, run->job->id))
        if (open->triggered_by == TRIGGER_ROLLING_UPDATE && open->wait_until > run->tx->now &&
            open->job_modify_index == run->job->job_modify_index)
            return true;
    return false;
}

static int64_t budget_of(const struct run *run, const struct task_group *group)
{
    if (!is_staggered(group))
        return INT64_MAX;
    if (awaits_next_step(run))
        return 0;
    /* An evaluation that takes several batches has one budget. */
    int64_t budget = group->update->max_parallel;
    vec_each (allocation, run_allocations(run, group->name))
        budget -= run->evaluation->status == EVALUATION_PENDING &&
                  text_equal((*allocation)->eval_id, run->evaluation->id) &&
                  (*allocation)->record.create_index == (*allocation)->alloc_modify_index &&
                  !text_is_empty((*allocation)->previous_allocation);
    return budget;
}

static bool place(struct system_run *s, const struct node *node, const struct allocation *previous,
                  const char *why)
{
    struct placement placement = {.job = s->run->job,
                                  .group = s->group->name,
                                  .only_node = node,
                                  .previous = previous,
                                  .stop_previous = why};
    return run_place(s->run, &placement);
}

static void update(struct system_run *s, const struct allocation *allocation, const struct node *node)
{
    struct run *run = s->run;
    if (!placer_accepts(run_placer(run, s->group->name), node, true)) {
        s->updates->stop++;
        run_stop(run, allocation, STOP_NOT_NEEDED);
        dict_remove(&s->taken, node->id);
    } else if (run_can_update_in_place(run, allocation)) {
        s->updates->in_place++;
        run_update_in_place(run, allocation);
    } else if (!node_takes_work(node)) {
        s->updates->ignore++;
    } else if (s->budget > 0) {
        s->budget--;
        s->updates->destructive++;
        place(s, node, allocation, STOP_UPDATED);
    } else {
        s->updates->destructive += run->is_dry; /* A plan tells of the whole update, as Nomad's does. */
        s->has_deferred = true;
    }
}

static void tend(struct system_run *s, const struct allocation *allocation)
{
    struct run *run = s->run;
    bool is_current = allocation->job_index == run->job->job_modify_index;
    if (allocation_is_terminal(allocation)) {
        if (run->job->type == JOB_SYSBATCH && is_current && allocation->desired_status == DESIRED_RUN) {
            dict_put(&s->taken, allocation->node_id, s);
            s->updates->ignore++;
        }
        return;
    }
    const struct node *node = state_node(run->tx->state, allocation->node_id);
    if (!node || !node_is_in_pool(node, run->job) || !node_is_in_datacenters(node, run->job) ||
        dict_put(&s->taken, allocation->node_id, s)) {
        s->updates->stop++;
        run_stop(run, allocation, STOP_NOT_NEEDED);
    } else if (allocation->desired_transition.migrate) {
        s->updates->migrate++;
        if (!node_takes_work(node) || !place(s, node, allocation, STOP_MIGRATED))
            run_stop(run, allocation, STOP_MIGRATED);
    } else if (is_current) {
        s->updates->ignore++;
    } else {
        update(s, allocation, node);
    }
}

static void fill_nodes(struct system_run *s)
{
    struct run *run = s->run;
    bool has_any = s->taken.len > 0;
    cursor_each (node, struct node, state_all(run->tx->state, &nodes_table)) {
        if (!node_takes_work(node) || dict_get(&s->taken, node->id) ||
            !placer_accepts(run_placer(run, s->group->name), node, false))
            continue;
        if (!run_has_room(run))
            return;
        has_any = true;
        s->updates->place++;
        place(s, node, NULL, NULL);
    }
    if (has_any)
        return;
    /* Unsuitable nodes are no failure, unless there are no others. Nothing is queued for them. */
    place(s, NULL, NULL, NULL);
    *map_put(&run->queued, s->group->name) = 0;
}

void reconcile_system_group(struct run *run, const struct task_group *group)
{
    if (group->count == 0) {
        run_stop_all(run, group->name);
        return;
    }
    struct system_run s = {.run = run,
                           .group = group,
                           .updates = run_updates(run, group->name),
                           .budget = budget_of(run, group)};
    vec_each (allocation, run_allocations(run, group->name))
        if (run_has_room(run))
            tend(&s, *allocation);
    if (!run->is_unfinished)
        fill_nodes(&s);
    if (s.has_deferred && !run->is_unfinished && !awaits_next_step(run))
        run_follow_up(run, nanos_add(run->tx->now, group->update->stagger), TRIGGER_ROLLING_UPDATE);
    dict_clear(&s.taken);
}
