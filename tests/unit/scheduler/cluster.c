#include "unit/scheduler/cluster.h"

#include "base/json.h"
#include "model/job_parse.h"
#include "state/catalog_tables.h"
#include "state/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct table *const tables[] = {WORKLOAD_TABLES, CATALOG_TABLES, NULL};

struct cluster cluster_new(uint64_t seed)
{
    struct cluster cluster = {.state = state_new(tables), .random = {{seed, 1}}, .now = 1700000000 * SECOND};
    scheduler_open(&cluster.scheduler, cluster.state);
    return cluster;
}

void cluster_clear(struct cluster *cluster)
{
    scheduler_close(&cluster->scheduler);
    state_free(cluster->state);
}

struct transaction cluster_begin(struct cluster *cluster)
{
    return transaction_start(cluster->state, cluster->now, &cluster->random, &cluster->hooks);
}

void cluster_commit(struct cluster *cluster, struct transaction *tx)
{
    transaction_finish(tx);
    assert_in_range(tx->batch.changes.len, 0, BATCH_MAX_RECORDS);
    assert_in_range(batch_size(&tx->batch), 0, BATCH_MAX_BYTES);
    if (tx->batch.changes.len > 0) {
        cluster->batches++;
        batch_apply(&tx->batch, cluster->state);
        scheduler_observe(&cluster->scheduler, cluster->state, &tx->batch);
        if (cluster->applied)
            cluster->applied(cluster, &tx->batch);
    }
    transaction_clear(tx);
}

bool cluster_step(struct cluster *cluster)
{
    struct transaction tx = cluster_begin(cluster);
    bool worked = scheduler_step(&cluster->scheduler, &tx);
    cluster_commit(cluster, &tx);
    return worked;
}

void cluster_settle(struct cluster *cluster)
{
    for (int steps = 0; cluster_step(cluster); steps++)
        if (steps == 1000)
            fail_msg("the scheduler does not come to rest");
}

void cluster_wait(struct cluster *cluster, nanos duration)
{
    nanos end = cluster->now + duration;
    cluster_settle(cluster);
    while (cluster->now < end) {
        cluster->now = MIN(end, scheduler_next_due(&cluster->scheduler, cluster->state));
        cluster_settle(cluster);
    }
}

void cluster_restart(struct cluster *cluster)
{
    struct state *loaded = state_new(tables);
    for (const struct table *const *table = tables; *table; table++) {
        cursor_each (record, void, state_all(cluster->state, *table)) {
            AUTO(buf_clear) struct buf text = {0};
            stored_encode(*table, record, &text);
            AUTO(unref_record) void *copy = stored_decode(*table, text.data, text.len, NULL);
            assert_non_null(copy);
            assert_true(type_equal((*table)->type, record, copy));
            assert_true(!(*table)->link || (*table)->link(loaded, copy, NULL) == 0);
            state_swap(loaded, *table, NULL, copy);
        }
    }
    state_set_index(loaded, NULL, state_index(cluster->state));
    cluster_clear(cluster);
    cluster->state = loaded;
    scheduler_open(&cluster->scheduler, loaded);
}

struct uuid cluster_add_node(struct cluster *cluster, const char *name, const char *more)
{
    struct uuid id = random_uuid(&cluster->random);
    AUTO(free_text)
    char *json =
        text_format("{\"ID\":\"%s\",\"Name\":\"%s\",\"Datacenter\":\"dc1\","
                    "\"Drivers\":{\"raw_exec\":{\"Detected\":true,\"Healthy\":true}},"
                    "\"NodeResources\":{\"Cpu\":{\"CpuShares\":1000,\"TotalCpuCores\":4,"
                    "\"ReservableCpuCores\":[0,1,2,3]},"
                    "\"Memory\":{\"MemoryMB\":1000},\"Disk\":{\"DiskMB\":100000000},"
                    "\"NodeNetworks\":[{\"Mode\":\"host\",\"Addresses\":[{\"Alias\":\"default\",\"Address\":"
                    "\"10.0.0.1\"},"
                    "{\"Alias\":\"public\",\"Address\":\"192.0.2.1\",\"ReservedPorts\":\"443\"}]}]}%s%s}",
                    id.text, name, more ? "," : "", text_or_empty(more));
    AUTO(unref_record) struct node *node = record_new(&type_node);
    struct error err;
    if (json_decode(&type_node, json, strlen(json), JSON_STRICT, node, &err) < 0)
        fail_msg("%s", err.message);
    CLUSTER_DO(cluster, node_register(&tx, node, "hash", NULL));
    return id;
}

void cluster_lose_node(struct cluster *cluster, const char *id)
{
    for (bool is_down = false; !is_down;) {
        struct transaction tx = cluster_begin(cluster);
        is_down = node_lose(&tx, state_node(cluster->state, id));
        cluster_commit(cluster, &tx);
    }
}

/* A canonical, valid job from HCL. */
struct job *job_from(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *text = text_vformat(format, args);
    va_end(args);
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct job *job = job_parse(&(struct source){"job", text, strlen(text)}, &(struct job_parse_options){0},
                                NULL, &diagnostics);
    if (job)
        job_canonicalize(job);
    if (!job || job_validate(job, NULL, &diagnostics) < 0) {
        AUTO(buf_clear) struct buf report = {0};
        diagnostics_render(&diagnostics, SEVERITY_ERROR, &report);
        fail_msg("%s\n%s", buf_text(&report), text);
    }
    return job;
}

struct job *web_job(const char *job, const char *group, const char *task, int release)
{
    return job_from("job \"web\" {\n%s\ngroup \"g\" {\n%s\ntask \"t\" {\ndriver = \"raw_exec\"\n"
                    "config { command = \"x\" }\nenv { RELEASE = \"%d\" }\n%s\n%s\n}\n}\n}",
                    job, group, release, task, strstr(task, "resources") ? "" : "resources { memory = 100 }");
}

const struct evaluation *cluster_submit(struct cluster *cluster, struct job *job)
{
    struct outcome result = {0};
    CLUSTER_DO(cluster, job_register(&tx, &(struct job_registration){.job = job}, &result, NULL));
    record_unref(job);
    return state_evaluation(cluster->state, result.eval_id.text);
}

static void report(struct transaction *tx, const struct allocation *allocation, enum client_status status,
                   enum health_verdict verdict)
{
    node_report(tx, allocation->node_id,
                &(struct allocation_report){.id = allocation->id,
                                            .client_status = status,
                                            .deployment_id = allocation->deployment_id,
                                            .verdict = verdict});
}

void cluster_report(struct cluster *cluster, const struct allocation *allocation, enum client_status status,
                    enum health_verdict verdict)
{
    CLUSTER_DO(cluster, (report(&tx, allocation, status, verdict), 0));
}

static void obey_all(struct cluster *cluster, bool stops)
{
    struct allocations due = {0};
    cursor_each (allocation, struct allocation, state_all(cluster->state, &allocations_table))
        if (allocation_holds_resources(allocation) && allocation_is_terminal(allocation) == stops &&
            !allocation_is_held_back(allocation) &&
            state_node(cluster->state, allocation->node_id)->status == NODE_READY)
            vec_push(&due, record_ref(allocation));
    for (size_t at = 0; at < due.len;) {
        struct transaction tx = cluster_begin(cluster);
        for (; at < due.len && !batch_is_full(&tx.batch); at++) {
            report(&tx, due.items[at], stops ? CLIENT_COMPLETE : CLIENT_RUNNING,
                   stops ? VERDICT_NONE : VERDICT_HEALTHY);
            record_unref(due.items[at]);
        }
        cluster_commit(cluster, &tx);
    }
    vec_clear(&due);
    cluster_settle(cluster);
}

void cluster_obey(struct cluster *cluster)
{
    obey_all(cluster, true);
    obey_all(cluster, false);
}

const char *cluster_layout(const struct cluster *cluster, const char *job)
{
    static char layout[4096];
    AUTO(strlist_clear) struct strlist parts = {0};
    cursor_each (allocation, struct allocation, state_job_allocations(cluster->state, "default", job))
        if (!allocation_is_terminal(allocation))
            vec_push(&parts,
                     text_format("%" PRId64 ":v%" PRIu64 "%s%s", allocation_index(allocation),
                                 allocation->job->version, allocation_is_canary(allocation) ? "c" : "",
                                 allocation_is_held_back(allocation) ? "w" : ""));
    strlist_sort(&parts);
    AUTO(free_text) char *joined = strlist_join(&parts, " ");
    snprintf(layout, sizeof layout, "%s", joined);
    return layout;
}

const struct allocation *cluster_instance(const struct cluster *cluster, int64_t index)
{
    const struct allocation *newest = NULL;
    cursor_each (allocation, struct allocation, state_job_allocations(cluster->state, "default", "web"))
        if (allocation_index(allocation) == index &&
            (!newest || allocation->record.create_index > newest->record.create_index))
            newest = allocation;
    assert_non_null(newest);
    return newest;
}

const struct listing *cluster_listing(const struct cluster *cluster, const char *job)
{
    return state_listing(cluster->state, "default", job);
}

const struct deployment *cluster_deployment(const struct cluster *cluster)
{
    return state_latest_deployment(cluster->state, cluster_listing(cluster, "web"));
}
