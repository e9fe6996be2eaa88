/* What goes to a Consul agent and comes back, without the I/O. */
#pragma once

#include "base/error.h"
#include "lifecycle/reconciler.h"

/* A script's result is sent again once it is this old, which keeps its TTL check from running out. */
#define CONSUL_HEARTBEAT (10 * SECOND)

#define CONSUL_SERVICES_PATH "/v1/agent/services"
#define CONSUL_CHECKS_PATH "/v1/agent/checks"

struct consul_request {
    const char *method;
    struct buf target;
    struct buf body; /* It has no key that is unset, since Consul refuses any that it does not know. */
};

/* For a listing, this is the first of its two requests. */
struct consul_request consul_request_for(const struct registry_step *step);
void consul_request_clear(struct consul_request *request);

enum registry_verdict consul_verdict(enum registry_action action, int status, const char *body);

/* Adds the entries of agent/services that some muster may have made, with their checks from agent/checks.
 * Those include others' critical checks on an entry, and the first that is on the whole node. */
int consul_read_listing(const struct buf *services, const struct buf *checks, struct registration_list *out,
                        struct error *err);
