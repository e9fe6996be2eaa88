#include "state/namespace_tables.h"

static struct key namespace_key(const void *record)
{
    return KEY(((const struct namespace *)record)->name);
}

static struct key variable_key(const void *record)
{
    const struct variable *variable = record;
    return KEY(variable->namespace, variable->path);
}

const struct table namespaces_table = {"namespaces", &type_namespace, 1, {namespace_key}};
const struct table variables_table = {"variables", &type_variable, 1, {variable_key}};

void namespaces_put_default(struct batch *batch)
{
    if (batch_get(batch, &namespaces_table, KEY("default")))
        return;
    struct namespace *namespace = record_new(&type_namespace);
    namespace->name = text_dup("default");
    namespace->description = text_dup("Default shared namespace");
    batch_put(batch, &namespaces_table, namespace);
}

const struct namespace *state_namespace(const struct state *state, const char *name, struct error *err)
{
    const struct namespace *namespace = state_get(state, &namespaces_table, KEY(name));
    if (!namespace)
        error_of_kind(err, ERROR_INVALID,
                      "nonexistent namespace \"%s\": make it with \"muster namespace apply\"", name);
    return namespace;
}
