/* A Consul agent's service and check routes, in memory. consul_contract.json holds it and the real one to
 * the same cases. It probes nothing: the simulation sets the results, and finds a check's
 * whole target in its `host`. */
#pragma once

#include "model/registration.h"

struct fake_consul {
    struct registration_list entries; /* A sidecar is an entry of its own. */
};

/* Returns the status, and adds the reply's body to `reply`. */
int fake_consul_request(struct fake_consul *consul, const char *method, const char *target, const char *body,
                        struct buf *reply);

struct registration *fake_consul_find(const struct fake_consul *consul, const char *id);
void fake_consul_remove(struct fake_consul *consul, const char *id);
