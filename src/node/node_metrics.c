#include "node/node_metrics.h"

#include "model/job_labels.h"
#include "model/node.h"
#include "node/allocation_runner.h"
#include "node/allocation_site.h"
#include "node/host_usage.h"
#include "node/registry/services_metrics.h"
#include "store/store_metrics.h"

/* Long enough for a few scrapes to see how a task ended. */
#define AFTERLIFE (2 * MINUTE)
#define MEBIBYTE (1024.0 * 1024)

#define GAUGE(name, help)                        \
    {                                            \
        "nomad.client." name, METRIC_GAUGE, help \
    }
#define COUNTER(name, help)                                                \
    {                                                                      \
        "nomad.client." name, METRIC_COUNTER, help, .predates_agent = true \
    }

/* Each table below is filled in from values in the same order. */
#define ADD_ALL(sheet, table, labels, ...)                                 \
    do {                                                                   \
        const double values[] = {__VA_ARGS__};                             \
        _Static_assert(ARRAY_LEN(values) == ARRAY_LEN(table), "one each"); \
        add_all(sheet, table, ARRAY_LEN(table), labels, values);           \
    } while (0)

static void add_all(struct metric_sheet *sheet, const struct metric *table, size_t count,
                    const struct metric_label *labels, const double *values)
{
    for (size_t i = 0; i < count; i++)
        sheet_add(sheet, &table[i], labels, values[i]);
}

#define WANTS_ANY(sheet, table) wants_any(sheet, table, ARRAY_LEN(table))

static bool wants_any(struct metric_sheet *sheet, const struct metric *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (sheet_wants(sheet, &table[i]))
            return true;
    return false;
}

/* ---- The node ---- */

static const struct metric restarts = {"muster.task.restarts", METRIC_COUNTER,
                                       "Restarts of tasks, by cause."};

void node_add_counts(const struct node_context *node, struct metric_sheet *sheet)
{
    services_add_metrics(node->services, sheet);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        sheet_add(sheet, &restarts, sheet_labels(sheet, NULL, "cause", enum_name(&type_restart_cause, cause)),
                  (double)node->restarts[cause]);
    store_add_metrics(node->store, "node", sheet);
}

static const struct metric_label *node_labels(const struct node_context *node, struct metric_sheet *sheet)
{
    const struct node *self = node->self;
    struct session_standing standing = session_standing(node->session);
    return sheet_labels(
        sheet, NULL, "node_id", self->id, "datacenter", self->datacenter, "node_class",
        text_or(self->node_class, "none"), "node_pool", text_or(self->node_pool, "default"), "node_status",
        enum_name(&type_node_status, standing.has_joined ? NODE_READY : NODE_INITIALIZING),
        "node_scheduling_eligibility",
        enum_name(&type_node_eligibility, standing.is_ineligible ? NODE_INELIGIBLE : NODE_ELIGIBLE));
}

void node_load_add(struct node_load *load, const struct allocation_runner *runner)
{
    if (allocation_runner_has_ended(runner)) {
        load->terminal++;
        return;
    }
    if (allocation_machine_progress(&runner->state->machine) == PROGRESS_RUNNING)
        load->running++;
    else if (allocation_site_is_fetching(runner->site))
        load->migrating++;
    else
        load->pending++;
    const struct allocated_resources *resources = &runner->state->allocation->resources;
    load->disk += resources->shared.disk_mb;
    vec_each (task, &resources->tasks) {
        load->cpu += task->value.cpu.shares;
        load->memory += task->value.memory.mb;
        load->max_memory += MAX(task->value.memory.mb, task->value.memory.max_mb);
    }
}

static const struct metric load_metrics[] = {
    GAUGE("allocated.cpu", "MHz given to allocations."),
    GAUGE("allocated.memory", "MiB of memory given to allocations."),
    GAUGE("allocated.max_memory", "MiB of memory that allocations may grow to."),
    GAUGE("allocated.disk", "MiB of disk given to allocations."),
    GAUGE("unallocated.cpu", "MHz left to give."),
    GAUGE("unallocated.memory", "MiB of memory left to give."),
    GAUGE("unallocated.disk", "MiB of disk left to give."),
    GAUGE("allocations.migrating", "Allocations that are fetching their predecessor's data."),
    GAUGE("allocations.pending", "Allocations that are not running yet."),
    GAUGE("allocations.running", "Allocations that are running."),
    GAUGE("allocations.terminal", "Allocations that have ended, and are still known to the node."),
};

/* Never below 0, which statsd would take for a decrement. */
static double left_of(int64_t total, int64_t reserved, int64_t allocated)
{
    return (double)MAX(total - reserved - allocated, 0);
}

void node_add_load(const struct node_context *node, const struct node_load *load, struct metric_sheet *sheet)
{
    const struct node_resources *total = &node->self->resources;
    const struct node_reserved *reserved = &node->self->reserved;
    ADD_ALL(sheet, load_metrics, node_labels(node, sheet), (double)load->cpu, (double)load->memory,
            (double)load->max_memory, (double)load->disk,
            left_of(total->cpu.shares, reserved->cpu.shares, load->cpu),
            left_of(total->memory.mb, reserved->memory.mb, load->memory),
            left_of(total->disk.mb, reserved->disk.mb, load->disk), (double)load->migrating,
            (double)load->pending, (double)load->running, (double)load->terminal);
}

/* ---- The machine ---- */

static const struct metric machine_metrics[] = {
    GAUGE("host.memory.total", "Bytes of memory."),
    GAUGE("host.memory.available", "Bytes of memory that are free or can be freed."),
    GAUGE("host.memory.used", "Bytes of memory that are not available."),
    GAUGE("host.memory.free", "Bytes of memory that are free."),
    GAUGE("uptime", "Seconds since the machine started."),
};

static const struct metric core_metrics[] = {
    GAUGE("host.cpu.user", "Percent of a core's time in user mode."),
    GAUGE("host.cpu.system", "Percent of a core's time in the kernel."),
    GAUGE("host.cpu.idle", "Percent of a core's time idle."),
    GAUGE("host.cpu.total", "Percent of a core's time not idle."),
    GAUGE("host.cpu.total_percent", "Percent of a core's time not idle."),
    GAUGE("host.cpu.total_ticks", "MHz of a core in use."),
    COUNTER("host.cpu.total_ticks_count", "Millions of cycles that a core has worked."),
};

static const struct metric disk_metrics[] = {
    GAUGE("host.disk.size", "Bytes of a disk."),
    GAUGE("host.disk.used", "Bytes of a disk in use."),
    GAUGE("host.disk.available", "Bytes of a disk that can still be used."),
    GAUGE("host.disk.used_percent", "Percent of a disk in use."),
    GAUGE("host.disk.inodes_percent", "Percent of a disk's inodes in use."),
};

bool sheet_wants_host_usage(struct metric_sheet *sheet)
{
    return WANTS_ANY(sheet, machine_metrics) || WANTS_ANY(sheet, core_metrics) ||
           WANTS_ANY(sheet, disk_metrics);
}

void node_add_host_usage(const struct node_context *node, const struct host_usage *usage,
                         struct metric_sheet *sheet)
{
    const struct metric_label *labels = node_labels(node, sheet);
    const struct memory_usage *memory = &usage->memory;
    ADD_ALL(sheet, machine_metrics, labels, (double)memory->total, (double)memory->available,
            (double)memory->used, (double)memory->free, (double)usage->uptime);
    vec_each (core, &usage->cores)
        ADD_ALL(sheet, core_metrics, sheet_labels(sheet, labels, "cpu", core->name), core->user, core->system,
                core->idle, core->total, core->total, core->mhz, core->megacycles);
    vec_each (disk, &usage->disks)
        ADD_ALL(sheet, disk_metrics, sheet_labels(sheet, labels, "disk", disk->device), (double)disk->size,
                (double)disk->used, (double)disk->available, disk->used_percent, disk->inodes_used_percent);
}

/* ---- Tasks ---- */

static const struct metric life_metrics[] = {
    COUNTER("allocs.running", "Times that a task was started."),
    COUNTER("allocs.restart", "Times that a task was restarted."),
    COUNTER("allocs.complete", "1 once a task has ended well."),
    COUNTER("allocs.failed", "1 once a task has failed for good."),
    COUNTER("allocs.oom_killed", "Times that a task was killed for its use of memory."),
};

static const struct metric share_metrics[] = {
    GAUGE("allocs.cpu.allocated", "MHz given to a task."),
    GAUGE("allocs.memory.allocated", "Bytes of memory given to a task."),
};
static const struct metric max_memory =
    GAUGE("allocs.memory.max_allocated", "Bytes of memory that a task may grow to.");

static const struct metric usage_metrics[] = {
    GAUGE("allocs.cpu.user", "Percent of one core that a task uses in user mode."),
    GAUGE("allocs.cpu.system", "Percent of one core that a task uses in the kernel."),
    GAUGE("allocs.cpu.total_percent", "Percent of one core that a task uses."),
    GAUGE("allocs.cpu.total_ticks", "MHz that a task uses."),
    COUNTER("allocs.cpu.total_ticks_count", "Millions of cycles that a task has used since it last started."),
    GAUGE("allocs.cpu.throttled_periods", "Periods in which a task was throttled."),
    GAUGE("allocs.cpu.throttled_time", "Nanoseconds for which a task was throttled."),
    GAUGE("allocs.memory.rss", "Bytes of a task's resident memory."),
    GAUGE("allocs.memory.swap", "Bytes of a task's memory in swap."),
};

static const struct metric cgroup_metrics[] = {
    GAUGE("allocs.memory.cache", "Bytes of cache charged to a task."),
    GAUGE("allocs.memory.usage", "Bytes of memory charged to a task."),
    GAUGE("allocs.memory.max_usage", "The most bytes of memory ever charged to a task."),
};

static void add_shares(const struct allocated_task *share, const struct metric_label *labels,
                       struct metric_sheet *sheet)
{
    ADD_ALL(sheet, share_metrics, labels, (double)share->cpu.shares, (double)share->memory.mb * MEBIBYTE);
    if (share->memory.max_mb > 0)
        sheet_add(sheet, &max_memory, labels, (double)share->memory.max_mb * MEBIBYTE);
}

const struct metric_label *task_add_counts(const struct task_runner *task, struct metric_sheet *sheet)
{
    const struct task_machine *machine = task_runner_machine(task);
    const struct task_state *state = task_runner_state(task);
    bool is_dead = machine->phase == PHASE_DEAD;
    nanos last_event = state->events.len ? state->events.items[state->events.len - 1].time : 0;
    if (is_dead && sheet->time - last_event > AFTERLIFE)
        return NULL;

    const struct allocation *allocation = task->allocation->state->allocation;
    const struct metric_label *labels = job_add_child_labels(
        allocation->job, sheet,
        sheet_labels(sheet, NULL, "job", allocation->job->name, "task_group", allocation->task_group,
                     "alloc_id", allocation->id, "task", machine->name, "namespace", allocation->namespace));
    ADD_ALL(sheet, life_metrics, labels, (double)machine->run, (double)state->restarts,
            is_dead && !machine->failed, is_dead && machine->failed, task->memory_kills);
    const struct allocated_task *share = map_find(&allocation->resources.tasks, machine->name);
    if (share && !is_dead)
        add_shares(share, labels, sheet);
    return labels;
}

bool sheet_wants_task_usage(struct metric_sheet *sheet)
{
    return WANTS_ANY(sheet, usage_metrics) || WANTS_ANY(sheet, cgroup_metrics);
}

void task_add_usage(const struct metric_label *labels, const struct run_usage *usage, double mhz_per_core,
                    struct metric_sheet *sheet)
{
    double seconds = (double)(usage->cpu_user + usage->cpu_system) / SECOND;
    ADD_ALL(sheet, usage_metrics, labels, usage->cpu_user_percent, usage->cpu_system_percent,
            usage->cpu_percent, usage->cpu_percent / 100 * mhz_per_core, seconds * mhz_per_core,
            (double)usage->throttled_periods, (double)usage->throttled_time, (double)usage->memory_rss,
            (double)usage->memory_swap);
    if (usage->memory_usage > 0)
        ADD_ALL(sheet, cgroup_metrics, labels, (double)usage->memory_cache, (double)usage->memory_usage,
                (double)usage->memory_max_usage);
}
