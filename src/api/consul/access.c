#include "api/consul/access.h"

#include "api/guard.h"

/* The catalog has no rules of its own: its keys and the rest stand for these paths of variables. */
#define HOME_NAMESPACE "default"
#define KV_PATH "consul/kv/"
#define SESSIONS_PATH "consul/sessions"
#define SERVICES_PATH "consul/services/"

static bool allows_path(const struct rights *rights, const char *folder, const char *name, unsigned wanted)
{
    if (rights_manage(rights))
        return true;
    AUTO(free_text) char *path = text_format("%s%s", folder, text_or_empty(name));
    return rights_allow_variable(rights, HOME_NAMESPACE, path, wanted);
}

bool question_shows_key(const struct question *question, const char *key, bool and_value)
{
    return allows_path(question->request->identity, KV_PATH, key, and_value ? CAN_READ : CAN_LIST);
}

bool rights_list_key(const struct rights *rights, const char *key)
{
    return allows_path(rights, KV_PATH, key, CAN_LIST);
}

bool rights_list_some_keys(const struct rights *rights)
{
    return rights_allow_some(rights, RULE_VARIABLES, HOME_NAMESPACE, CAN_LIST);
}

static bool may_delete_all(const struct rights *rights, const struct catalog *catalog, const char *prefix)
{
    cursor_each (pair, struct kv_pair,
                 state_find_prefix(replica_state(catalog->replica), &kv_table, BY_KEY, KEY(prefix)))
        if (!allows_path(rights, KV_PATH, pair->key, CAN_DELETE))
            return false;
    return true;
}

static bool may_use_kv(const struct http_request *request, const struct rights *rights,
                       const struct catalog *catalog)
{
    const char *key = http_param(request, "name");
    bool recurse = http_query(request, "recurse") != NULL;
    if (request->method == METHOD_DELETE)
        return allows_path(rights, KV_PATH, key, CAN_DELETE) &&
               (!recurse || may_delete_all(rights, catalog, key));
    if (request->method != METHOD_GET)
        return allows_path(rights, KV_PATH, key, CAN_WRITE);
    if (recurse || http_query(request, "keys"))
        return rights_list_some_keys(rights);
    return allows_path(rights, KV_PATH, key, CAN_READ);
}

static bool decide(const struct http_request *request, const struct rights *rights, const void *catalog,
                   UNUSED struct error *refusal)
{
    enum consul_permission permission = (enum consul_permission)request->route->permission;
    switch (permission) {
    case CONSUL_ANYONE:
        return true;
    case CONSUL_READ_CATALOG:
    case CONSUL_READ_INTENTIONS:
        return rights_allow_some(rights, RULE_NAMESPACE, NULL, CAN_READ_JOB);
    case CONSUL_WRITE_CATALOG:
        return rights_allow(rights, RULE_AGENT, NULL, CAN_WRITE);
    case CONSUL_READ_KV:
    case CONSUL_WRITE_KV:
        if (text_starts_with(request->route->pattern, "/v1/kv/"))
            return may_use_kv(request, rights, catalog);
        if (text_starts_with(request->route->pattern, "/v1/session/"))
            return allows_path(rights, SESSIONS_PATH, NULL,
                               permission == CONSUL_READ_KV ? CAN_READ : CAN_WRITE);
        break;
    case CONSUL_WRITE_INTENTIONS:
        return rights_allow(rights, RULE_OPERATOR, NULL, CAN_WRITE);
    case CONSUL_ACT_AS_SERVICE:
        return allows_path(rights, SERVICES_PATH, http_param(request, "name"), CAN_WRITE);
    }
    return rights_manage(rights);
}

bool consul_authorize(struct http_request *request, const struct catalog *catalog)
{
    return request->route->permission == CONSUL_ANYONE ||
           guard_admit(catalog->guard, request, decide, catalog);
}
