/* The leader's part in moving an ephemeral disk: it decides whose data a node may have, and passes it on. */
#include "api/cluster/disk_routes.h"

#include "model/disk_transfer.h"

#include <string.h>

#define TUNNEL_WAIT (5 * SECOND)

struct relayed {
    struct disk_relay *relay;
    struct http_request *request;
    char *node_id, *question;
    struct waiter waiter;
    nanos deadline;
    struct http_client *client;
};

static bool has_run(const struct allocation *allocation)
{
    vec_each (task, &allocation->task_states)
        if (task->value.started_at)
            return true;
    return false;
}

/* One that was replaced before it could take the data over does not have it. */
static const struct allocation *find_source(const struct state *state, const struct allocation *heir)
{
    const struct allocation *source = state_allocation(state, text_or_empty(heir->previous_allocation));
    while (source && !has_run(source)) {
        const struct allocation *earlier =
            state_allocation(state, text_or_empty(source->previous_allocation));
        if (!earlier || (!allocation_is_held_back(source) && text_equal(earlier->node_id, source->node_id)))
            break;
        source = earlier;
    }
    return source;
}

static const char *why_absent(const struct state *state, const struct allocation *source)
{
    if (!source)
        return "the previous allocation has been collected";
    const struct node *node = state_node(state, source->node_id);
    if (!node || node->status != NODE_READY)
        return "the previous allocation's node is out of reach";
    return allocation_has_ended(source) ? NULL : "the previous allocation is still running";
}

static void relayed_free(void *context)
{
    struct relayed *relayed = context;
    waiter_cancel(&relayed->waiter);
    http_client_free(relayed->client);
    free(relayed->node_id);
    free(relayed->question);
    free(relayed);
}

/* Not as an error, which would have the node try another server. */
static void put_off(struct relayed *relayed, const char *why)
{
    http_reply_json(relayed->request, &type_disk_page, &(struct disk_page){.delay = (char *)why},
                    JSON_INTERNAL);
    relayed_free(relayed);
}

static void on_page(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct relayed *relayed = context;
    struct error err;
    if (failure || http_response_check(response, &err) < 0) {
        put_off(relayed, failure ? failure->error.message : err.message);
        return;
    }
    http_reply_json_buf(relayed->request, 200, &response->body);
    relayed_free(relayed);
}

static void ask_node(struct waiter *waiter, bool timed_out)
{
    struct relayed *relayed = CONTAINER_OF(waiter, struct relayed, waiter);
    struct tunnels *tunnels = relayed->relay->tunnels;
    relayed->client = tunnels_take(tunnels, relayed->node_id);
    if (relayed->client) {
        struct http_call_options call = {.method = "POST",
                                         .target = CLUSTER_DISK_PAGE_PATH,
                                         .body = relayed->question,
                                         .body_len = strlen(relayed->question),
                                         .max_body_bytes = HTTP_MAX_BODY_BYTES};
        http_call_start(relayed->client, &call, on_page, relayed);
    } else if (timed_out) {
        put_off(relayed, "its node is not in touch with the servers");
    } else {
        waiter_watch(waiter, &tunnels->offers, relayed->node_id);
        waiter_park(waiter, relayed->deadline, ask_node);
    }
}

static void relay_page(struct http_request *request, void *context)
{
    struct disk_relay *relay = context;
    AUTO(disk_request_clear) struct disk_request body = {0};
    if (!http_decode_body(request, &type_disk_request, JSON_INTERNAL, &body))
        return;
    const struct state *state = store_durable(server_store(relay->server));
    const struct allocation *heir = state_allocation(state, text_or_empty(body.allocation_id));
    if (!heir || !text_equal(heir->node_id, cluster_caller(request)) || allocation_is_terminal(heir) ||
        !allocation_group(heir)->ephemeral_disk->migrate) {
        http_reply_text(request, 403, "this node has no such allocation with a disk to migrate");
        return;
    }
    const struct allocation *source = find_source(state, heir);
    const char *absence = why_absent(state, source);
    if (absence) {
        http_reply_json(request, &type_disk_page, &(struct disk_page){.absence = (char *)absence},
                        JSON_INTERNAL);
        return;
    }
    text_set(&body.allocation_id, source->id);
    struct relayed *relayed = NEW(struct relayed);
    *relayed = (struct relayed){relay, request, text_dup(source->node_id),
                                json_encode_text(&type_disk_request, &body, JSON_INTERNAL),
                                .deadline = clock_monotonic() + TUNNEL_WAIT};
    http_hold(request, relayed_free, relayed);
    ask_node(&relayed->waiter, false);
}

const struct route disk_relay_routes[] = {
    {METHOD_POST, CLUSTER_DISK_PATH, CLUSTER_KNOWN_NODE, relay_page},
    {0},
};
