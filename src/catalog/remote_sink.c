#include "catalog/remote_sink.h"

#include "net/server_link.h"

struct forwarded_write {
    struct server_call *call;
    catalog_write_done *done;
    void *context;
};

static void on_write_reply(void *context, void *reply, const struct error *err)
{
    AUTO(free_memory) struct forwarded_write *write = context;
    const struct catalog_result *result = reply;
    struct error refusal;
    if (err)
        error_of_kind(&refusal, ERROR_UNAVAILABLE, "no server took the request: %s", err->message);
    else if (!text_is_empty(result->error))
        error_of_kind(&refusal, (enum error_kind)result->error_kind, "%s", result->error);
    bool refused = err || !text_is_empty(result->error);
    write->done(write->context, refused ? NULL : result, refused ? &refusal : NULL);
}

static void *forward(struct catalog_sink *sink, const struct catalog_write *body, catalog_write_done *done,
                     void *context)
{
    struct forwarded_write *write = NEW(struct forwarded_write);
    *write = (struct forwarded_write){.done = done, .context = context};
    struct server_request request = {
        .path = CLUSTER_CATALOG_WRITE_PATH,
        .body_type = &type_catalog_write,
        .body = body,
        .reply_type = &type_catalog_result,
        .done = on_write_reply,
        .context = write,
    };
    write->call = server_link_call(CONTAINER_OF(sink, struct remote_sink, sink)->servers, &request);
    return write;
}

static void cancel_forwarded(void *handle)
{
    struct forwarded_write *write = handle;
    server_call_cancel(write->call);
    free(write);
}

struct remote_sink remote_sink_over(struct server_link *servers)
{
    return (struct remote_sink){{forward, cancel_forwarded}, servers};
}
