#include "api/nomad/reading.h"
#include "api/nomad/writing.h"
#include "state/namespace_tables.h"

static int list_namespaces(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&namespaces_table};
    return reading_list(reading, &kind, err);
}

static int read_namespace(struct reading *reading, struct error *err)
{
    const struct namespace *namespace = reading_get_by_id(reading, &namespaces_table, "Namespace", err);
    json_write(reading->json, &type_namespace, namespace);
    return namespace ? 0 : -1;
}

static int put_namespace(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct namespace *body = writing->body;
    if (writing_check_id(writing, body->name, err) < 0)
        return -1;
    text_set(&body->name, text_or(writing->id, body->name));
    if (namespace_check(body, err) < 0)
        return writing_refuse(writing);
    struct namespace *namespace = record_new(&type_namespace);
    type_copy(&type_namespace, namespace, body);
    batch_put(&tx->batch, &namespaces_table, namespace);
    return 0;
}

static int delete_namespace(struct writing *writing, struct transaction *tx, struct error *err)
{
    const char *name = writing->id;
    writing->failure_status = STATUS_REFUSED;
    if (text_equal(name, "default"))
        return error_of_kind(err, ERROR_INVALID, "can not delete default namespace");
    cursor_each (listing, struct listing, state_find(tx->state, &listings_table, BY_KEY, KEY(name)))
        if (listing->status != JOB_DEAD)
            return error_of_kind(err, ERROR_CONFLICT,
                                 "namespace \"%s\" has non-terminal jobs, such as \"%s\"", name, listing->id);
    const struct variable *variable =
        cursor_first(state_find(tx->state, &variables_table, BY_KEY, KEY(name)));
    if (variable)
        return error_of_kind(err, ERROR_CONFLICT, "namespace \"%s\" has variables, such as \"%s\"", name,
                             variable->path);
    const struct namespace *namespace = state_namespace(tx->state, name, NULL);
    if (namespace)
        batch_delete(&tx->batch, &namespaces_table, namespace);
    return 0;
}

const struct route namespace_routes[] = {
    {METHOD_GET, "/v1/namespaces", MAY_SEE_NAMESPACE, READ(list_namespaces)},
    {METHOD_GET, "/v1/namespace/:id", MAY_SEE_NAMESPACE, READ(read_namespace)},
    {METHOD_WRITE, "/v1/namespace", MAY_MANAGE, WRITE(&type_namespace, put_namespace, .plain = true)},
    {METHOD_WRITE, "/v1/namespace/:id", MAY_MANAGE, WRITE(&type_namespace, put_namespace, .plain = true)},
    {METHOD_DELETE, "/v1/namespace/:id", MAY_MANAGE, WRITE(NULL, delete_namespace, .plain = true)},
    {0},
};
