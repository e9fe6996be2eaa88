/* ACL policies and roles. */
#include "api/nomad/acl.h"

#include "base/entropy.h"

bool require_acls(struct http_request *request, const struct nomad_api *api)
{
    if (!api->guard)
        http_reply_text(request, 400, "ACL support disabled");
    return api->guard != NULL;
}

void serve_acl_read(struct http_request *request, void *context)
{
    if (require_acls(request, context))
        serve_read(request, context);
}

void serve_acl_write(struct http_request *request, void *context)
{
    if (require_acls(request, context))
        serve_write(request, context);
}

int acl_check_found(const struct reading *reading, const struct table *table, const void *record,
                    const char *noun, struct error *err)
{
    if (record && request_may_see(reading->request, table, record))
        return 0;
    if (rights_manage(reading->request->identity))
        return error_of_kind(err, ERROR_NOT_FOUND, "ACL %s not found", noun);
    return error_of_kind(err, ERROR_DENIED, "Permission denied: that is not this token's own %s", noun);
}

static int write_found(struct reading *reading, const struct table *table, const void *record,
                       const char *noun, struct error *err)
{
    if (acl_check_found(reading, table, record, noun, err) < 0)
        return -1;
    json_write(reading->json, table->type, record);
    return 0;
}

/* ---- Policies ---- */

static void write_policy_stub(struct reading *reading, const void *record)
{
    json_begin_object(reading->json);
    json_write_except(reading->json, &type_acl_policy, record, "Rules", "JobACL");
    json_end_object(reading->json);
}

static int list_policies(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&acl_policies_table, 0, write_policy_stub};
    return reading_list(reading, &kind, err);
}

static int read_policy(struct reading *reading, struct error *err)
{
    const void *policy = reading_get_by_id(reading, &acl_policies_table, "policy", NULL);
    return write_found(reading, &acl_policies_table, policy, "policy", err);
}

static int put_policy(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct acl_policy *body = writing->body;
    if (writing_check_id(writing, body->name, err) < 0)
        return -1;
    text_set(&body->name, writing->id);
    if (acl_policy_check(body, err) < 0)
        return -1;
    struct acl_policy *policy = record_new(&type_acl_policy);
    policy->name = TAKE(body->name);
    policy->description = TAKE(body->description);
    policy->rules = TAKE(body->rules);
    policy->workload = TAKE(body->workload);
    batch_put(&tx->batch, &acl_policies_table, policy);
    return 0;
}

static int delete_policy(struct writing *writing, struct transaction *tx, UNUSED struct error *err)
{
    const void *policy = state_get(tx->state, &acl_policies_table, KEY(writing->id));
    if (policy)
        batch_delete(&tx->batch, &acl_policies_table, policy);
    return 0;
}

/* ---- Roles ---- */

static int list_roles(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&acl_roles_table};
    return reading_list(reading, &kind, err);
}

static int read_role(struct reading *reading, struct error *err)
{
    const void *role = reading_get_by_id(reading, &acl_roles_table, "role", NULL);
    return write_found(reading, &acl_roles_table, role, "role", err);
}

static int read_role_by_name(struct reading *reading, struct error *err)
{
    struct key name = KEY(http_param(reading->request, "name"));
    const void *role = cursor_first(reading_find(reading, &acl_roles_table, ROLES_BY_NAME, name));
    return write_found(reading, &acl_roles_table, role, "role", err);
}

static int check_role_fits(const struct state *state, const struct acl_role *role, struct error *err)
{
    if (!text_is_empty(role->id) && !state_get(state, &acl_roles_table, KEY(role->id)))
        return error_of_kind(err, ERROR_INVALID, "cannot find role %s", role->id);
    const struct acl_role *namesake =
        cursor_first(state_find(state, &acl_roles_table, ROLES_BY_NAME, KEY(role->name)));
    if (namesake && !text_equal(namesake->id, role->id))
        return error_of_kind(err, ERROR_INVALID, "role with name %s already exists", role->name);
    vec_each (link, &role->policies)
        if (!state_get(state, &acl_policies_table, KEY(text_or_empty(link->name))))
            return error_of_kind(err, ERROR_INVALID, "cannot find policy %s", text_or_empty(link->name));
    return 0;
}

static int put_role(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct acl_role *body = writing->body;
    if (writing_check_id(writing, body->id, err) < 0)
        return -1;
    if (writing->id)
        text_set(&body->id, writing->id);
    if (acl_role_check(body, err) < 0 || check_role_fits(tx->state, body, err) < 0)
        return -1;
    struct acl_role *role = record_new(&type_acl_role);
    type_copy(&type_acl_role, role, body);
    if (text_is_empty(role->id))
        text_set(&role->id, entropy_uuid().text);
    writing->result = record_ref(role);
    batch_put(&tx->batch, &acl_roles_table, role);
    return 0;
}

static int delete_role(struct writing *writing, struct transaction *tx, struct error *err)
{
    const void *role = state_get(tx->state, &acl_roles_table, KEY(writing->id));
    if (!role)
        return error_of_kind(err, ERROR_NOT_FOUND, "ACL role not found");
    batch_delete(&tx->batch, &acl_roles_table, role);
    return 0;
}

const struct route acl_routes[] = {
    {METHOD_GET, "/v1/acl/policies", MAY_SEE_OWN_ACLS, ACL_READ(list_policies)},
    {METHOD_GET, "/v1/acl/policy/:id", MAY_SEE_OWN_ACLS, ACL_READ(read_policy)},
    {METHOD_WRITE, "/v1/acl/policy/:id", MAY_MANAGE, ACL_WRITE(&type_acl_policy, put_policy)},
    {METHOD_DELETE, "/v1/acl/policy/:id", MAY_MANAGE, ACL_WRITE(NULL, delete_policy)},
    {METHOD_GET, "/v1/acl/roles", MAY_SEE_OWN_ACLS, ACL_READ(list_roles)},
    {METHOD_GET, "/v1/acl/role/:id", MAY_SEE_OWN_ACLS, ACL_READ(read_role)},
    {METHOD_GET, "/v1/acl/role/name/:name", MAY_SEE_OWN_ACLS, ACL_READ(read_role_by_name)},
    {METHOD_WRITE, "/v1/acl/role", MAY_MANAGE, ACL_WRITE(&type_acl_role, put_role)},
    {METHOD_WRITE, "/v1/acl/role/:id", MAY_MANAGE, ACL_WRITE(&type_acl_role, put_role)},
    {METHOD_DELETE, "/v1/acl/role/:id", MAY_MANAGE, ACL_WRITE(NULL, delete_role)},
    {0},
};
