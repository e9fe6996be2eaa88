/* Blocking queries on Consul's API. All who watch one target through one client share a single query. */
#pragma once

#include "base/buf.h"
#include "base/list.h"

struct http_client;

/* Embedded in its owner. Zeroed, it is off. */
struct consul_watch {
    struct watched_target *target;
    /* There is a new answer or a new problem. It must not stop a watch. */
    void (*changed)(struct consul_watch *watch);
    struct link link;
};

/* `path` comes with its query. If others watch it already, there may be an answer at once, and
 * `changed` is not called for that one. Failures are retried. */
void consul_watch_start(struct consul_watch *watch, struct http_client *client, const char *path,
                        void (*changed)(struct consul_watch *watch));
/* Harmless when it is off. */
void consul_watch_stop(struct consul_watch *watch);

/* The latest answer, which outlasts a failure; NULL before the first. */
const struct buf *consul_watch_answer(const struct consul_watch *watch);
/* Why the latest request failed, or NULL. */
const char *consul_watch_problem(const struct consul_watch *watch);
