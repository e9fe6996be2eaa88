#include "server/internal.h"

#include "base/entropy.h"
#include "base/log.h"
#include "scheduler/node_pools.h"
#include "server/launcher.h"
#include "state/namespace_tables.h"

#define PAUSE_AFTER_FAILURE SECOND
/* Nodes that cannot reach a server try again within two seconds. */
#define TIME_TO_REPORT_BACK (5 * SECOND)

enum {
    /* The scheduler stays this close to the disk, which bounds memory and the length of a sync. */
    WRITES_UNDER_WAY_MAX = 64,
    CHANGES_UNDER_WAY_MAX = 12000,
};

#define AT(member) offsetof(struct server_settings, member)
#define DURATION(name, hcl_name, member, default_text)                              \
    {                                                                               \
        name, hcl_name, &type_duration_text, AT(member), .fallback = (default_text) \
    }
static const struct field settings_fields[] = {
    DURATION("MinHeartbeatTTL", "min_heartbeat_ttl", min_heartbeat_ttl, "10s"),
    DURATION("HeartbeatGrace", "heartbeat_grace", heartbeat_grace, "10s"),
    DURATION("FailoverHeartbeatTTL", "failover_heartbeat_ttl", failover_heartbeat_ttl, "5m"),
    {"MaxHeartbeatsPerSecond", "max_heartbeats_per_second", &type_float, AT(max_heartbeats_per_second),
     .fallback = "50"},
    DURATION("JobGCInterval", "job_gc_interval", job_gc_interval, "5m"),
    DURATION("JobGCThreshold", "job_gc_threshold", job_gc_threshold, "4h"),
    DURATION("EvalGCThreshold", "eval_gc_threshold", eval_gc_threshold, "1h"),
    DURATION("BatchEvalGCThreshold", "batch_eval_gc_threshold", batch_eval_gc_threshold, "24h"),
    DURATION("DeploymentGCThreshold", "deployment_gc_threshold", deployment_gc_threshold, "1h"),
    DURATION("NodeGCThreshold", "node_gc_threshold", node_gc_threshold, "24h"),
    {"DefaultSchedulerConfig", "default_scheduler_config", &type_scheduler_config,
     AT(default_scheduler_config), .flags = FIELD_BLOCK},
    {0},
};
#undef DURATION
#undef AT
const struct type type_server_settings = STRUCT_TYPE(struct server_settings, settings_fields);

struct store *server_store(const struct server *server)
{
    return server->store;
}

const char *server_region(const struct server *server)
{
    return server->region;
}

void server_add_hook(struct server *server, struct transaction_hook *hook)
{
    list_append(&server->hooks, &hook->link);
}

struct transaction server_begin(struct server *server)
{
    return transaction_start(store_pending(server->store), clock_wall(), &server->random, &server->hooks);
}

int server_commit(struct server *server, struct transaction *tx, store_done_fn *done, void *context,
                  struct error *err)
{
    transaction_finish(tx);
    return store_commit(server->store, &tx->batch, done, context, err);
}

int server_plan(struct server *server, const struct job *job, bool with_diff, struct job_plan *plan,
                struct error *err)
{
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    tx.hooks = NULL;
    return job_plan(&tx, &server->scheduler.ledger, job, with_diff, plan, err);
}

void server_pace(struct server *server, struct deferred *turn, void (*call)(struct deferred *))
{
    pacer_admit(&server->pacer, turn, call);
}

static void work(struct deferred *deferred);

static void on_pause_over(struct timer *timer)
{
    defer(&CONTAINER_OF(timer, struct server, pause)->work, work);
}

static void on_due(struct timer *timer)
{
    defer(&CONTAINER_OF(timer, struct server, next_due)->work, work);
}

static void rest(struct server *server)
{
    scheduler_retry_blocked(&server->scheduler);
    timer_set_after(&server->pause, PAUSE_AFTER_FAILURE, on_pause_over);
}

static void on_own_write(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct server *server = context;
    server->writes_under_way--;
    if (server->pacer.is_behind)
        defer(&server->work, work);
    if (err)
        rest(server); /* The store has said why. */
}

int server_commit_own(struct server *server, struct transaction *tx, const char *what)
{
    if (tx->batch.changes.len == 0)
        return 0;
    struct error err;
    if (server_commit(server, tx, on_own_write, server, &err) < 0) {
        log_error("server", "%s: %s", what, err.message);
        rest(server);
        return -1;
    }
    server->writes_under_way++;
    return 0;
}

static bool waits_for_disk(const struct server *server)
{
    return server->writes_under_way >= WRITES_UNDER_WAY_MAX ||
           (server->writes_under_way > 0 && store_backlog(server->store) >= CHANGES_UNDER_WAY_MAX);
}

static void work(struct deferred *deferred)
{
    struct server *server = CONTAINER_OF(deferred, struct server, work);
    nanos slice_end = clock_monotonic() + SERVER_SLICE;
    server->pacer.is_behind = !timer_is_set(&server->pause);
    while (!timer_is_set(&server->pause) && !waits_for_disk(server)) {
        nanos began = clock_monotonic();
        AUTO(transaction_clear) struct transaction tx = server_begin(server);
        if (!scheduler_step(&server->scheduler, &tx)) {
            nanos due = scheduler_next_due(&server->scheduler, tx.state);
            server->pacer.is_behind = false;
            defer_cancel(&server->work);
            if (due == NANOS_NEVER)
                timer_stop(&server->next_due);
            else
                timer_set_after(&server->next_due, MIN(due - tx.now, CLOCK_RECHECK), on_due);
            return;
        }
        server->pacer.changes += (int64_t)tx.batch.changes.len;
        server_commit_own(server, &tx, "scheduling");
        nanos ended = clock_monotonic();
        timing_add(&server->counts.steps, ended - began);
        if (ended >= slice_end) {
            defer(&server->work, work);
            return;
        }
    }
}

static void on_pending(struct store_observer *observer, const struct batch *batch)
{
    struct server *server = CONTAINER_OF(observer, struct server, observer);
    if (scheduler_observe(&server->scheduler, store_pending(server->store), batch))
        defer(&server->work, work);
}

static void log_change(const struct change *change)
{
    if (change->table == &deployments_table && change->after) {
        const struct deployment *before = change->before, *after = change->after;
        if (!before || !text_equal(before->status_description, after->status_description))
            log_info("server", "job \"%s\": deployment %.8s: %s", after->job_id, after->id,
                     after->status_description);
    } else if (change->table == &nodes_table && change->after) {
        const struct node *before = change->before, *after = change->after;
        if (!before || before->status != after->status)
            log_at(after->status == NODE_READY ? LOG_INFO : LOG_WARN, "server", "node \"%s\" (%.8s) is %s",
                   after->name, after->id, enum_name(&type_node_status, after->status));
    } else if (change->table == &evaluations_table && change->after) {
        const struct evaluation *after = change->after;
        log_debug("server", "job \"%s\": evaluation %.8s (%s) is %s", after->job_id, after->id,
                  enum_name(&type_evaluation_trigger, after->triggered_by),
                  enum_name(&type_evaluation_status, after->status));
    }
}

static void on_durable(struct store_observer *observer, const struct batch *batch)
{
    struct server *server = CONTAINER_OF(observer, struct server, observer);
    collector_observe(server, batch);
    vec_each (change, &batch->changes) {
        log_change(change);
        server_count_change(&server->counts, change);
    }
}

static void relist_jobs(struct server *server)
{
    AUTO(free_vec) VEC(const struct job_summary *) summaries = {0};
    cursor_each (summary, struct job_summary, state_all(store_pending(server->store), &summaries_table))
        vec_push(&summaries, record_ref(summary));
    vec_each (summary, &summaries) {
        AUTO(transaction_clear) struct transaction tx = server_begin(server);
        job_relist(&tx, *summary);
        server_commit_own(server, &tx, "listing a job again");
        record_unref(*summary);
    }
}

/* A record that could not be loaded may have been an allocation, which nothing else would miss. */
static void repair_jobs(struct server *server)
{
    log_warn("server", "the damaged records are kept, and reported at each start, until `muster system gc`");
    relist_jobs(server);
    AUTO(free_vec) VEC(const struct listing *) listings = {0};
    cursor_each (listing, struct listing, state_all(store_pending(server->store), &listings_table))
        vec_push(&listings, record_ref(listing));
    vec_each (listing, &listings) {
        AUTO(transaction_clear) struct transaction tx = server_begin(server);
        job_repair(&tx, *listing);
        server_commit_own(server, &tx, "repairing a job");
        record_unref(*listing);
    }
}

static void put_first_scheduler_config(const struct server *server, struct transaction *tx)
{
    if (state_get(tx->state, &scheduler_config_table, SCHEDULER_CONFIG_KEY))
        return;
    struct scheduler_config config = server->settings.default_scheduler_config;
    config.pauses_evaluations = false;
    batch_put(&tx->batch, &scheduler_config_table, scheduler_config_record(&config));
}

static void put_defaults(struct server *server)
{
    AUTO(transaction_clear) struct transaction tx = server_begin(server);
    namespaces_put_default(&tx.batch);
    node_pools_put_built_in(&tx);
    put_first_scheduler_config(server, &tx);
    server_commit_own(server, &tx, "adding the default namespace and node pools");
}

static void start_leading(struct store_duty *duty)
{
    struct server *server = CONTAINER_OF(duty, struct server, duty);
    scheduler_open(&server->scheduler, store_pending(server->store));
    server->scheduler.patient_until = clock_wall() + TIME_TO_REPORT_BACK;
    store_observe(server->store, &server->observer);
    if (store_damaged(server->store)->len > 0)
        repair_jobs(server);
    server_watch_nodes(server);
    collector_start(server);
    put_defaults(server);
    server->launcher = launcher_start(server);
    defer(&server->work, work);
}

static void stop_leading(struct store_duty *duty)
{
    struct server *server = CONTAINER_OF(duty, struct server, duty);
    launcher_stop(server->launcher);
    collector_stop(server);
    heartbeats_clear(&server->heartbeats);
    pacer_clear(&server->pacer);
    store_unobserve(&server->observer);
    store_forget(server->store, server);
    defer_cancel(&server->work);
    timer_stop(&server->next_due);
    timer_stop(&server->pause);
    scheduler_close(&server->scheduler);
    server->scheduler = (struct scheduler){0};
    server->writes_under_way = 0;
}

struct server *server_start(const struct server_options *options)
{
    struct server *server = NEW(struct server);
    *server = (struct server){
        .store = options->store,
        .region = text_dup(text_or(options->region, "global")),
        .uses_consul = options->uses_consul,
        .has_acls = options->has_acls,
        .settings = options->settings,
        .random = entropy_seed(),
        .duty = {start_leading, stop_leading},
        .observer = {.pending = on_pending, .durable = on_durable},
    };
    type_apply_defaults(&type_server_settings, &server->settings);
    store_add_duty(server->store, &server->duty);
    return server;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    store_remove_duty(&server->duty);
    server_drop_deliveries(server);
    list_each (hook, &server->hooks, struct transaction_hook, link)
        link_remove(&hook->link);
    free(server->peer_secret_hash);
    free(server->region);
    free(server);
}
