/* /v1/client/metadata */
#include "api/nomad/client_request.h"
#include "api/nomad/requests.h"

struct meta_write {
    struct http_request *request;
    struct node_context *node;
};

static void reply_with_meta(struct http_request *request, const struct node_context *node)
{
    AUTO(buf_clear) struct buf out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json);
    json_write(json_key(&json, "Meta"), &type_strmap, &node->self->meta);
    json_write(json_key(&json, "Static"), &type_strmap, &node->meta.configured);
    json_write(json_key(&json, "Dynamic"), &type_value, node_meta_dynamic(node));
    json_end_object(&json);
    http_reply_json_buf(request, 200, &out);
}

static void read_meta(struct http_request *request, void *api)
{
    struct node_runtime *runtime = client_node(request, api);
    if (runtime)
        reply_with_meta(request, node_runtime_context(runtime));
}

static void on_stored(void *context, UNUSED uint64_t index, const struct error *err)
{
    AUTO(free_memory) struct meta_write *write = context;
    if (err)
        http_reply_error(write->request, err);
    else
        reply_with_meta(write->request, write->node);
}

static void on_hang_up(void *context)
{
    struct meta_write *write = context;
    store_forget(write->node->store, write);
    free(write);
}

static void apply_meta(struct http_request *request, void *api)
{
    struct node_runtime *runtime = client_node(request, api);
    AUTO(node_meta_request_clear) struct node_meta_request body = {0};
    if (!runtime || !http_decode_body(request, &type_node_meta_request, 0, &body))
        return;
    AUTO(free_memory) struct meta_write *write = NEW(struct meta_write);
    *write = (struct meta_write){request, node_runtime_context(runtime)};
    struct error err;
    if (!text_is_empty(body.node_id) && !text_equal(body.node_id, write->node->self->id))
        http_reply_text(request, 400, "NodeID \"%s\" differs from ?node_id=", body.node_id);
    else if (node_meta_apply(write->node, &body.meta, on_stored, write, &err) < 0)
        http_reply_error(request, &err);
    else
        http_hold(request, on_hang_up, TAKE(write));
}

const struct route client_meta_routes[] = {
    {METHOD_GET, "/v1/client/metadata", MAY_READ_NODE, read_meta},
    {METHOD_WRITE, "/v1/client/metadata", MAY_WRITE_NODE, apply_meta},
    {0},
};
