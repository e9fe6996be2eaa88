#include "api/nomad/reading.h"

#include "server/server.h"

static void depend(struct reading *reading, const struct table *table, int index, struct key key,
                   uint64_t as_of)
{
    reading->index = MAX(reading->index, as_of);
    if (reading->waiter)
        store_watch(server_store(reading->api->server), reading->waiter, table, index, key);
}

const void *reading_get(struct reading *reading, const struct table *table, struct key key)
{
    const struct record *record = state_get(reading->state, table, key);
    depend(reading, table, BY_KEY, key,
           record ? record->modify_index : state_table_index(reading->state, table));
    return record;
}

struct cursor reading_find(struct reading *reading, const struct table *table, int index, struct key key)
{
    depend(reading, table, index, key, state_table_index(reading->state, table));
    return state_find(reading->state, table, index, key);
}

const void *reading_get_by_id(struct reading *reading, const struct table *table, const char *noun,
                              struct error *err)
{
    const void *record = reading_get(reading, table, KEY(http_param(reading->request, "id")));
    if (!record)
        error_of_kind(err, ERROR_NOT_FOUND, "%s not found", noun);
    return record;
}

const struct listing *reading_get_job(struct reading *reading, struct error *err)
{
    const struct listing *listing =
        reading_get(reading, &listings_table, KEY(reading->namespace, http_param(reading->request, "id")));
    if (!listing)
        error_of_kind(err, ERROR_NOT_FOUND, "job not found");
    return listing;
}

struct blocked_read {
    struct waiter waiter;
    struct http_request *request;
    const struct nomad_api *api;
    uint64_t seen;
    nanos deadline;
};

/* Replies and returns true, unless there is a waiter and nothing newer than `seen`. */
static bool try_to_answer(struct http_request *request, const struct nomad_api *api, struct waiter *waiter,
                          uint64_t seen)
{
    AUTO(buf_clear) struct buf body = {0};
    struct reading reading = {
        .request = request,
        .api = api,
        .state = store_durable(server_store(api->server)),
        .namespace = request_namespace(request),
        .json = &(struct json_writer){.out = &body},
        .index = 1,
        .waiter = waiter,
    };
    const struct reader *reader = request->route->data;
    struct error err;
    bool failed = reader->read(&reading, &err) < 0;
    AUTO(free_text) char *next_token = reading.next_token;
    if (waiter && reading.index <= seen && (!failed || err.kind == ERROR_NOT_FOUND))
        return false;

    set_index_headers(request, reading.index);
    if (next_token)
        http_set_header(request, "X-Nomad-NextToken", next_token);
    if (failed)
        http_reply_error(request, &err);
    else
        http_reply_json_buf(request, 200, &body);
    return true;
}

static void end_blocked_read(void *context)
{
    struct blocked_read *read = context;
    waiter_cancel(&read->waiter);
    free(read);
}

static void read_again(struct waiter *waiter, bool timed_out)
{
    struct blocked_read *read = CONTAINER_OF(waiter, struct blocked_read, waiter);
    if (!http_judge_again(read->request) ||
        try_to_answer(read->request, read->api, timed_out ? NULL : waiter, read->seen))
        end_blocked_read(read);
    else
        waiter_park(waiter, read->deadline, read_again);
}

void serve_read(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    uint64_t seen = 0;
    nanos wait = 0;
    struct error err;
    if (http_query_blocking(request, &seen, &wait, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    if (seen == 0) {
        try_to_answer(request, api, NULL, 0);
        return;
    }
    struct blocked_read *read = NEW(struct blocked_read);
    *read = (struct blocked_read){
        .request = request,
        .api = api,
        .seen = seen,
        .deadline = clock_monotonic() + wait,
    };
    http_hold(request, end_blocked_read, read);
    read_again(&read->waiter, false);
}
