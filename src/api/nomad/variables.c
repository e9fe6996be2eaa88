#include "server/variables.h"
#include "api/nomad/reading.h"
#include "api/nomad/writing.h"
#include "model/rights.h"

static int list_variables(struct reading *reading, struct error *err)
{
    static const struct list_kind kind = {&variables_table, offsetof(struct variable, namespace)};
    return reading_list(reading, &kind, err);
}

static int read_variable(struct reading *reading, struct error *err)
{
    const struct variable *stored =
        reading_get(reading, &variables_table, KEY(reading->namespace, http_param(reading->request, "id")));
    if (!stored)
        return error_of_kind(err, ERROR_NOT_FOUND, "variable not found");
    AUTO(unref_record) struct variable *opened = variable_open(reading->api->keyring, stored, err);
    json_write(reading->json, &type_variable, opened);
    return opened ? 0 : -1;
}

/* The right to write does not include the right to read. */
static struct variable *show_conflict(const struct writing *writing, const struct variable *current,
                                      struct error *err)
{
    if (rights_allow_variable(writing->request->identity, current->namespace, current->path, CAN_READ))
        return variable_open(writing->api->keyring, current, err);
    return record_edit(current);
}

/* On a mismatch nothing is written, and the answer is 409 with the variable as it is. */
static int check_and_set(struct writing *writing, const struct variable *current, struct error *err)
{
    uint64_t expected = current ? current->record.modify_index : 0;
    uint64_t actual = expected;
    if (http_query_as(writing->request, "cas", &type_uint, &expected, err) < 0)
        return -1;
    if (expected == actual)
        return 0;
    writing->status = 409;
    struct variable *shown = current ? show_conflict(writing, current, err) : record_new(&type_variable);
    writing->result = shown;
    if (!current) {
        shown->namespace = text_dup(writing->namespace);
        shown->path = text_dup(writing->id);
    }
    return shown ? 0 : -1;
}

static int put_variable(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct variable *body = writing->body;
    if (variable_check_path(writing->id, err) < 0)
        return writing_refuse(writing);
    if (variable_check_items(&body->items, err) < 0 || !state_namespace(tx->state, writing->namespace, err) ||
        check_and_set(writing, state_get(tx->state, &variables_table, KEY(writing->namespace, writing->id)),
                      err) < 0)
        return -1;
    if (writing->result)
        return 0;
    const struct keyring *keyring = writing->api->keyring;
    writing->result = variable_open(
        keyring, variable_put(&tx->batch, keyring, writing->namespace, writing->id, &body->items, tx->now),
        err);
    return writing->result ? 0 : -1;
}

static int delete_variable(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct variable *current =
        state_get(tx->state, &variables_table, KEY(writing->namespace, writing->id));
    writing->status = 204;
    if (check_and_set(writing, current, err) < 0)
        return -1;
    if (current && !writing->result)
        batch_delete(&tx->batch, &variables_table, current);
    return 0;
}

const struct route variable_routes[] = {
    {METHOD_GET, "/v1/vars", MAY_LIST_VARIABLES, READ(list_variables)},
    {METHOD_GET, "/v1/var/*id", MAY_READ_VARIABLE, READ(read_variable)},
    {METHOD_WRITE, "/v1/var/*id", MAY_WRITE_VARIABLE, WRITE(&type_variable, put_variable, .plain = true)},
    {METHOD_DELETE, "/v1/var/*id", MAY_DESTROY_VARIABLE, WRITE(NULL, delete_variable, .plain = true)},
    {0},
};
