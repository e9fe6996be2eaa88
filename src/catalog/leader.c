#include "catalog/leader.h"

#include "base/entropy.h"
#include "base/log.h"
#include "state/workload_tables.h"

#define RETRY_DELAY SECOND

struct catalog_leader {
    struct catalog_sink sink;
    struct catalog *catalog;
    struct store *store;
    struct mesh_authority authority;
    struct store_observer observer;
    struct dict changed_nodes; /* Their IDs. */
    struct deferred soon;
    struct timer retry;

    /* These two are not stored. A new leader gives each session its whole lifetime, as Consul's does. */
    struct dict session_clocks;
    struct lock_delays lock_delays;
};

struct session_clock {
    struct catalog_leader *leader;
    char *id;
    struct timer timer;
};

struct decided_write {
    struct catalog_leader *leader;
    struct catalog_result result;
    struct error *refusal;
    catalog_write_done *done;
    void *context;
};

static void cancel_write(void *handle)
{
    struct decided_write *write = handle;
    store_forget(write->leader->store, write);
    type_clear(&type_catalog_result, &write->result);
    free(write->refusal);
    free(write);
}

static void on_durable(void *context, UNUSED uint64_t index, const struct error *err)
{
    struct decided_write *write = context;
    err = err ? err : write->refusal;
    write->result.index = replica_index(write->leader->catalog->replica);
    write->done(write->context, err ? NULL : &write->result, err);
    cancel_write(write);
}

/* Commits all of the write's batches. Only the last has `done`, which is not called after a failure. */
static int carry_out(struct catalog_leader *leader, const struct catalog_write *write,
                     struct catalog_result *result, store_done_fn *done, void *context, struct error *err)
{
    struct decision decision = {
        .result = result,
        .now = clock_monotonic(),
        .wall_time = clock_wall(),
        .authority = &leader->authority,
        .fresh_id = entropy_uuid(),
        .lock_delays = &leader->lock_delays,
    };
    int outcome = 0;
    do {
        decision.batch = batch_start(store_pending(leader->store));
        outcome = catalog_decide(&decision, write, err);
        if (outcome == 0)
            outcome =
                store_commit(leader->store, &decision.batch, decision.is_partial ? NULL : done, context, err);
        batch_clear(&decision.batch);
    } while (outcome == 0 && decision.is_partial);
    return outcome;
}

static void end_session(struct catalog_leader *leader, const char *id, const char *reason)
{
    log_debug("catalog", "a session ends: %s", reason);
    struct error err;
    struct catalog_write write = {CATALOG_DESTROY_SESSION, .id = id};
    if (carry_out(leader, &write, &(struct catalog_result){0}, NULL, NULL, &err) < 0)
        log_error("catalog", "ending a session: %s", err.message);
}

static void on_session_expired(struct timer *timer)
{
    const struct session_clock *clock = CONTAINER_OF(timer, struct session_clock, timer);
    AUTO(free_text) char *id = text_dup(clock->id);
    end_session(clock->leader, id, "it was not renewed");
}

static void stop_clock(struct catalog_leader *leader, const char *id)
{
    struct session_clock *clock = dict_remove(&leader->session_clocks, id);
    if (!clock)
        return;
    timer_stop(&clock->timer);
    free(clock->id);
    free(clock);
}

/* Gives the session its whole lifetime anew, or forgets it if it is gone. */
static void wind_clock(struct catalog_leader *leader, const char *id)
{
    stop_clock(leader, id);
    const struct catalog_session *session = state_get(store_pending(leader->store), &sessions_table, KEY(id));
    if (!session || session_lifetime(session) == NANOS_NEVER)
        return;
    struct session_clock *clock = NEW(struct session_clock);
    *clock = (struct session_clock){.leader = leader, .id = text_dup(id)};
    dict_put(&leader->session_clocks, id, clock);
    timer_set_after(&clock->timer, session_lifetime(session), on_session_expired);
}

static void *submit(struct catalog_sink *sink, const struct catalog_write *wanted, catalog_write_done *done,
                    void *context)
{
    struct catalog_leader *leader = CONTAINER_OF(sink, struct catalog_leader, sink);
    struct decided_write *write = NEW(struct decided_write);
    *write = (struct decided_write){.leader = leader, .done = done, .context = context};
    struct error err;
    if (carry_out(leader, wanted, &write->result, on_durable, write, &err) < 0) {
        /* A refusal may rest on writes that are not durable yet, so it waits for them too. */
        write->refusal = mem_dup(&err, sizeof err);
        carry_out(leader, &(struct catalog_write){CATALOG_BARRIER}, &write->result, on_durable, write, NULL);
    } else if (wanted->operation == CATALOG_RENEW_SESSION) {
        wind_clock(leader, wanted->id);
    }
    return write;
}

static void commit(struct catalog_leader *leader, struct batch *batch)
{
    struct error err;
    if (batch->changes.len > 0 && store_commit(leader->store, batch, NULL, NULL, &err) < 0)
        log_error("catalog", "%s", err.message);
}

/* False when there is more to do for it. */
static bool list_node(struct catalog_leader *leader, const char *id)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(leader->store));
    const struct node *node = state_node(batch.base, id);
    const struct catalog_node *listed = state_get(batch.base, &catalog_nodes_table, KEY(id));
    if (node)
        catalog_list_node(&batch, node);
    bool is_done = node || !listed || !listed->is_agent || catalog_remove_node(&batch, id);
    commit(leader, &batch);
    return is_done;
}

static struct cursor sessions_on(const struct catalog_leader *leader, const char *node_id)
{
    return state_find(store_pending(leader->store), &sessions_table, SESSIONS_BY_NODE, KEY(node_id));
}

static void end_unhealthy_sessions(struct catalog_leader *leader, const char *node_id)
{
    AUTO(strlist_clear) struct strlist ids = {0};
    cursor_each (session, struct catalog_session, sessions_on(leader, node_id))
        if (!session_is_healthy(store_pending(leader->store), session))
            strlist_add(&ids, session->id);
    vec_each (id, &ids)
        end_session(leader, *id, "one of its checks failed");
}

static void catch_up(struct deferred *soon)
{
    struct catalog_leader *leader = CONTAINER_OF(soon, struct catalog_leader, soon);
    AUTO(dict_clear) struct dict ids = leader->changed_nodes;
    leader->changed_nodes = (struct dict){0};
    const char *id;
    for (size_t at = 0; dict_next(&ids, &at, &id);) {
        while (!list_node(leader, id))
            continue;
        end_unhealthy_sessions(leader, id);
    }
}

static void on_retry(struct timer *retry)
{
    catch_up(&CONTAINER_OF(retry, struct catalog_leader, retry)->soon);
}

static void note_node(struct catalog_leader *leader, const char *id)
{
    dict_put(&leader->changed_nodes, id, leader);
    if (!store_is_failing(leader->store))
        defer(&leader->soon, catch_up);
    else if (!timer_is_set(&leader->retry))
        timer_set_after(&leader->retry, RETRY_DELAY, on_retry);
}

/* Also sees the batches that are taken back when a write fails, and so does their work again. */
static void on_pending(struct store_observer *observer, const struct batch *batch)
{
    struct catalog_leader *leader = CONTAINER_OF(observer, struct catalog_leader, observer);
    vec_each (change, &batch->changes) {
        const struct table *table = change->table;
        const void *record = change->after ? change->after : change->before;
        if (!record)
            continue;
        const char *id = table->keys[BY_KEY](record).parts[0];
        if (table == &nodes_table || table == &catalog_nodes_table ||
            (table == &catalog_entries_table && cursor_first(sessions_on(leader, id))))
            note_node(leader, id);
        if (table == &sessions_table)
            wind_clock(leader, id);
    }
}

struct catalog_leader *catalog_leader_start(struct catalog *catalog, struct store *store,
                                            struct mesh_authority authority)
{
    struct catalog_leader *leader = NEW(struct catalog_leader);
    *leader = (struct catalog_leader){.sink = {submit, cancel_write},
                                      .catalog = catalog,
                                      .store = store,
                                      .authority = authority,
                                      .observer.pending = on_pending};
    catalog->sink = &leader->sink;
    store_observe(store, &leader->observer);
    cursor_each (node, struct node, state_all(store_pending(store), &nodes_table))
        note_node(leader, node->id);
    cursor_each (node, struct catalog_node, state_all(store_pending(store), &catalog_nodes_table))
        note_node(leader, node->id);
    cursor_each (session, struct catalog_session, state_all(store_pending(store), &sessions_table))
        wind_clock(leader, session->id);
    return leader;
}

void catalog_leader_set_servers(struct catalog_leader *leader, const struct catalog_server *servers,
                                size_t count, bool as_service)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(leader->store));
    catalog_list_servers(&batch, servers, count, as_service);
    commit(leader, &batch);
}

void catalog_leader_stop(struct catalog_leader *leader)
{
    if (!leader)
        return;
    store_unobserve(&leader->observer);
    defer_cancel(&leader->soon);
    timer_stop(&leader->retry);
    dict_clear(&leader->changed_nodes);
    dict_each (clock, &leader->session_clocks, struct session_clock)
        stop_clock(leader, clock->id);
    dict_clear(&leader->session_clocks);
    map_clear(&leader->lock_delays);
    free(leader);
}
