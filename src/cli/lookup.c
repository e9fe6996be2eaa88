#include "cli/lookup.h"

#include "cli/output.h"

#include <stdio.h>

struct findable {
    const char *noun;
    const char *list, *item; /* The words of their paths. */
};

const struct findable any_job = {"job", "jobs", "job"};
const struct findable any_allocation = {"allocation", "allocations", "allocation"};
const struct findable any_node = {"node", "nodes", "node"};
const struct findable any_deployment = {"deployment", "deployments", "deployment"};
const struct findable any_evaluation = {"evaluation", "evaluations", "evaluation"};

static int refuse_several(struct client *client, const struct findable *kind, const char *prefix,
                          const struct value *matches)
{
    AUTO(buf_clear) struct buf list = {0};
    vec_each (match, items_at(matches, "")) {
        buf_printf(&list, "\n  %s", text_at(match, "ID"));
        if (text_equal(client->namespace, "*"))
            buf_printf(&list, " (namespace %s)", text_at(match, "Namespace"));
    }
    return error_set(&client->err, "Prefix \"%s\" matched multiple %ss:%s", prefix, kind->noun, list.data);
}

int find_one(struct client *client, const struct findable *kind, const char *prefix, struct value *found)
{
    AUTO(value_clear) struct value matches = {0};
    if (text_is_empty(prefix))
        return error_set(&client->err, "the %s's ID is empty", kind->noun);
    if (client_get(client, &matches, "/v1/%s?prefix=%s", kind->list, prefix) < 0)
        return -1;
    const struct value_items *all = items_at(&matches, "");
    const struct value *match = all->len == 1 ? all->items : NULL;
    size_t exact = 0;
    vec_each (item, all)
        if (text_equal(text_at(item, "ID"), prefix))
            match = exact++ ? NULL : item;
    if (all->len == 0)
        return error_of_kind(&client->err, ERROR_NOT_FOUND, "No %s(s) with prefix or ID \"%s\" found",
                             kind->noun, prefix);
    if (!match)
        return refuse_several(client, kind, prefix, &matches);
    if (*text_at(match, "Namespace"))
        text_set(&client->namespace, text_at(match, "Namespace"));
    return client_get(client, found, "/v1/%s/%s", kind->item, text_at(match, "ID"));
}

const struct flag page_flags[] = {
    {"filter", "EXPRESSION", "List only what matches, such as: Status == \"running\""},
    {"per-page", "NUMBER", "List at most this many.", &type_uint},
    {"page-token", "TOKEN", "Go on from where the last page ended."},
    {0},
};

int get_list(struct client *client, const char *target, struct value *list)
{
    static const char *const parameters[][2] = {
        {"filter", "filter"}, {"per-page", "per_page"}, {"page-token", "next_token"}};
    AUTO(buf_clear) struct buf whole = {0};
    buf_add_text(&whole, target);
    for (size_t i = 0; i < ARRAY_LEN(parameters); i++)
        if (flag_text(client->invocation, parameters[i][0]))
            http_add_query(&whole, parameters[i][1], flag_text(client->invocation, parameters[i][0]));
    return client_call_json(client, "GET", whole.data, NULL, list);
}

void mention_next_page(const struct client *client)
{
    if (client->next_token) {
        fputc('\n', stderr);
        remark("There is more. For the next page, add: -page-token=%s", client->next_token);
    }
}
