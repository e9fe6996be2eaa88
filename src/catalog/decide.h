/* What a write does to the catalog. These read the state through the batch, write only to the batch, and
 * never read a clock. After a failure, drop the batch. */
#pragma once

#include "base/random.h"
#include "catalog/write.h"

/* Keys that may not be acquired yet, because the session that held them failed: until when. */
struct lock_delays {
    MAP_OF(nanos);
};

/* What the certificate authority works with. */
struct mesh_authority {
    const struct keyring *keyring;
    nanos leaf_lifetime;
};

struct decision {
    struct batch batch;
    struct catalog_result *result;
    bool is_partial; /* The batch filled up: commit it, and decide the same write again. */

    nanos now; /* Monotonic. */
    nanos wall_time;
    const struct mesh_authority *authority;
    struct uuid fresh_id;
    struct lock_delays *lock_delays;
};

int catalog_decide(struct decision *decision, const struct catalog_write *write, struct error *err);

/* The rest is by operation. Where Consul answers 500 to a request that is wrong, the error is ERROR_FAILED.
 */
typedef int decide_fn(struct decision *decision, const struct catalog_write *write, struct error *err);

decide_fn decide_register_service, decide_deregister_service, decide_register_check, decide_deregister_check,
    decide_report_check, decide_register_on_node, decide_deregister_on_node;
decide_fn decide_set_key, decide_acquire_key, decide_release_key, decide_delete_key, decide_delete_keys;
decide_fn decide_create_session, decide_renew_session, decide_destroy_session;
decide_fn decide_create_root, decide_sign_leaf, decide_set_intention, decide_delete_intention;

/* False once its node is gone, or one of its checks is critical or gone. */
bool session_is_healthy(const struct state *state, const struct catalog_session *session);
/* How long after its last renewal it ends, or NANOS_NEVER. */
nanos session_lifetime(const struct catalog_session *session);

/* A check, and the entry that has it: none for the node's own. */
struct found_check {
    const struct health_check *check;
    const struct catalog_entry *entry;
};

/* A check's ID is unique on its node. */
struct found_check catalog_find_check(const struct state *state, const char *node_id, const char *check_id);
