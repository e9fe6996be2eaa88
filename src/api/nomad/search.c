/* /v1/search: the IDs that start with a prefix. */
#include "api/nomad/access.h"
#include "api/nomad/reading.h"
#include "state/namespace_tables.h"

enum {
    MATCHES_MAX = 20
};

static const struct {
    const char *name;
    const struct table *table;
    bool keyed_by_namespace;
    size_t namespace_offset; /* Where it is not in the key; 0 for none. */
} contexts[] = {
    {"allocs", &allocations_table, false, offsetof(struct allocation, namespace)},
    {"deployment", &deployments_table, false, offsetof(struct deployment, namespace)},
    {"evals", &evaluations_table, false, offsetof(struct evaluation, namespace)},
    {"jobs", &listings_table, true},
    {"namespaces", &namespaces_table},
    {"nodes", &nodes_table},
    {"vars", &variables_table, true},
};

struct search_request {
    char *prefix, *context;
};

static const struct field search_fields[] = {
    {"Prefix", NULL, &type_string, offsetof(struct search_request, prefix)},
    {"Context", NULL, &type_string, offsetof(struct search_request, context)},
    {0},
};
static const struct type type_search_request = STRUCT_TYPE(struct search_request, search_fields);
DEFINE_CLEAR(search_request_clear, struct search_request, type_search_request)

/* Returns whether there were more than it wrote. */
static bool write_matches(struct reading *reading, size_t context, const char *prefix)
{
    const struct table *table = contexts[context].table;
    size_t offset = contexts[context].namespace_offset;
    bool everywhere = text_equal(reading->namespace, "*");
    struct key start = contexts[context].keyed_by_namespace ? KEY(reading->namespace, prefix) : KEY(prefix);
    if (everywhere && start.count == 2)
        start = NO_KEY;
    reading_find(reading, table, BY_KEY, NO_KEY);

    size_t count = 0;
    struct cursor cursor = state_find_prefix(reading->state, table, BY_KEY, start);
    json_begin_array(json_key(reading->json, contexts[context].name));
    for (const char *record; count <= MATCHES_MAX && (record = cursor_next(&cursor));) {
        struct key key = table->keys[BY_KEY](record);
        const char *id = key.parts[key.count - 1];
        bool in_scope =
            everywhere || offset == 0 || text_equal(pointer_target(record + offset), reading->namespace);
        if (in_scope && text_starts_with(id, prefix) && request_may_see(reading->request, table, record) &&
            count++ < MATCHES_MAX)
            json_string(reading->json, id);
    }
    json_end_array(reading->json);
    return count > MATCHES_MAX;
}

static int search(struct reading *reading, struct error *err)
{
    AUTO(search_request_clear) struct search_request request = {0};
    if (json_decode(&type_search_request, reading->request->body.data, reading->request->body.len, 0,
                    &request, err) < 0)
        return error_wrap(err, "the request's body");

    AUTO(value_clear) struct value truncations = {0};
    json_begin_object(reading->json);
    json_begin_object(json_key(reading->json, "Matches"));
    for (size_t i = 0; i < ARRAY_LEN(contexts); i++)
        if (text_equal(request.context, "all") || text_equal(request.context, contexts[i].name))
            value_set(
                &truncations, contexts[i].name,
                (struct value){.kind = VALUE_BOOL, .boolean = write_matches(reading, i, request.prefix)});
    json_end_object(reading->json);
    json_write(json_key(reading->json, "Truncations"), &type_value, &truncations);
    json_uint(json_key(reading->json, "Index"), reading->index);
    json_end_object(reading->json);
    if (truncations.kind == VALUE_NULL)
        return error_of_kind(err, ERROR_INVALID,
                             "context must be \"all\", or one such as \"jobs\"; got \"%s\"",
                             text_or_empty(request.context));
    return 0;
}

const struct route search_routes[] = {
    {METHOD_WRITE, "/v1/search", MAY_SEARCH, READ(search)},
    {0},
};
