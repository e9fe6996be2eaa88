/* Where a service or a check is reached: `address`, `address_mode` and `port`, resolved. */
#pragma once

#include "base/error.h"
#include "model/job_service.h"
#include "model/registration_view.h"

struct address_request {
    const struct allocation_view *view;
    const struct task_view *task; /* NULL for the group. */
    const char *address;          /* As the job gives it, or empty. */
    enum address_mode mode;
    const char *port_label;
};

/* Borrows from the request. An empty host stands for the registry's own agent, and port 0 for none. */
struct service_address {
    const char *host;
    int64_t port;
};

int registration_resolve_address(const struct address_request *request, struct service_address *out,
                                 struct error *err);

/* The port of that label that the task sees: its own before the group's. NULL when there is none. */
const struct allocated_port *registration_find_port(const struct allocation *allocation,
                                                    const struct task_view *task, const char *label);
/* What the port is inside the allocation's network or container. */
int64_t registration_inner_port(const struct allocated_port *port);
