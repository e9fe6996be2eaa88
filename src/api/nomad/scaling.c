/* Scaling policies, for an autoscaler to act on. They are the `scaling` blocks of jobs' current versions. */
#include "api/nomad/access.h"
#include "api/nomad/reading.h"

static bool is_wanted(const struct reading *reading, const struct scaling_policy *policy)
{
    const struct http_request *request = reading->request;
    return policy && text_starts_with(policy->type, text_or_empty(http_query(request, "type"))) &&
           text_starts_with(policy->id, text_or_empty(http_query(request, "prefix")));
}

static int list_policies(struct reading *reading, UNUSED struct error *err)
{
    const char *job = http_query(reading->request, "job");
    struct key scope = text_equal(reading->namespace, "*") ? NO_KEY : KEY(reading->namespace);
    json_begin_array(reading->json);
    cursor_each (listing, struct listing, reading_find(reading, &listings_table, BY_KEY, scope)) {
        if (!text_equal(text_or(job, listing->id), listing->id) ||
            !request_may_see(reading->request, &listings_table, listing))
            continue;
        vec_each (group, &listing->job->groups) {
            if (!is_wanted(reading, group->scaling))
                continue;
            json_begin_object(reading->json);
            json_write_except(reading->json, &type_scaling_policy, group->scaling, "Namespace", "Min", "Max",
                              "Policy");
            json_end_object(reading->json);
        }
    }
    json_end_array(reading->json);
    return 0;
}

static int read_policy(struct reading *reading, struct error *err)
{
    const struct listing *owner;
    const struct scaling_policy *policy =
        state_scaling_policy(reading->state, http_param(reading->request, "id"), &owner);
    if (!policy) {
        reading_find(reading, &listings_table, BY_KEY, NO_KEY);
        return error_of_kind(err, ERROR_NOT_FOUND, "policy not found");
    }
    /* An autoscaler blocks on every policy, so each waits for its own job only. */
    reading_get(reading, &listings_table, KEY(owner->namespace, owner->id));
    json_begin_object(reading->json);
    json_write_except(reading->json, &type_scaling_policy, policy, "Namespace");
    json_end_object(reading->json);
    return 0;
}

const struct route scaling_routes[] = {
    {METHOD_GET, "/v1/scaling/policies", MAY_LIST_SCALING_POLICIES, READ(list_policies)},
    {METHOD_GET, "/v1/scaling/policy/:id", MAY_READ_SCALING_POLICY, READ(read_policy)},
    {0},
};
