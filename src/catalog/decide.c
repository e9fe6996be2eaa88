#include "catalog/decide.h"

static int decide_nothing(UNUSED struct decision *decision, UNUSED const struct catalog_write *write,
                          UNUSED struct error *err)
{
    return 0;
}

static decide_fn *const deciders[] = {
    [CATALOG_BARRIER] = decide_nothing,
    [CATALOG_REGISTER_SERVICE] = decide_register_service,
    [CATALOG_DEREGISTER_SERVICE] = decide_deregister_service,
    [CATALOG_REGISTER_CHECK] = decide_register_check,
    [CATALOG_DEREGISTER_CHECK] = decide_deregister_check,
    [CATALOG_REPORT_CHECK] = decide_report_check,
    [CATALOG_REGISTER_ON_NODE] = decide_register_on_node,
    [CATALOG_DEREGISTER_ON_NODE] = decide_deregister_on_node,
    [CATALOG_SET_KEY] = decide_set_key,
    [CATALOG_ACQUIRE_KEY] = decide_acquire_key,
    [CATALOG_RELEASE_KEY] = decide_release_key,
    [CATALOG_DELETE_KEY] = decide_delete_key,
    [CATALOG_DELETE_KEYS] = decide_delete_keys,
    [CATALOG_CREATE_SESSION] = decide_create_session,
    [CATALOG_RENEW_SESSION] = decide_renew_session,
    [CATALOG_DESTROY_SESSION] = decide_destroy_session,
    [CATALOG_CREATE_ROOT] = decide_create_root,
    [CATALOG_SIGN_LEAF] = decide_sign_leaf,
    [CATALOG_SET_INTENTION] = decide_set_intention,
    [CATALOG_DELETE_INTENTION] = decide_delete_intention,
};

int catalog_decide(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    decision->is_partial = false;
    return deciders[write->operation](decision, write, err);
}

struct found_check catalog_find_check(const struct state *state, const char *node_id, const char *check_id)
{
    const struct catalog_node *node = state_get(state, &catalog_nodes_table, KEY(node_id));
    const struct health_check *check = node ? health_checks_find(&node->checks, check_id) : NULL;
    if (check)
        return (struct found_check){check, NULL};
    cursor_each (entry, struct catalog_entry,
                 state_find(state, &catalog_entries_table, BY_KEY, KEY(node_id))) {
        check = registration_find_check(&entry->service, check_id);
        if (check)
            return (struct found_check){check, entry};
    }
    return (struct found_check){0};
}
