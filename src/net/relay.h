/* Passes one request on to another agent, and its reply back: whole, streamed, or as an upgraded connection.
 * Each side is held back while the other is slow. */
#pragma once

#include "net/http_client.h"
#include "net/http_server.h"

struct relay;

/* None is called before relay_start returns. After `declined` or `ended`, the relay is gone. */
struct relay_handler {
    /* Optional. True for an error reply that is not to be passed on. */
    bool (*declines)(const struct http_response *response);
    /* Nothing has been sent to the caller, and the request is the owner's again, to hold or to answer. There
     * is a `failure`, or else a `response` that was declined. */
    void (*declined)(void *context, const struct http_response *response, const struct net_failure *failure);
    /* The request is over: it was answered, or either side hung up. */
    void (*ended)(void *context);
};

/* Holds the request. `own` are headers that replace the caller's. `timeout` is for the reply's head. Borrows
 * `client` and `handler`. */
struct relay *relay_start(struct http_request *request, struct http_client *client,
                          const struct http_pairs *own, nanos timeout, const struct relay_handler *handler,
                          void *context);
/* Whether the caller has been sent anything. */
bool relay_has_replied(const struct relay *relay);
/* Calls nobody. If it has replied, the caller's connection is broken off; otherwise the request is the
 * owner's again. Accepts NULL. */
void relay_cancel(struct relay *relay);
