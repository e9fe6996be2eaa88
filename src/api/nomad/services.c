/* Nomad's service routes, which every agent answers from its replica of the built-in catalog. */
#include "api/nomad/api.h"

#include "api/nomad/stubs.h"
#include "base/hash.h"
#include "catalog/answers.h"
#include "server/server.h"

#include <string.h>

/* Borrows from the records. */
struct service_row {
    const char *id, *name, *namespace, *node_id, *datacenter, *job_id, *allocation_id, *address;
    struct strlist tags;
    int64_t port;
    uint64_t create_index, modify_index;

    /* These are muster's own. */
    const char *provider, *node_name;
    enum health_status status;
    struct health_checks checks; /* With ?checks=true. */
    uint64_t rank;               /* For ?choose=. */
};

struct service_rows {
    VEC_OF(struct service_row);
};

#define AT(member) offsetof(struct service_row, member)
static const struct field row_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"ServiceName", NULL, &type_string, AT(name)},
    {"Namespace", NULL, &type_string, AT(namespace)},
    {"NodeID", NULL, &type_string, AT(node_id)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"JobID", NULL, &type_string, AT(job_id)},
    {"AllocID", NULL, &type_string, AT(allocation_id)},
    {"Tags", NULL, &type_strlist, AT(tags)},
    {"Address", NULL, &type_string, AT(address)},
    {"Port", NULL, &type_int, AT(port)},
    {"CreateIndex", NULL, &type_uint, AT(create_index)},
    {"ModifyIndex", NULL, &type_uint, AT(modify_index)},
    {"Provider", NULL, &type_string, AT(provider)},
    {"NodeName", NULL, &type_string, AT(node_name)},
    {"Status", NULL, &type_health_status, AT(status)},
    {"Checks", NULL, LIST_OF(&type_health_check), AT(checks), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
static const struct type type_row = STRUCT_TYPE(struct service_row, row_fields);

static void rows_clear(struct service_rows *rows)
{
    vec_each (row, rows)
        vec_clear(&row->checks);
    vec_clear(rows);
}

static struct service_row row_of(struct instance instance, bool with_checks)
{
    const struct catalog_entry *entry = instance.entry;
    struct service_row row = {
        .id = entry->service.id,
        .name = entry->service.name,
        .namespace = text_or(entry->namespace, "default"),
        .node_id = entry->node_id,
        .datacenter = instance.node->datacenter,
        .job_id = entry->job_id,
        .allocation_id = entry->allocation_id,
        .address = instance_address(instance),
        .tags = entry->service.tags,
        .port = entry->service.port,
        .create_index = entry->record.create_index,
        .modify_index = entry->service_index,
        .provider = entry->is_nomad_provider ? "nomad" : "consul",
        .node_name = instance.node->name,
        .status = instance_status(instance),
    };
    if (!with_checks)
        return row;
    vec_each (check, &entry->service.checks)
        vec_push(&row.checks, *check);
    vec_each (check, &instance.node->checks)
        if (check->status != HEALTH_PASSING)
            vec_push(&row.checks, *check);
    return row;
}

void write_service_instance(struct json_writer *json, const struct catalog_entry *entry,
                            const struct catalog_node *node)
{
    static const struct catalog_node unlisted;
    struct service_row row = row_of((struct instance){entry, node ? node : &unlisted}, false);
    json_write(json, &type_row, &row);
}

static int by_namespace_name_and_id(const void *a, const void *b)
{
    const struct service_row *x = a, *y = b;
    return key_compare(KEY(x->namespace, x->name, x->id), KEY(y->namespace, y->name, y->id));
}

/* What a route narrows its rows to. NULL is any. */
struct narrowing {
    const char *namespace, *name, *job_id;
    bool only_healthy;
};

static bool is_wanted(const struct service_row *row, const struct narrowing *only)
{
    return (!only->namespace || text_equal(only->namespace, "*") ||
            text_equal(only->namespace, row->namespace)) &&
           (!only->name || text_equal(only->name, row->name)) &&
           (!only->job_id || text_equal(only->job_id, row->job_id)) &&
           !(only->only_healthy && row->status == HEALTH_CRITICAL) &&
           !text_equal(row->id, CATALOG_SERVER_SERVICE);
}

static struct service_rows gather(struct question *question, int index, struct key key, struct narrowing only)
{
    question_depends_on(question, TOPIC_NODES, NULL);
    bool with_checks = http_query_flag(question->request, "checks");
    struct service_rows rows = {0};
    struct cursor entries = state_find(question->state, &catalog_entries_table, index, key);
    for (struct instance instance = {0}; instances_next(question->state, &entries, &instance);) {
        struct service_row row = row_of(instance, with_checks);
        if (is_wanted(&row, &only) && question_shows(question, instance.entry) &&
            filter_matches(question->filter, &row))
            vec_push(&rows, row);
        else
            vec_clear(&row.checks);
    }
    vec_sort(&rows, by_namespace_name_and_id);
    return rows;
}

static struct narrowing for_load_balancers(const struct question *question, const char *name)
{
    return (struct narrowing){.namespace = request_namespace(question->request),
                              .name = name,
                              .only_healthy = !http_query_flag(question->request, "all")};
}

/* Sums up the instances of the service that starts at `first`, and returns where the next one does. */
static const struct service_row *write_summary(const struct question *question,
                                               const struct service_row *first, const struct service_row *end)
{
    AUTO(strlist_clear) struct strlist tags = {0};
    int64_t counts[HEALTH_PASSING + 1] = {0};
    const struct service_row *row = first;
    for (; row < end && text_equal(row->namespace, first->namespace) && text_equal(row->name, first->name);
         row++) {
        strlist_add_all(&tags, &row->tags);
        counts[row->status]++;
    }
    strlist_sort_unique(&tags);

    struct json_writer *json = question->json;
    json_begin_object(json);
    json_string(json_key(json, "ServiceName"), first->name);
    json_write(json_key(json, "Tags"), &type_strlist, &tags);
    if (http_query_flag(question->request, "checks")) {
        json_int(json_key(json, "Passing"), counts[HEALTH_PASSING]);
        json_int(json_key(json, "Warning"), counts[HEALTH_WARNING]);
        json_int(json_key(json, "Critical"), counts[HEALTH_CRITICAL]);
    }
    json_end_object(json);
    return row;
}

static int read_services(struct question *question, UNUSED struct error *err)
{
    question_depends_on(question, TOPIC_ENTRIES, NULL);
    AUTO(rows_clear)
    struct service_rows rows = gather(question, BY_KEY, NO_KEY, for_load_balancers(question, NULL));
    struct json_writer *json = question->json;
    json_begin_array(json);
    for (size_t at = 0; at < rows.len;) {
        const char *namespace = rows.items[at].namespace;
        json_begin_object(json);
        json_string(json_key(json, "Namespace"), namespace);
        json_begin_array(json_key(json, "Services"));
        while (at < rows.len && text_equal(rows.items[at].namespace, namespace))
            at = (size_t)(write_summary(question, &rows.items[at], rows.items + rows.len) - rows.items);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    return 0;
}

static int by_rank(const void *a, const void *b)
{
    return COMPARE(((const struct service_row *)a)->rank, ((const struct service_row *)b)->rank);
}

/* Rendezvous hashing: a key keeps its choice while other instances come and go. */
static int choose(struct service_rows *rows, const char *choice, struct error *err)
{
    size_t count_len = strcspn(choice, "|");
    AUTO(free_text) char *count_text = mem_dup(choice, count_len);
    uint64_t count;
    if (!choice[count_len] || !choice[count_len + 1] || !text_to_uint(count_text, &count))
        return error_of_kind(err, ERROR_INVALID, "Parameter for choose must be in form '<number>|<key>'");
    vec_each (row, rows)
        row->rank = hash_add_text(hash_add_text(0, choice + count_len + 1), row->id);
    vec_sort(rows, by_rank);
    while (rows->len > count) {
        vec_clear(&rows->items[rows->len - 1].checks);
        vec_remove(rows, rows->len - 1);
    }
    return 0;
}

static int write_page(struct question *question, const struct service_rows *rows, struct error *err)
{
    uint64_t room = 0;
    if (http_query_as(question->request, "per_page", &type_uint, &room, err) < 0)
        return -1;
    room = room ? room : UINT64_MAX;
    const char *from = http_query(question->request, "next_token");
    json_begin_array(question->json);
    vec_each (row, rows) {
        AUTO(free_text) char *token = text_format("%s.%s", row->namespace, row->id);
        if (text_compare(token, from) < 0)
            continue;
        if (room-- == 0) {
            http_pairs_add(&question->headers, "X-Nomad-NextToken", token);
            break;
        }
        json_write(question->json, &type_row, row);
    }
    json_end_array(question->json);
    return 0;
}

static int read_service(struct question *question, struct error *err)
{
    const char *name = http_param(question->request, "name");
    AUTO(free_text) char *folded = text_lower(text_dup(name));
    question_depends_on(question, TOPIC_SERVICE, folded);
    AUTO(rows_clear)
    struct service_rows rows =
        gather(question, ENTRIES_BY_NAME, KEY(folded), for_load_balancers(question, name));
    const char *choice = http_query(question->request, "choose");
    if (!text_is_empty(choice) && choose(&rows, choice, err) < 0)
        return -1;
    return write_page(question, &rows, err);
}

static int write_all(struct question *question, int index, struct key key, struct narrowing only)
{
    question_depends_on(question, TOPIC_ENTRIES, NULL);
    AUTO(rows_clear) struct service_rows rows = gather(question, index, key, only);
    json_begin_array(question->json);
    vec_each (row, &rows)
        json_write(question->json, &type_row, row);
    json_end_array(question->json);
    return 0;
}

static int read_job_services(struct question *question, UNUSED struct error *err)
{
    struct narrowing only = {.namespace = request_namespace(question->request),
                             .job_id = http_param(question->request, "id")};
    return write_all(question, ENTRIES_BY_ALLOCATION, NO_KEY, only);
}

static int read_allocation_services(struct question *question, UNUSED struct error *err)
{
    return write_all(question, ENTRIES_BY_ALLOCATION, KEY(http_param(question->request, "id")),
                     (struct narrowing){0});
}

static void set_index(struct http_request *request, UNUSED const struct catalog *catalog, uint64_t index)
{
    set_index_headers(request, index);
}

static void serve(struct http_request *request, void *context)
{
    static const struct dialect dialect = {set_index, 400, "failed to read filter expression"};
    catalog_answer(((struct nomad_api *)context)->catalog, request, &dialect);
}

static void serve_for_job(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    if (api->server && !state_listing(store_durable(server_store(api->server)), request_namespace(request),
                                      http_param(request, "id")))
        http_reply_text(request, 404, "job not found");
    else
        serve(request, context);
}

static void serve_for_allocation(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    if (api->server && !state_allocation(store_durable(server_store(api->server)), http_param(request, "id")))
        http_reply_text(request, 404, "alloc not found");
    else
        serve(request, context);
}

static void refuse_deletion(struct http_request *request, UNUSED void *context)
{
    http_reply_text(request, 400,
                    "an entry goes with its allocation and is never left behind, so it cannot be deleted by "
                    "hand: stop the allocation, or put the service in maintenance mode");
}

#define READER(function) (&(const struct catalog_reader){function, &type_row})

const struct route service_routes[] = {
    {METHOD_GET, "/v1/services", MAY_READ_JOB, serve, READER(read_services)},
    {METHOD_GET, "/v1/service/:name", MAY_READ_JOB, serve, READER(read_service)},
    {METHOD_DELETE, "/v1/service/:name/:id", MAY_SUBMIT_JOB, refuse_deletion},
    {METHOD_GET, "/v1/job/*id/services", MAY_READ_JOB, serve_for_job, READER(read_job_services)},
    {METHOD_GET, "/v1/allocation/:id/services", MAY_READ_JOB, serve_for_allocation,
     READER(read_allocation_services)},
    {0},
};
