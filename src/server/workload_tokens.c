#include "server/workload_tokens.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "model/variable.h"
#include "server/jwt.h"
#include "state/acl_tables.h"
#include "state/workload_tables.h"

/* One that has been told to stop still counts: its tasks may need the API to shut down. */
static const struct allocation *live_allocation(const struct state *state, const char *id)
{
    const struct allocation *allocation = state_allocation(state, text_or_empty(id));
    return allocation && !allocation_has_ended(allocation) ? allocation : NULL;
}

char *workload_token_issue(const struct server *server, const struct keyring *keyring, const char *node_id,
                           const struct token_order *order, struct error *err)
{
    const struct allocation *allocation =
        live_allocation(store_durable(server_store(server)), order->allocation_id);
    const struct task_group *group = allocation ? allocation_group(allocation) : NULL;
    if (!group || !text_equal(allocation->node_id, node_id) || !group_find_task(group, order->task)) {
        error_of_kind(err, ERROR_DENIED, "this node runs no such task");
        return NULL;
    }
    const char *job_id = variable_owner(allocation->job);
    nanos now = clock_wall();
    AUTO(workload_claims_clear)
    struct workload_claims claims = {
        .namespace = text_dup(allocation->namespace),
        .job_id = text_dup(job_id),
        .allocation_id = text_dup(allocation->id),
        .task = text_dup(order->task),
        .subject = text_format("%s:%s:%s:%s:%s", server_region(server), allocation->namespace, job_id,
                               allocation->task_group, order->task),
        .audience = text_dup(order->audience),
        .id = text_dup(entropy_uuid().text),
        .issued_at = now / SECOND,
        .not_before = now / SECOND,
        .expires_at = order->ttl > 0 ? nanos_add(now, order->ttl) / SECOND : 0,
    };
    AUTO(free_text) char *json = json_encode_text(&type_workload_claims, &claims, 0);
    return jwt_sign(keyring, json);
}

bool workload_token_grant(const struct state *state, const struct keyring *keyring, const char *token,
                          struct grant *grant)
{
    AUTO(buf_clear) struct buf json = {0};
    AUTO(workload_claims_clear) struct workload_claims claims = {0};
    if (!jwt_open(keyring, text_or_empty(token), &json) ||
        json_decode(&type_workload_claims, buf_text(&json), json.len, 0, &claims, NULL) < 0)
        return false;
    const struct allocation *allocation = live_allocation(state, claims.allocation_id);
    if (!allocation || !text_is_empty(claims.audience))
        return false;
    state_task_grant(state, allocation, claims.task, grant);
    grant->expires_at = claims.expires_at * SECOND;
    return true;
}

bool workload_grant_has_ended(const struct state *state, const struct grant *grant)
{
    return grant->workload && !live_allocation(state, grant->allocation_id);
}
