/* An agent's way to its servers: JSON calls on their `rpc` port (model/cluster_protocol.h).
 *
 * Calls go to one server until it fails to answer, and then to the next. Replies name the other servers and
 * the leader, which is then called directly, while one call waits on another server for news of its
 * successor. The link sends a call again only if it never reached a server,
 * or if it is a long poll on one that has been left: of any other, only the caller knows whether it still
 * makes sense. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

struct server_link;
struct server_call;
struct tls;

/* Each address is "host" or "host:port". `tls` is borrowed, and NULL for plain HTTP. */
struct server_link *server_link_new(const struct strlist *addresses, struct tls *tls);
/* Every call must have ended or been cancelled. */
void server_link_free(struct server_link *link);

/* One more server to try, as "host:port". False if it was known. */
bool server_link_add(struct server_link *link, const char *address);

/* Later calls prove that they come from this node. Both are copied. */
void server_link_set_identity(struct server_link *link, const char *node_id, const char *secret);
/* The server that the next call goes to. */
const char *server_link_address(const struct server_link *link);
/* For those who call that address themselves: moves on to the next, if it is still the current one. */
void server_link_pass_over(struct server_link *link, const char *address);
/* Whether a call of the link's own has lately had no answer there. */
bool server_link_shuns(const struct server_link *link, const char *address);
/* `moved`, which may be NULL, is told of each change of address. It must not use the link: defer that. */
void server_link_on_move(struct server_link *link, void (*moved)(void *context), void *context);

struct server_request {
    const char *path;
    const struct type *body_type; /* NULL for no body. */
    const void *body;
    const struct type *reply_type; /* NULL when the reply's body does not matter. */
    nanos timeout;                 /* 0 for ten seconds. A long poll gives its wait and a margin. */

    /* Called once, in a later turn of the loop, unless the call is cancelled. On success `err` is NULL
     * and `reply` is the decoded value, which is cleared afterwards: take from it what you keep.
     * ERROR_UNAVAILABLE means that no server gave an answer; other kinds are the server's refusal. */
    void (*done)(void *context, void *reply, const struct error *err);
    void *context;
    /* A protocol to ask for. `reply` is then a struct stream that `done` must take, or NULL if the server
     * answered without upgrading. */
    const char *upgrade;
};

/* Sends a POST. The handle is valid until `done` is called. */
struct server_call *server_link_call(struct server_link *link, const struct server_request *request);
/* Accepts NULL. */
void server_call_cancel(struct server_call *call);

/* How long to wait before trying again after `failures` in a row: short at first, and at most 2 s. */
nanos server_retry_delay(unsigned failures);
