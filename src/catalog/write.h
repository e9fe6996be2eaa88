/* A write to the catalog, as an agent hands it to the leader, and what came of it. */
#pragma once

#include "model/cluster_protocol.h"
#include "state/catalog_tables.h"

#define CLUSTER_CATALOG_WRITE_PATH CLUSTER_PREFIX "/catalog/write"

/* With the members of struct catalog_write that each uses. */
enum catalog_operation {
    CATALOG_BARRIER, /* Changes nothing: afterwards the agent has every earlier write. */

    /* On the node of the agent that asks, which runs the checks. */
    CATALOG_REGISTER_SERVICE,   /* service, replaces_checks */
    CATALOG_DEREGISTER_SERVICE, /* id */
    CATALOG_REGISTER_CHECK,     /* check; id of its service, or none */
    CATALOG_DEREGISTER_CHECK,   /* id */
    CATALOG_REPORT_CHECK,       /* check, for its ID, status and output */

    /* On any node, by its name. Nothing runs these checks. */
    CATALOG_REGISTER_ON_NODE,   /* node, keeps_node, service, checks */
    CATALOG_DEREGISTER_ON_NODE, /* node; id of a service, or else check, or else the whole node */

    CATALOG_SET_KEY,     /* pair, cas */
    CATALOG_ACQUIRE_KEY, /* pair, with the session */
    CATALOG_RELEASE_KEY, /* the same */
    CATALOG_DELETE_KEY,  /* id, cas */
    CATALOG_DELETE_KEYS, /* id, as a prefix */

    CATALOG_CREATE_SESSION,  /* session */
    CATALOG_RENEW_SESSION,   /* id */
    CATALOG_DESTROY_SESSION, /* id */

    CATALOG_CREATE_ROOT,      /* Unless there is one. */
    CATALOG_SIGN_LEAF,        /* id, as the service's name; public_key. The result is the certificate. */
    CATALOG_SET_INTENTION,    /* intention; id, unless it is new */
    CATALOG_DELETE_INTENTION, /* id */
};

struct placed_check {
    char *service_id; /* Empty for the node's own. */
    struct health_check check;
};

struct placed_checks {
    VEC_OF(struct placed_check);
};

/* Callers fill one with borrowed members, and do not clear it. */
struct catalog_write {
    enum catalog_operation operation;
    const char *node_id; /* Not sent: the leader is told who asks by the way that the write came. */
    const char *id;

    struct registration service;
    bool replaces_checks;
    struct health_check check;
    struct placed_checks checks;
    struct catalog_node node;
    bool keeps_node;

    struct kv_pair pair;
    const uint64_t *cas; /* The modify index that the key must have, where 0 is "none". */
    struct catalog_session session;

    const char *public_key;
    struct intention intention;
};

struct catalog_result {
    uint64_t index; /* A replica that has come this far shows the write. */
    bool declined;  /* Its condition did not hold, which is no error. */
    char *text;     /* What it made, such as an ID. */
    /* On the wire only, so that a refusal is not taken for one of the cluster's. */
    char *error;
    int64_t error_kind;
};

extern const struct type type_catalog_write, type_catalog_result;

/* `result` is NULL exactly when `err` is not. Both are borrowed. */
typedef void catalog_write_done(void *context, const struct catalog_result *result, const struct error *err);

/* Where an agent's writes go: to the leader in the same process, or over the link to the servers. */
struct catalog_sink {
    /* Keeps nothing of `write`. Calls `done` once, in a later turn of the loop, unless the returned handle is
     * cancelled first. A cancelled write may still happen. */
    void *(*submit)(struct catalog_sink *sink, const struct catalog_write *write, catalog_write_done *done,
                    void *context);
    void (*cancel)(void *handle);
};
