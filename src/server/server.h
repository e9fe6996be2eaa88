/* The server role: commits operations, runs the scheduler when something changes, and watches nodes.
 *
 * Read from store_durable() with state/workload_tables.h. To write, call an operation of
 * scheduler/{job,deployment,node}_operations.h:
 *
 *     AUTO(transaction_clear) struct transaction tx = server_begin(server);
 *     if (job_register(&tx, &registration, &call->outcome, &err) < 0 ||
 *         server_commit(server, &tx, reply, call, &err) < 0)
 *
 * The evaluations that this makes are processed before the loop sleeps, and share its disk sync. */
#pragma once

#include "scheduler/deployment_operations.h"
#include "scheduler/job_operations.h"
#include "scheduler/node_operations.h"
#include "scheduler/plan.h"
#include "store/store.h"

/* Nomad's settings of the `server` block. 0 takes Nomad's default. */
struct server_settings {
    nanos min_heartbeat_ttl, heartbeat_grace, failover_heartbeat_ttl;
    double max_heartbeats_per_second;
    nanos job_gc_interval, job_gc_threshold, eval_gc_threshold, batch_eval_gc_threshold,
        deployment_gc_threshold, node_gc_threshold;
    struct scheduler_config default_scheduler_config; /* For a cluster that has stored none yet. */
};

/* With HCL names, to be a FIELD_INLINE row of the agent's `server` block or to copy rows from. */
extern const struct type type_server_settings;

struct server_options {
    struct store *store; /* Borrowed. It has WORKLOAD_TABLES. */
    const char *region;
    bool uses_consul; /* Nodes are told to register services there, and not in the built-in catalog. */
    bool has_acls;    /* So that a node without them can say so. */
    struct server_settings settings;
};

struct server;

/* Whenever the store leads, it picks up whatever that says is left to do. */
struct server *server_start(const struct server_options *options);
/* Before the store is closed. Accepts NULL. */
void server_stop(struct server *server);

struct store *server_store(const struct server *server);
const char *server_region(const struct server *server);

/* The caller owns the hook, and removes it with link_remove. */
void server_add_hook(struct server *server, struct transaction_hook *hook);

/* On the pending view. Commit or drop it before returning to the loop. */
struct transaction server_begin(struct server *server);
/* As store_commit: `done`, which may be NULL, runs once it is durable, and store_forget cancels that. */
int server_commit(struct server *server, struct transaction *tx, store_done_fn *done, void *context,
                  struct error *err);

/* See job_plan. */
int server_plan(struct server *server, const struct job *job, bool with_diff, struct job_plan *plan,
                struct error *err);

/* `system gc`: collects all that has ended, whatever its age. `done` is as for server_commit; in a
 * large cluster the work goes on after it. */
void server_collect(struct server *server, store_done_fn *done, void *context);

/* The rest is for api/cluster. */

/* ERROR_NOT_FOUND for an unknown node, and ERROR_DENIED for a wrong secret. */
const struct node *server_authenticate_node(struct server *server, const char *id, const char *secret,
                                            struct error *err);
/* What a server that is no node shows instead, as CLUSTER_SERVER_CALLER. */
void server_set_peer_secret(struct server *server, const char *secret);
bool server_is_peer(const struct server *server, const char *id, const char *secret);
/* Both start the node's time to live anew. */
int server_register_node(struct server *server, const struct node *given, const char *secret,
                         store_done_fn *done, void *context, struct error *err);
int server_heartbeat(struct server *server, const struct node *node, store_done_fn *done, void *context,
                     struct error *err);
/* False for reports that later ones from that node have overtaken. */
bool server_admit_status(struct server *server, const char *node_id, const struct cluster_status *status);
/* Fills a zeroed `session`, and expects the heartbeat that it asks for. */
void server_describe_session(struct server *server, const char *node_id, struct cluster_session *session);

/* A node's reports on their way into the store. */
struct delivery {
    const char *node_id;
    struct cluster_status status;
    store_done_fn *done; /* As for server_commit, and never before server_deliver returns. */
    void *context;
    size_t steps_done;
    struct link link;
};

/* The caller owns the delivery. To give it up, use link_remove and store_forget. */
void server_deliver(struct server *server, struct delivery *delivery);
/* Calls `call` when a node that waits may be told its news: see server/pacer.h. */
void server_pace(struct server *server, struct deferred *turn, void (*call)(struct deferred *));
/* No lower than the index at which an allocation of that node was last deleted. */
uint64_t server_collected_index(const struct server *server, const char *node_id);
