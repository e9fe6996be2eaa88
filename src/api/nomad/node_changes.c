/* Draining, evaluating and purging a node. */
#include "api/nomad/requests.h"
#include "api/nomad/writing.h"
#include "model/rights.h"

/* Neither route reads its body, so that is where the answer's list is kept meanwhile. */
static const struct field woken_fields[] = {{"EvalIDs", NULL, &type_strlist, 0, .flags = FIELD_INTERNAL},
                                            {0}};
static const struct type type_woken = STRUCT_TYPE(struct strlist, woken_fields);

static int note_evaluations(struct writing *writing, const struct transaction *tx)
{
    vec_each (change, &tx->batch.changes) {
        if (change->table != &evaluations_table)
            continue;
        const struct evaluation *evaluation = change->after;
        strlist_add(writing->body, evaluation->id);
        outcome_set_evaluation(&writing->outcome, evaluation);
    }
    return 0;
}

static int evaluate(struct writing *writing, struct transaction *tx, struct error *err)
{
    return node_evaluate(tx, writing->id, err) < 0 ? -1 : note_evaluations(writing, tx);
}

static int purge(struct writing *writing, struct transaction *tx, struct error *err)
{
    return node_purge(tx, writing->id, err) < 0 ? -1 : note_evaluations(writing, tx);
}

static int drain(struct writing *writing, struct transaction *tx, struct error *err)
{
    const struct drain_request *body = writing->body;
    if (writing_check_id(writing, body->node_id, err) < 0)
        return -1;
    const struct rights *rights = writing->request->identity;
    struct drain_order order = {body->spec, body->mark_eligible, &body->meta,
                                rights ? rights->grant.accessor_id : NULL};
    return node_set_drain(tx, writing->id, &order, err);
}

static void answer_drain(const struct writing *writing, struct json_writer *json)
{
    json_uint(json_key(json, "NodeModifyIndex"), writing->index);
    json_null(json_key(json, "EvalIDs"));
}

static void answer_woken(const struct writing *writing, struct json_writer *json)
{
    json_uint(json_key(json, "NodeModifyIndex"), writing->index);
    json_write(json_key(json, "EvalIDs"), &type_strlist, writing->body);
}

const struct route node_change_routes[] = {
    {METHOD_WRITE, "/v1/node/:id/drain", MAY_WRITE_NODE, WRITE(&type_drain_request, drain, answer_drain)},
    {METHOD_WRITE, "/v1/node/:id/evaluate", MAY_WRITE_NODE, WRITE(&type_woken, evaluate, answer_woken)},
    {METHOD_WRITE, "/v1/node/:id/purge", MAY_WRITE_NODE, WRITE(&type_woken, purge, answer_woken)},
    {0},
};
