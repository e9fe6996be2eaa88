/* A whole connection to the server: guards, routes, held requests, streams and WebSocket. It must end. */
#include "fuzz/fuzz.h"

#include "net/loop.h"
#include "net/router.h"
#include "net/websocket.h"

static int open_requests;
static struct websocket *accepted;

static void echo(struct http_request *request, UNUSED void *context)
{
    http_set_header(request, "X-Id", http_param(request, "id"));
    http_reply(request, 200, NULL, request->body.data, request->body.len);
}

static void cancelled(UNUSED void *context)
{
    open_requests--;
}

static void hold(struct http_request *request, UNUSED void *context)
{
    open_requests++;
    if (http_query_flag(request, "stream"))
        http_stream_start(request, 200, NULL, NULL, cancelled, NULL);
    else
        http_hold(request, cancelled, NULL);
}

static void on_message(const char *data, size_t len, UNUSED void *context)
{
    websocket_send_binary(accepted, data, len);
}

static void on_socket_closed(int code, const char *reason, UNUSED void *context)
{
    websocket_close(TAKE(accepted), code, reason);
}

static void accept_socket(struct http_request *request, UNUSED void *context)
{
    static const struct websocket_handler handler = {.message = on_message, .closed = on_socket_closed};
    accepted = websocket_accept(request, &handler, NULL);
}

static const struct route routes[] = {
    {METHOD_ANY, "/a/*id", 0, echo},
    {METHOD_GET, "/a/*id/b/:c", 0, echo},
    {METHOD_GET, "/hold", 0, hold},
    {METHOD_GET, "/ws", 0, accept_socket},
    {0},
};

static void on_client_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure,
                             UNUSED void *context)
{
    loop_stop();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct stream_handler handler = {.closed = on_client_closed};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        abort();
    struct http_server *server = http_server_new(
        &(struct http_server_options){.max_body_bytes = 1000, .guard_origin = true, .guard_host = true});
    http_server_mount(server, &(struct mount){routes});
    http_server_adopt(server, stream_adopt(ends[0], NULL, NULL, NULL));
    struct stream *client = stream_adopt(ends[1], NULL, &handler, NULL);
    stream_write(client, data, size);
    stream_end_output(client);

    loop_run();
    if (open_requests != 0 || accepted)
        abort();
    stream_free(client);
    http_server_close(server);
    loop_finish();
    return 0;
}
