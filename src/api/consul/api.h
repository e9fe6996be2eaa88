/* Consul's HTTP API, answered from the built-in catalog. Each file keeps a table of routes, named in api.c.
 * Every handler's context is the agent's struct catalog. */
#pragma once

#include "catalog/answers.h"

/* What a caller must be allowed. */
enum consul_permission {
    CONSUL_ANYONE,
    CONSUL_READ_CATALOG,
    CONSUL_WRITE_CATALOG,
    CONSUL_READ_KV,
    CONSUL_WRITE_KV, /* Sessions too. */
    CONSUL_READ_INTENTIONS,
    CONSUL_WRITE_INTENTIONS,
    CONSUL_ACT_AS_SERVICE, /* To be given a service's certificate. */
};

enum consul_callers {
    CALLERS_NEED_TOKENS, /* If ACLs are on. */
    CALLERS_ARE_THE_AGENT,
};

void consul_api_mount(struct http_server *http, struct catalog *catalog, enum consul_callers callers);
/* Just the routes that muster's own commands need, for the port of Nomad's API. None of them is Nomad's. */
void consul_api_mount_for_commands(struct http_server *http, struct catalog *catalog);

void consul_serve_read(struct http_request *request, void *context);
/* The last two members of a route. `filtered` is the type that ?filter= applies to, or NULL. */
#define CONSUL_READ(function, filtered) \
    consul_serve_read, (&(const struct catalog_reader){function, filtered})

/* Replies to a write that succeeded. */
typedef void consul_reply_fn(struct http_request *request, struct catalog *catalog,
                             const struct catalog_result *result);
/* With no body. */
consul_reply_fn consul_reply_empty;
/* true, or false if it was declined. */
consul_reply_fn consul_reply_accepted;
/* {"ID": the result's text} */
consul_reply_fn consul_reply_id;

/* Holds the request, and replies when this agent's own answers show the write. */
void consul_write(struct http_request *request, struct catalog *catalog, const struct catalog_write *write,
                  consul_reply_fn *reply);

/* The route's "name" capture. When that is empty it is NULL, with the error "Missing <what>". */
const char *consul_named(const struct http_request *request, const char *what, struct error *err);
/* The same for a handler: with NULL, it has replied. */
const char *consul_require_name(struct http_request *request, const char *what);
