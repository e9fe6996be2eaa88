/* A task's identity, as a JWT that the servers sign with ES256. See docs/identity.md.
 *
 * Its claims are nomad_namespace, nomad_job_id, nomad_allocation_id, nomad_task, sub, iat, nbf and jti, and
 * aud and exp if they are asked for. */
#pragma once

#include "model/workload.h"
#include "net/server_link.h"
#include "node/task_runner.h"

struct task_token_request {
    /* NULL for the token that muster's own API takes. It refuses one that has an audience. */
    const char *audience;
    nanos ttl; /* 0 for no `exp`. */
    /* As in struct server_request. `reply` is a struct signed_token. After ERROR_UNAVAILABLE, ask again. */
    void (*done)(void *context, void *reply, const struct error *err);
    void *context;
};

/* Works whether or not the task has an `identity` block. Cancel it with server_call_cancel. */
struct server_call *task_token_ask(const struct task_runner *task, const struct task_token_request *request);
