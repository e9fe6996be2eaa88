#include "server/server_metrics.h"

#include "model/job_labels.h"
#include "server/internal.h"
#include "state/workload_tables.h"

enum {
    JOBS_IN_A_SLICE = 500
};

static const struct metric leader = {"muster.server.leader", METRIC_GAUGE,
                                     "1 on the leader, and 0 on other servers."};
static const struct metric steps = {"muster.scheduler.step_duration", METRIC_TIMING,
                                    "Time that the scheduler took over one piece of work."};
static const struct metric evaluations = {"muster.scheduler.evaluation_duration", METRIC_TIMING,
                                          "Time from an evaluation being due until its result was durable."};
static const struct metric placements = {"muster.scheduler.placements", METRIC_COUNTER,
                                         "Allocations placed."};
static const struct metric heartbeats = {"nomad.nomad.heartbeat.active", METRIC_GAUGE,
                                         "Nodes whose heartbeats are awaited."};

static const struct {
    const char *name;
    struct metric metric;
} queues[] = {
    {QUEUE_READY, {"nomad.nomad.broker.total_ready", METRIC_GAUGE, "Evaluations that are due."}},
    {QUEUE_DELAYED,
     {"nomad.nomad.broker.total_waiting", METRIC_GAUGE, "Evaluations that wait for their time."}},
    {QUEUE_BLOCKED,
     {"nomad.nomad.blocked_evals.total_blocked", METRIC_GAUGE, "Evaluations that wait for room."}},
};

#define SUMMARY(member)                                                                            \
    {                                                                                              \
        offsetof(struct group_summary, member),                                                    \
        {                                                                                          \
            "nomad.nomad.job_summary." #member, METRIC_GAUGE, "A group's " #member " allocations." \
        }                                                                                          \
    }
static const struct {
    size_t offset;
    struct metric metric;
} summary_counts[] = {SUMMARY(queued),   SUMMARY(starting), SUMMARY(running), SUMMARY(unknown),
                      SUMMARY(complete), SUMMARY(failed),   SUMMARY(lost)};
#undef SUMMARY

static const struct metric jobs_pending = {"nomad.nomad.job_status.pending", METRIC_GAUGE, "Pending jobs."};
static const struct metric jobs_running = {"nomad.nomad.job_status.running", METRIC_GAUGE, "Running jobs."};
static const struct metric jobs_dead = {"nomad.nomad.job_status.dead", METRIC_GAUGE, "Dead jobs."};

void server_count_change(struct server_counts *counts, const struct change *change)
{
    if (change->table == &allocations_table)
        counts->placements += !change->before;
    if (change->table != &evaluations_table || !change->before || !change->after)
        return;
    const struct evaluation *before = change->before, *after = change->after;
    if (before->status == EVALUATION_PENDING && after->status == EVALUATION_COMPLETE)
        timing_add(&counts->evaluations, clock_wall() - MAX(before->create_time, before->wait_until));
}

static double count_queue(const struct state *state, const char *name)
{
    size_t count = 0;
    for (struct cursor queue = state_find(state, &evaluations_table, EVALUATIONS_BY_QUEUE, KEY(name));
         cursor_next(&queue);)
        count++;
    return (double)count;
}

void server_add_metrics(const struct server *server, struct metric_sheet *sheet)
{
    sheet_add(sheet, &leader, NULL, store_is_leading(server->store));
    sheet_add_timing(sheet, &steps, NULL, &server->counts.steps);
    sheet_add_timing(sheet, &evaluations, NULL, &server->counts.evaluations);
    sheet_add(sheet, &placements, NULL, (double)server->counts.placements);
    if (!store_is_leading(server->store))
        return;

    const struct state *state = store_durable(server->store);
    for (size_t i = 0; i < ARRAY_LEN(queues); i++)
        sheet_add(sheet, &queues[i].metric, NULL, count_queue(state, queues[i].name));
    size_t ready = 0;
    cursor_each (node, struct node, state_all(state, &nodes_table))
        ready += node->status == NODE_READY;
    sheet_add(sheet, &heartbeats, NULL, (double)ready);
}

static void add_summary(const struct state *state, const struct listing *listing, struct metric_sheet *sheet)
{
    const struct job_summary *summary = state_summary(state, listing->namespace, listing->id);
    if (!summary)
        return;
    vec_each (group, &summary->groups) {
        const struct metric_label *labels =
            job_add_child_labels(listing->job, sheet,
                                 sheet_labels(sheet, NULL, "job", listing->id, "task_group", group->key,
                                              "namespace", listing->namespace));
        for (size_t i = 0; i < ARRAY_LEN(summary_counts); i++) {
            const int64_t *count = (const void *)((const char *)&group->value + summary_counts[i].offset);
            sheet_add(sheet, &summary_counts[i].metric, labels, (double)*count);
        }
    }
}

bool job_census_continue(struct job_census *census, const struct server *server, struct metric_sheet *sheet)
{
    if (!store_is_leading(server->store))
        return false;
    const struct state *state = store_durable(server->store);
    struct cursor jobs = state_all(state, &listings_table);
    if (census->id)
        cursor_seek(&jobs, KEY(census->namespace, census->id));
    size_t seen = 0;
    for (const struct listing *listing; (listing = cursor_next(&jobs));) {
        if (seen++ == JOBS_IN_A_SLICE) {
            text_set(&census->namespace, listing->namespace);
            text_set(&census->id, listing->id);
            return true;
        }
        census->pending += listing->status == JOB_PENDING;
        census->running += listing->status == JOB_RUNNING;
        census->dead += listing->status == JOB_DEAD;
        if (!census->skips_dispatched || !listing->job->dispatched)
            add_summary(state, listing, sheet);
    }
    sheet_add(sheet, &jobs_pending, NULL, (double)census->pending);
    sheet_add(sheet, &jobs_running, NULL, (double)census->running);
    sheet_add(sheet, &jobs_dead, NULL, (double)census->dead);
    return false;
}

void job_census_clear(struct job_census *census)
{
    free(census->namespace);
    free(census->id);
    *census = (struct job_census){0};
}
