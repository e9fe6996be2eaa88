/* How muster names and marks its entries, and tells whether a registry still holds what was sent. */
#pragma once

#include "model/registration.h"

#define REGISTRATION_ID_PREFIX "_muster-"
/* Consul gives a sidecar its parent's ID and name, with this after them. */
#define REGISTRATION_SIDECAR_SUFFIX "-sidecar-proxy"

/* Keys of Meta. */
#define REGISTRATION_NODE_KEY "muster_node"
#define REGISTRATION_ALLOCATION_KEY "muster_allocation"
#define REGISTRATION_PROVIDER_KEY "muster_provider" /* "nomad", or absent. */
#define REGISTRATION_FINGERPRINT_KEY "muster_fingerprint"

/* `ordinal` counts earlier declarations that have all the rest in common. `task` is NULL for a group's. */
char *registration_id(const char *allocation_id, const char *task, const char *name, const char *port_label,
                      size_t ordinal);
char *registration_check_id(const char *service_id, enum health_kind kind, const char *name, size_t ordinal);
/* Whether registration_check_id made it, for that service. */
bool registration_owns_check(const char *service_id, const char *check_id);

/* Marks a finished entry and its sidecar with their owner, and with a fingerprint of everything in them
 * but their checks' results. */
void registration_mark(struct registration *registration, const char *node_id, const char *allocation_id);
bool registration_is_owned_by(const struct registration *registration, const char *node_id);
/* NULL when it is not marked. */
const char *registration_fingerprint(const struct registration *registration);

/* A new entry with only those fields of `listed` that a registry may fill in or normalise. */
struct registration *registration_echo(const struct registration *listed);

/* Zeroed, nothing differs. */
struct drift {
    char *field;            /* "Tags", "Meta.version" */
    char *description;      /* With both values. */
    char *found, *expected; /* As JSON, and NULL for absent; or both NULL when a whole part is missing. */
    bool is_in_sidecar;
};

void drift_set(struct drift *drift, const char *field, const char *format, ...) PRINTF(3, 4);
void drift_clear(struct drift *drift);

/* Finds the first field in which `listed` is not what was sent, or not what the registry made of that
 * at the time (`echo`; with NULL, those fields are not compared). Checks are not looked at. */
bool registration_find_drift(const struct registration *sent, const struct registration *echo,
                             const struct registration *listed, struct drift *out);
