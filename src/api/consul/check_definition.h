/* A check as Consul's requests give it. */
#pragma once

#include "base/error.h"
#include "model/registration.h"

struct check_request {
    char *id, *check_id, *name, *notes, *service_id, *status, *output;
    char *http, *method, *body, *tcp, *grpc, *tls_server_name, *alias_service, *alias_node;
    struct health_headers headers;
    bool tls_skip_verify, grpc_use_tls;
    nanos interval, timeout, ttl, deregister_after;
    int64_t success_before_passing, failures_before_critical, output_max_size;

    char *script, *shell, *container_id;
    struct strlist args;
    char *token;
};

extern const struct type type_check_request;

/* Fills in the check's ID, name, notes and status. `id` and `name` apply where the request has none. */
int check_request_describe(const struct check_request *request, const char *id, const char *name,
                           struct health_check *check, struct error *err);
/* How it is run. */
int check_request_define(const struct check_request *request, struct health_definition *definition,
                         struct error *err);
