#include "server/variables.h"

#include "base/json.h"

static char *purpose_of(const struct variable *variable)
{
    struct buf purpose = {0};
    table_key_text(&variables_table, variables_table.keys[BY_KEY](variable), &purpose);
    return buf_take(&purpose);
}

const struct variable *variable_put(struct batch *batch, const struct keyring *keyring, const char *namespace,
                                    const char *path, const struct strmap *items, nanos now)
{
    const struct variable *before = batch_get(batch, &variables_table, KEY(namespace, path));
    AUTO(unref_record) struct variable *opened = before ? variable_open(keyring, before, NULL) : NULL;
    if (opened && type_equal(&type_strmap, &opened->items, items))
        return before;

    struct variable *variable = record_new(&type_variable);
    variable->namespace = text_dup(namespace);
    variable->path = text_dup(path);
    variable->create_time = before ? before->create_time : now;
    variable->modify_time = now;
    AUTO(free_text) char *purpose = purpose_of(variable);
    AUTO(buf_clear) struct buf secret = {0};
    json_encode(&type_strmap, items, 0, &secret);
    keyring_seal(keyring, purpose, secret.data, secret.len, &variable->sealed);
    batch_put(batch, &variables_table, variable);
    return variable;
}

struct variable *variable_open(const struct keyring *keyring, const struct variable *stored,
                               struct error *err)
{
    AUTO(free_text) char *purpose = purpose_of(stored);
    AUTO(buf_clear) struct buf secret = {0};
    AUTO(unref_record) struct variable *opened = record_edit(stored);
    buf_clear(&opened->sealed);
    if (keyring_unseal(keyring, purpose, &stored->sealed, &secret, err) < 0 ||
        json_decode(&type_strmap, secret.data, secret.len, 0, &opened->items, err) < 0)
        return NULL;
    return TAKE(opened);
}
