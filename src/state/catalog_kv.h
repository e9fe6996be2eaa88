/* The built-in catalog's keys and values, and the sessions that lock them. */
#pragma once

#include "state/table.h"

enum {
    KV_VALUE_MAX_BYTES = 512 * 1024,
    KV_KEY_MAX_BYTES = 4096
};

struct kv_pair {
    struct record record;
    char *key;
    struct buf value;
    uint64_t flags;
    uint64_t lock_index; /* How many times it has been acquired. */
    char *session;       /* Which holds it now. */
};

enum session_behavior {
    SESSION_RELEASES,
    SESSION_DELETES
};

struct session_check {
    char *id, *namespace;
};

struct catalog_session {
    struct record record;
    char *id, *name;
    char *node_id, *node_name;
    nanos lock_delay;
    enum session_behavior behavior;
    char *ttl; /* As it was given. Empty for none. */
    /* It ends when one of these, all on its node, is critical or gone. */
    struct strlist node_checks, checks;
    VEC(struct session_check) service_checks;
};

/* Both tables use Consul's names. */
extern const struct type type_kv_pair, type_catalog_session, type_session_check;
extern const struct table kv_table;       /* by KEY(key) */
extern const struct table sessions_table; /* by KEY(id) */

enum {
    KV_BY_SESSION = 1
};

enum {
    SESSIONS_BY_NODE = 1 /* KEY(node id) */
};
