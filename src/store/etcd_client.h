/* Calls to etcd's JSON gateway. They go to one endpoint until it fails, and then to the next; the calls
 * still open on the old one fail with it, since a member that is cut off lets its watches go silent. */
#pragma once

#include "store/etcd.h"
#include "store/etcd_wire.h"

struct etcd_client;

struct etcd_client *etcd_client_new(const struct etcd_config *config, struct error *err);
/* No call is open. */
void etcd_client_free(struct etcd_client *client);
/* The highest that any reply has had. */
int64_t etcd_client_revision(const struct etcd_client *client);

struct etcd_call;

/* One of the two is NULL. The error is ERROR_UNAVAILABLE when the outcome is unknown, ERROR_TOO_LARGE for a
 * full etcd or too long a reply, and ERROR_NOT_FOUND for an expired lease or a compacted revision. It may
 * start or cancel the call, but not free it. */
typedef void etcd_done(struct etcd_call *call, struct etcd_reply *reply, const struct error *err);

/* Embedded in its owner, and idle when zeroed. */
struct etcd_call {
    struct etcd_client *client; /* NULL while idle. */
    etcd_done *done;
    struct link link;
    struct http_call *http;
    struct deferred abandon;
    struct buf line;
    unsigned serial;
};

/* `path` is such as "/v3/kv/txn". Both replace what the call was doing. */
void etcd_call_start(struct etcd_call *call, struct etcd_client *client, const char *path,
                     const struct buf *body, nanos timeout, etcd_done *done);
/* `done` is called for each message, and last with an error. */
void etcd_watch_start(struct etcd_call *call, struct etcd_client *client, const struct buf *body,
                      etcd_done *done);
void etcd_call_cancel(struct etcd_call *call);
