/* The Docker engine: whether it is there, which API version it speaks, and calls to it. */
#pragma once

#include "base/json.h"
#include "base/list.h"
#include "net/http_client.h"

/* Starts looking for the engine. `came_up` is called each time that it is found. */
int engine_open(void (*came_up)(void), struct error *err);
void engine_close(void);

bool engine_is_up(void);
/* Why it is not. */
const char *engine_problem(void);

struct engine_waiter {
    struct link link;
    void (*ready)(struct engine_waiter *);
};

/* Calls `ready` once, when the engine next comes up. Cancel it with link_remove. */
void engine_wait(struct engine_waiter *waiter, void (*ready)(struct engine_waiter *));

/* These put the API version before `options->target`. A NULL `done` ignores the reply. */
struct http_call *engine_call(const struct http_call_options *options, http_done *done, void *context);
struct http_call *engine_stream(const struct http_call_options *options,
                                const struct http_stream_handler *handler, void *context);
/* A call without a body. `format` makes the target. */
struct http_call *engine_callf(http_done *done, void *context, const char *method, const char *format, ...)
    PRINTF(4, 5);

/* 0 for a reply of success. Otherwise the engine's own words, or ERROR_UNAVAILABLE if no reply came. */
int engine_check(const struct http_response *response, const struct net_failure *failure, struct error *err);
/* The same, and then decodes the body into a zeroed value. */
int engine_decode(const struct http_response *response, const struct net_failure *failure,
                  const struct type *type, void *out, struct error *err);

/* A connection of its own, for a request whose body is too large to hold. Writes the request's head. */
struct stream *engine_upload(const char *target, uint64_t body_len, const struct stream_handler *handler,
                             void *context);
/* For when the loop has stopped: sends the request to a local engine, and waits briefly for it. */
void engine_call_at_exit(const char *method, const char *target);

/* What the engine puts before each piece of a container's output, unless it has a terminal. */
struct engine_frame {
    int stream; /* 1 or 2; 3 is the engine's own complaint. */
    const char *data;
    size_t len;
};

/* How many bytes the first frame takes, or 0 if it is not whole yet. */
size_t engine_next_frame(const char *data, size_t len, struct engine_frame *frame);
