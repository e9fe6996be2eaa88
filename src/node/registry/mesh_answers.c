#include "node/registry/mesh_answers.h"

#include "base/json.h"

static struct value parse(const struct buf *answer)
{
    struct value value = {0};
    if (answer)
        json_decode(&type_value, buf_text(answer), answer->len, JSON_FROM_PEER, &value, NULL);
    return value;
}

static const struct value *list_in(const struct value *object, const char *key)
{
    static const struct value none = {.kind = VALUE_LIST};
    const struct value *list = value_get(object, key);
    return list && list->kind == VALUE_LIST ? list : &none;
}

void mesh_read_identity(const struct buf *roots, const struct buf *leaf, struct mesh_identity *out)
{
    AUTO(value_clear) struct value authority = parse(roots);
    AUTO(value_clear) struct value own = parse(leaf);
    AUTO(buf_clear) struct buf all = {0};
    vec_each (root, &list_in(&authority, "Roots")->list)
        buf_printf(&all, "%s\n", text_or_empty(value_get_string(root, "RootCert")));
    if (all.len == 0)
        return;
    out->roots = buf_take(&all);
    out->certificate = text_dup(value_get_string(&own, "CertPEM"));
    out->key = text_dup(value_get_string(&own, "PrivateKeyPEM"));
}

static bool is_about_our_callers(const struct value *intention)
{
    const char *namespace = text_or(value_get_string(intention, "SourceNS"), "default");
    const char *partition = text_or(value_get_string(intention, "SourcePartition"), "default");
    return (text_equal(namespace, "default") || text_equal(namespace, "*")) &&
           text_equal(partition, "default") && text_is_empty(value_get_string(intention, "SourcePeer"));
}

/* Rules about HTTP requests or tokens cannot be judged from a connection, so they deny it. */
static bool plainly_allows(const struct value *intention)
{
    const struct value *jwt = value_get(intention, "JWT");
    return text_equal(value_get_string(intention, "Action"), "allow") &&
           list_in(intention, "Permissions")->list.len == 0 && (!jwt || jwt->kind == VALUE_NULL);
}

bool mesh_read_intentions(const struct buf *answer, const char *service, struct mesh_intentions *out)
{
    AUTO(value_clear) struct value matches = parse(answer);
    if (!value_get(&matches, service))
        return false;
    vec_each (intention, &list_in(&matches, service)->list) {
        if (!is_about_our_callers(intention))
            continue;
        const char *source = value_get_string(intention, "SourceName");
        *vec_add(&out->rules) = (struct mesh_rule){text_dup(source), plainly_allows(intention)};
        out->are_known |= text_equal(source, "*");
    }
    return true;
}

void mesh_read_instances(const struct buf *answer, struct mesh_instances *out)
{
    AUTO(value_clear) struct value entries = parse(answer);
    out->are_known = entries.kind == VALUE_LIST;
    if (!out->are_known)
        return;
    vec_each (entry, &entries.list) {
        const struct value *service = value_get(entry, "Service"), *port = value_get(service, "Port");
        bool is_usable = port && port->kind == VALUE_INT;
        vec_each (check, &list_in(entry, "Checks")->list) {
            const char *status = value_get_string(check, "Status");
            is_usable &= text_equal(status, "passing") || text_equal(status, "warning");
        }
        const char *address = text_or(value_get_string(service, "Address"),
                                      value_get_string(value_get(entry, "Node"), "Address"));
        if (is_usable)
            *vec_add(&out->healthy) = (struct mesh_instance){text_dup(address), port->integer};
    }
}

bool mesh_read_verdict(const struct buf *answer, bool *allows)
{
    AUTO(value_clear) struct value verdict = parse(answer);
    const struct value *allowed = value_get(&verdict, "Allowed");
    if (!allowed || allowed->kind != VALUE_BOOL)
        return false;
    *allows = allowed->boolean;
    return true;
}
