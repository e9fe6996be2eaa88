#include "api/telemetry.h"

#include "base/processes.h"
#include "net/loop.h"
#include "node/meter.h"
#include "node/runtime.h"
#include "server/server.h"
#include "server/server_metrics.h"
#include "store/store_metrics.h"

#include <unistd.h>

enum {
    SHEETS_KEPT = 8
};

struct shared_sheet {
    struct metric_sheet sheet;
    size_t users;
};

struct telemetry {
    struct server *server;
    struct meter *meter;
    char *host;
    struct metric_filter filter;
    bool skips_dispatched_jobs;
    nanos started_at;

    /* Readers go from each list to the next. */
    struct list asking, waiting, reading;
    struct shared_sheet *next; /* NULL unless one is being gathered. */
    struct job_census census;
    struct deferred step;
};

static const struct metric resident_memory = {"muster.agent.resident_memory_bytes", METRIC_GAUGE,
                                              "The agent's resident memory."};

static void release(const struct metric_sheet *sheet)
{
    struct shared_sheet *shared = CONTAINER_OF(sheet, struct shared_sheet, sheet);
    if (--shared->users > 0)
        return;
    sheet_clear(&shared->sheet);
    free(shared);
}

static struct telemetry_reader *move_first(struct list *from, struct list *to)
{
    struct telemetry_reader *reader = list_head(from, struct telemetry_reader, link);
    if (reader) {
        link_remove(&reader->link);
        list_append(to, &reader->link);
    }
    return reader;
}

/* Readers are listed in the order of their sheets. */
static void evict_slow_readers(struct telemetry *telemetry)
{
    size_t sheets = 0;
    const struct metric_sheet *last = NULL;
    list_each (reader, &telemetry->reading, struct telemetry_reader, link) {
        sheets += reader->sheet != last;
        last = reader->sheet;
    }
    last = NULL;
    list_each (reader, &telemetry->reading, struct telemetry_reader, link) {
        if (reader->sheet != last && sheets-- < SHEETS_KEPT)
            return;
        last = reader->sheet;
        if (reader->evicted)
            reader->evicted(reader);
    }
}

static void begin(struct deferred *step);

static void deliver(void *context)
{
    struct telemetry *telemetry = context;
    evict_slow_readers(telemetry);
    for (struct telemetry_reader *reader; (reader = move_first(&telemetry->waiting, &telemetry->reading));) {
        telemetry->next->users++;
        reader->sheet = &telemetry->next->sheet;
        reader->ready(reader);
    }
    release(&TAKE(telemetry->next)->sheet);
    if (list_first(&telemetry->asking))
        defer(&telemetry->step, begin);
}

static void count_jobs(struct deferred *step)
{
    struct telemetry *telemetry = CONTAINER_OF(step, struct telemetry, step);
    struct metric_sheet *sheet = &telemetry->next->sheet;
    if (telemetry->server && job_census_continue(&telemetry->census, telemetry->server, sheet)) {
        defer(step, count_jobs);
        return;
    }
    job_census_clear(&telemetry->census);
    if (telemetry->meter)
        meter_read(telemetry->meter, sheet);
    else
        deliver(telemetry);
}

static void begin(struct deferred *step)
{
    struct telemetry *telemetry = CONTAINER_OF(step, struct telemetry, step);
    while (move_first(&telemetry->asking, &telemetry->waiting))
        continue;
    telemetry->next = NEW(struct shared_sheet);
    telemetry->next->users = 1;
    struct metric_sheet *sheet = &telemetry->next->sheet;
    *sheet = (struct metric_sheet){&telemetry->filter, telemetry->host, clock_wall(),
                                   clock_monotonic() - telemetry->started_at};

    struct process_status self;
    if (process_read_status(getpid(), &self))
        sheet_add(sheet, &resident_memory, NULL, (double)self.resident_bytes);
    if (telemetry->server) {
        server_add_metrics(telemetry->server, sheet);
        store_add_metrics(server_store(telemetry->server), "server", sheet);
    }
    telemetry->census.skips_dispatched = telemetry->skips_dispatched_jobs;
    count_jobs(step);
}

void telemetry_ask(struct telemetry *telemetry, struct telemetry_reader *reader)
{
    list_append(&telemetry->asking, &reader->link);
    if (!telemetry->next)
        defer(&telemetry->step, begin);
}

void telemetry_leave(struct telemetry_reader *reader)
{
    link_remove(&reader->link);
    if (reader->sheet)
        release(TAKE(reader->sheet));
}

struct telemetry *telemetry_new(const struct telemetry_options *options)
{
    struct telemetry *telemetry = NEW(struct telemetry);
    *telemetry = (struct telemetry){.server = options->server,
                                    .host = text_dup(options->host),
                                    .filter.blocks_the_rest = !options->filter_default,
                                    .skips_dispatched_jobs = options->skips_dispatched_jobs,
                                    .started_at = clock_monotonic()};
    strlist_add_all(&telemetry->filter.rules, options->prefix_filter);
    struct meter_options meter = {options->measures_host, options->measures_tasks, deliver, telemetry};
    if (options->node)
        telemetry->meter = meter_new(node_runtime_context(options->node), &meter);
    return telemetry;
}

void telemetry_free(struct telemetry *telemetry)
{
    if (!telemetry)
        return;
    meter_free(telemetry->meter);
    defer_cancel(&telemetry->step);
    job_census_clear(&telemetry->census);
    if (telemetry->next)
        release(&telemetry->next->sheet);
    strlist_clear(&telemetry->filter.rules);
    free(telemetry->host);
    free(telemetry);
}
