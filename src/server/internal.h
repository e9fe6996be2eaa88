/* What the files of this folder share. */
#pragma once

#include "scheduler/collect.h"
#include "scheduler/scheduler.h"
#include "server/heartbeats.h"
#include "server/pacer.h"
#include "server/server.h"
#include "server/server_metrics.h"

/* How long background work may hold the loop before sockets and timers get a turn. */
#define SERVER_SLICE (10 * MILLISECOND)
/* The wall clock may be set while a timer runs, so it is read again at least this often. */
#define CLOCK_RECHECK MINUTE

struct collector {
    struct timer timer;
    struct deferred step;
    struct collection collection;
    uint64_t start_index;
    struct dict index_by_node; /* See server_collected_index. */
};

struct server {
    struct store *store;
    char *region;
    bool uses_consul, has_acls;
    struct server_settings settings;
    struct random random;
    struct list hooks;

    char *peer_secret_hash;
    struct server_counts counts;
    struct list deliveries;
    struct deferred delivering;

    struct store_duty duty; /* The rest is the leader's. */
    struct store_observer observer;
    struct scheduler scheduler;
    struct deferred work;
    struct timer next_due;
    struct timer pause; /* While it is set, after a failed write, the scheduler rests. */
    size_t writes_under_way;
    struct pacer pacer;

    struct heartbeats heartbeats;
    struct collector collector;
    struct launcher *launcher;
};

/* Commits the server's own work. Nobody waits for it, so a failure is logged and the work is tried again. */
int server_commit_own(struct server *server, struct transaction *tx, const char *what);

void server_watch_nodes(struct server *server);
void server_drop_deliveries(struct server *server);

void collector_start(struct server *server);
void collector_stop(struct server *server);
void collector_observe(struct server *server, const struct batch *batch);
