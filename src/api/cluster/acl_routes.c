#include "api/cluster/acl_routes.h"

#include "state/acl_tables.h"

static const struct field question_fields[] = {
    {"SecretHash", NULL, &type_string, offsetof(struct grant_question, secret_hash)},
    {0},
};
const struct type type_grant_question = STRUCT_TYPE(struct grant_question, question_fields);
DEFINE_CLEAR(grant_question_clear, struct grant_question, type_grant_question)

static const struct field answer_fields[] = {
    {"Grant", NULL, POINTER_TO(&type_grant), offsetof(struct grant_answer, grant)},
    {0},
};
const struct type type_grant_answer = STRUCT_TYPE(struct grant_answer, answer_fields);

static void explain_token(struct http_request *request, void *store)
{
    AUTO(grant_question_clear) struct grant_question question = {0};
    if (!http_decode_body(request, &type_grant_question, JSON_INTERNAL, &question))
        return;
    AUTO(grant_clear) struct grant grant = {0};
    bool exists = state_grant(store_durable(store), question.secret_hash, &grant);
    http_reply_json(request, &type_grant_answer, &(struct grant_answer){exists ? &grant : NULL},
                    JSON_INTERNAL);
}

const struct route cluster_acl_routes[] = {
    {METHOD_POST, CLUSTER_GRANT_PATH, CLUSTER_KNOWN_NODE, explain_token},
    {0},
};
