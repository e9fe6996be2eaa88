/* Writes: decode the body, make one transaction, and answer once it is durable. */
#pragma once

#include "api/nomad/api.h"
#include "server/server.h"

/* Nomad's status for a request that is well formed and that its servers refuse, such as an invalid job. */
enum {
    STATUS_REFUSED = 500
};

struct writing {
    struct http_request *request;
    const struct nomad_api *api;
    const char *namespace;
    const char *id; /* The route's, or NULL. */
    void *body;     /* Of the writer's type. All unset when the request has none. */
    struct outcome outcome;
    const void *result; /* A reference to a record, for the answer. */
    int status;         /* Of a plain answer, if not 200. */
    char *warnings;
    int failure_status; /* For a failure whose kind would give another status than Nomad's. */
    char *failure_text; /* For one that may be longer than an error holds. */
    uint64_t index;     /* The batch's. */
};

struct writer {
    const struct type *body_type; /* NULL ignores the body. */
    int (*write)(struct writing *writing, struct transaction *tx, struct error *err);
    /* Adds members to the answer, which already has the evaluation and the index. May be NULL. */
    void (*answer)(const struct writing *writing, struct json_writer *json);
    /* The answer is just `result`, or nothing. */
    bool plain;
    bool has_no_evaluation; /* The answer does not mention one. */
    bool adds_work;         /* Refused while the scheduler's configuration rejects jobs. */
};

void serve_write(struct http_request *request, void *context);

/* The last two members of a route. */
#define WRITE(...) serve_write, (&(const struct writer){__VA_ARGS__})

/* Returns -1, and has the failure answered with STATUS_REFUSED. */
int writing_refuse(struct writing *writing);
/* Refuses a body that names another object than the route does. */
int writing_check_id(const struct writing *writing, const char *body_id, struct error *err);
