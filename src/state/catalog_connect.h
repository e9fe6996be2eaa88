/* The service mesh's records in the built-in catalog: its certificate authority, and intentions. */
#pragma once

#include "state/state.h"

struct ca_root {
    struct record record;
    char *id; /* The certificate's fingerprint. */
    char *name, *signing_key_id;
    char *cluster_id; /* The trust domain is this, and ".consul". */
    uint64_t serial;
    nanos not_before, not_after;
    char *certificate; /* PEM */
    bool active;
};

/* Never leaves the servers. */
struct ca_key {
    struct record record;
    char *root_id;
    struct buf sealed; /* Its PEM, under the servers' key. */
};

enum intention_action {
    INTENTION_UNDECIDED,
    INTENTION_DENIES,
    INTENTION_ALLOWS
};

#define INTENTION_ANY "*"

struct intention {
    struct record record;
    char *id, *description;
    char *source_namespace, *source, *destination_namespace, *destination, *source_type;
    enum intention_action action;
    char *default_address;
    int64_t default_port;
    struct strmap meta;
    int64_t precedence; /* Of those that match, the highest decides. */
    nanos created_at, updated_at;
};

/* These use Consul's names. */
extern const struct type type_ca_root, type_ca_key, type_intention;
extern const struct table ca_roots_table, ca_keys_table, intentions_table; /* by KEY(id) */

enum {
    INTENTIONS_BY_ENDS = 1 /* KEY(destination, source) */
};

/* NULL until the mesh is first used. */
const struct ca_root *ca_active_root(const struct state *state);

/* The one that decides about a connection, or NULL. */
const struct intention *intention_for(const struct state *state, const char *source, const char *destination);
/* "DENY default/a => default/b (ID: ..., Precedence: 9)" */
char *intention_describe(const struct intention *intention);
