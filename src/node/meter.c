#include "node/meter.h"

#include "base/log.h"
#include "model/node.h"
#include "net/workers.h"
#include "node/allocation_runner.h"
#include "node/host_usage.h"
#include "node/node_metrics.h"

/* Prometheus gives up after 10 s. */
#define PATIENCE (7 * SECOND)

enum {
    ALLOCATIONS_IN_A_SLICE = 100,
    PROBES_AT_ONCE = 32
};

/* A question to a driver, which cannot be taken back. */
struct task_probe {
    struct meter *meter;
    const struct metric_label *labels; /* NULL once nobody waits for it. */
    struct link link;
};

struct host_probe {
    struct work work;
    struct meter *meter; /* NULL once that is freed. */
    char *alloc_dir;
    double mhz_per_core;
    struct core_history history;
    struct host_usage usage;
};

struct meter {
    struct node_context *node;
    struct meter_options options;
    struct core_history history;
    struct host_probe *host_probe; /* One that hangs on a disk is not joined by a second. */
    struct list task_probes;
    bool was_late;

    struct metric_sheet *sheet; /* NULL between readings. */
    struct strlist unvisited;   /* Allocations. */
    struct node_load load;
    size_t awaited;
    bool awaits_host, probes_tasks;
    struct deferred slice;
    struct timer patience;
};

static void take_slice(struct deferred *slice);

/* ---- The machine ---- */

static void measure_host(struct work *work)
{
    struct host_probe *probe = CONTAINER_OF(work, struct host_probe, work);
    host_usage_measure_since(&probe->history, probe->alloc_dir, probe->mhz_per_core, &probe->usage);
}

static void on_host_measured(struct work *work)
{
    struct host_probe *probe = CONTAINER_OF(work, struct host_probe, work);
    struct meter *meter = probe->meter;
    if (meter) {
        meter->host_probe = NULL;
        meter->history = probe->history;
    } else {
        vec_clear(&probe->history.cores);
    }
    if (meter && meter->awaits_host) {
        meter->awaits_host = false;
        node_add_host_usage(meter->node, &probe->usage, meter->sheet);
        defer(&meter->slice, take_slice);
    }
    type_clear(&type_host_usage, &probe->usage);
    free(probe->alloc_dir);
    free(probe);
}

static void probe_host(struct meter *meter)
{
    meter->host_probe = NEW(struct host_probe);
    *meter->host_probe = (struct host_probe){.meter = meter,
                                             .alloc_dir = text_dup(meter->node->alloc_dir),
                                             .mhz_per_core = node_mhz_per_core(meter->node->self),
                                             .history = meter->history};
    meter->history = (struct core_history){0};
    meter->awaits_host = true;
    work_submit(&meter->host_probe->work, WORK_SLOW, measure_host, on_host_measured);
}

/* ---- Tasks ---- */

static void on_task_measured(void *context, const struct run_usage *usage)
{
    struct task_probe *probe = context;
    struct meter *meter = probe->meter;
    if (probe->labels) {
        if (usage)
            task_add_usage(probe->labels, usage, node_mhz_per_core(meter->node->self), meter->sheet);
        meter->awaited--;
        defer(&meter->slice, take_slice);
    }
    link_remove(&probe->link);
    free(probe);
}

static void visit_task(struct meter *meter, const struct task_runner *task)
{
    const struct metric_label *labels = task_add_counts(task, meter->sheet);
    if (!labels || !meter->probes_tasks || !task_runner_is_running(task))
        return;
    struct task_probe *probe = NEW(struct task_probe);
    *probe = (struct task_probe){meter, labels};
    list_append(&meter->task_probes, &probe->link);
    meter->awaited++;
    driver_usage(task->run, on_task_measured, probe);
}

static void visit(struct meter *meter, const struct allocation_runner *runner)
{
    node_load_add(&meter->load, runner);
    if (meter->options.measures_tasks && !runner->state->directory_removed)
        vec_each (task, &runner->tasks)
            visit_task(meter, task);
}

/* ---- A reading ---- */

static void finish(struct meter *meter)
{
    meter->was_late = !timer_is_set(&meter->patience);
    timer_stop(&meter->patience);
    strlist_clear(&meter->unvisited);
    node_add_load(meter->node, &meter->load, TAKE(meter->sheet));
    meter->options.done(meter->options.context);
}

static void take_slice(struct deferred *slice)
{
    struct meter *meter = CONTAINER_OF(slice, struct meter, slice);
    for (size_t visited = 0; meter->unvisited.len > 0 && meter->awaited < PROBES_AT_ONCE; visited++) {
        if (visited == ALLOCATIONS_IN_A_SLICE) {
            defer(slice, take_slice);
            return;
        }
        AUTO(free_text) char *id = meter->unvisited.items[--meter->unvisited.len];
        const struct allocation_runner *runner = dict_get(&meter->node->runners, id);
        if (runner)
            visit(meter, runner);
    }
    if (meter->unvisited.len == 0 && meter->awaited == 0 && !meter->awaits_host)
        finish(meter);
}

static void give_up_measuring(struct timer *patience)
{
    struct meter *meter = CONTAINER_OF(patience, struct meter, patience);
    if (!meter->was_late)
        log_warn("metrics", "%s could not be measured within %s, and will be missing from the metrics",
                 meter->awaits_host ? "the machine" : "some tasks", duration_text(PATIENCE).text);
    list_each (probe, &meter->task_probes, struct task_probe, link)
        probe->labels = NULL;
    meter->awaited = 0;
    meter->awaits_host = meter->probes_tasks = false;
    defer(&meter->slice, take_slice);
}

void meter_read(struct meter *meter, struct metric_sheet *sheet)
{
    meter->sheet = sheet;
    meter->load = (struct node_load){0};
    node_add_counts(meter->node, sheet);
    if (meter->options.measures_host && !meter->host_probe && sheet_wants_host_usage(sheet))
        probe_host(meter);
    meter->probes_tasks = meter->options.measures_tasks && sheet_wants_task_usage(sheet);
    size_t position = 0;
    for (const char *id; dict_next(&meter->node->runners, &position, &id);)
        strlist_add(&meter->unvisited, id);
    timer_set_after(&meter->patience, PATIENCE, give_up_measuring);
    defer(&meter->slice, take_slice);
}

struct meter *meter_new(struct node_context *node, const struct meter_options *options)
{
    struct meter *meter = NEW(struct meter);
    *meter = (struct meter){node, *options};
    return meter;
}

void meter_free(struct meter *meter)
{
    if (!meter)
        return;
    if (meter->host_probe)
        meter->host_probe->meter = NULL;
    list_each (probe, &meter->task_probes, struct task_probe, link)
        free(probe);
    defer_cancel(&meter->slice);
    timer_stop(&meter->patience);
    strlist_clear(&meter->unvisited);
    vec_clear(&meter->history.cores);
    free(meter);
}
