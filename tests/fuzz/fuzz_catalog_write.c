#include "fuzz/fuzz.h"

#include "api/consul/definitions.h"
#include "base/json.h"
#include "catalog/decide.h"
#include "catalog/members.h"
#include "state/stored.h"

/* Twice, so that it also meets what it made. Whatever it stores must load again. */
static void carry_out(struct catalog_write write)
{
    AUTO(free_state) struct state *state = state_new((const struct table *const[]){CATALOG_TABLES, NULL});
    AUTO(batch_clear) struct batch start = batch_start(state);
    catalog_list_servers(&start, &(struct catalog_server){"id", "n1", "dc1", "10.0.0.1:1", "10.0.0.1:2"}, 1,
                         true);
    batch_apply(&start, state);
    write.node_id = "id";
    for (int round = 0; round < 2; round++) {
        struct catalog_result result = {0};
        struct decision decision = {batch_start(state), &result, .fresh_id = {"fresh"},
                                    .lock_delays = &(struct lock_delays){0}};
        if (catalog_decide(&decision, &write, NULL) == 0) {
            batch_size(&decision.batch);
            vec_each (change, &decision.batch.changes) {
                AUTO(unref_record)
                void *loaded = change->after ? stored_decode(change->table, change->stored.data,
                                                             change->stored.len, NULL)
                                             : NULL;
                if (change->after && !loaded)
                    abort();
            }
            batch_apply(&decision.batch, state);
        }
        batch_clear(&decision.batch);
        type_clear(&type_catalog_result, &result);
    }
}

DEFINE_CLEAR(write_clear, struct catalog_write, type_catalog_write)

/* The input is the body of each kind of registration in turn, and then a write as a node forwards it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buf_clear) struct buf body = {0};
    buf_add(&body, data, size);

    AUTO(write_clear) struct catalog_write service = {CATALOG_REGISTER_SERVICE};
    if (definition_read_service(&body, &service.service, NULL) == 0)
        carry_out(service);

    struct placed_check placed = {0};
    int outcome = definition_read_check(&body, &placed, NULL);
    AUTO(write_clear)
    struct catalog_write check = {CATALOG_REGISTER_CHECK, .id = placed.service_id, .check = placed.check};
    if (outcome == 0)
        carry_out(check);

    AUTO(write_clear) struct catalog_write on_node = {0}, forwarded = {0};
    if (definition_read_on_node(&body, &on_node, NULL) == 0)
        carry_out(on_node);
    if (definition_decode(&type_catalog_write, &body, JSON_INTERNAL, &forwarded, NULL) == 0 &&
        forwarded.operation != CATALOG_CREATE_ROOT &&
        forwarded.operation != CATALOG_SIGN_LEAF) /* They need a key. */
        carry_out(forwarded);
    return 0;
}
