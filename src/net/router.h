/* Routes as data. Each feature keeps a table, and mounts it on a server with its own context.
 *
 * A pattern is made of segments: a literal, ":name" for any one that is not empty, or (once) "*name" for
 * any number of them, slashes included. Literals and ":name" may follow the wildcard, which then must
 * capture something; at the end of a pattern it may be empty, though the slash before it is required.
 * The path is split before it is decoded, so %2F stays inside its segment.
 *
 * Of the patterns that match, in all tables, the most specific wins: going from the left, a literal beats
 * ":name", which beats the wildcard; and of two wildcards, the one with more after it wins. If no route with
 * so specific a pattern takes the method, the reply is 405; if none matches, 404. */
#pragma once

#include "net/http_server.h"

struct route {
    unsigned methods;    /* enum http_verb */
    const char *pattern; /* The row without one ends the table. */
    int permission;      /* Means something to the mount's `before` hook only. */
    void (*handler)(struct http_request *request, void *context);
    const void *data; /* For rows that share a handler: request->route->data. */
};

struct mount {
    const struct route *routes; /* Borrowed. */
    void *context;
    /* Runs before the handler, and may be NULL. It returns true to go on. Otherwise it has replied, or has
     * held the request, perhaps to call http_proceed later. request->route has the permission. */
    bool (*before)(struct http_request *request, void *before_context);
    void *before_context;
    bool is_gated; /* The server's gate, if it has one, comes before all that. */
};

/* Copies `mount`. Among equally specific routes, the first mounted wins. */
void http_server_mount(struct http_server *server, const struct mount *mount);

/* Runs the handler of a held request, from within this call, as if the request had just come. For a
 * `before` hook that had to wait, and for a blocking query that wakes. */
void http_proceed(struct http_request *request);

/* For a request that has waited: whether its caller may still have the answer. If not, it has been refused.
 */
static inline bool http_judge_again(struct http_request *request)
{
    return !request->judge || request->judge(request);
}

/* A hook like a mount's `before`, for deciding whether this is the agent to answer at all. */
void http_server_set_gate(struct http_server *server,
                          bool (*gate)(struct http_request *request, void *context), void *context);
/* Starts a held request over, from the gate on, within this call. */
void http_route_again(struct http_request *request);
/* Cancels each held request that `is_movable`, and starts it over; or breaks it off, if its reply has begun.
 * Not from a handler. */
void http_server_move_requests(struct http_server *server);

/* Declares `route`, each row of a table in turn. */
#define routes_each(route, table) for (const struct route *route = (table); route->pattern; route++)
