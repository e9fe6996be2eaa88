#include "unit/net/rig.h"

#include "net/websocket.h"

#include <string.h>

struct site {
    struct http_server *server;
    uint16_t port;
    struct http_request *held;
    int cancels;
    size_t streamed;
    struct websocket *socket;
    struct raw upgraded;
};

static void show(struct http_request *request, UNUSED void *context)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, request->route->pattern);
    vec_each (param, &request->params)
        buf_printf(&text, " %s=%s", param->name, param->value);
    vec_each (param, &request->query)
        buf_printf(&text, " ?%s=%s", param->name, param->value);
    http_reply_text(request, 200, "<%s%s>", text.data, buf_text(&request->body));
}

static void on_cancel(void *context)
{
    struct site *site = context;
    site->held = NULL;
    site->cancels++;
}

static void hold(struct http_request *request, void *context)
{
    ((struct site *)context)->held = request;
    http_hold(request, on_cancel, context);
}

static void refill(void *context)
{
    static const char block[8192];
    struct site *site = context;
    do
        site->streamed += sizeof block;
    while (http_stream_write(site->held, block, sizeof block));
}

static void start_stream(struct http_request *request, void *context)
{
    ((struct site *)context)->held = request;
    http_stream_start(request, 200, NULL, http_query_flag(request, "endless") ? refill : NULL, on_cancel,
                      context);
}

static void echo_json(struct http_request *request, UNUSED void *context)
{
    AUTO(strmap_clear) struct strmap map = {0};
    uint64_t index = 0;
    struct error err;
    if (http_query_as(request, "index", &type_uint, &index, &err) < 0) {
        http_reply_error(request, &err);
    } else if (http_decode_body(request, &type_strmap, 0, &map)) {
        http_set_header(request, "X-Name", strmap_get(&map, "name"));
        http_reply_json(request, &type_strmap, &map, 0);
    }
}

static void echo_message(const char *data, size_t len, void *context)
{
    struct site *site = context;
    if (len == 3 && memcmp(data, "bye", 3) == 0)
        websocket_close(TAKE(site->socket), 4000, "as asked");
    else
        websocket_send_binary(site->socket, data, len);
}

static void socket_closed(UNUSED int code, UNUSED const char *reason, void *context)
{
    websocket_close(TAKE(((struct site *)context)->socket), WEBSOCKET_NORMAL, NULL);
}

static void accept_socket(struct http_request *request, void *context)
{
    static const struct websocket_handler handler = {.message = echo_message, .closed = socket_closed};
    ((struct site *)context)->socket = websocket_accept(request, &handler, context);
}

static void upgrade(struct http_request *request, void *context)
{
    struct stream *stream = http_upgrade(request, "tcp");
    if (stream)
        raw_adopt(&((struct site *)context)->upgraded, stream);
}

static const struct route routes[] = {
    {METHOD_GET | METHOD_DELETE, "/job/*id", 0, show},
    {METHOD_GET, "/job/:id/exact", 0, show},
    {METHOD_ANY, "/kv/*key", 0, show},
    {METHOD_GET, "/hold", 0, hold},
    {METHOD_GET, "/stream", 0, start_stream},
    {METHOD_WRITE, "/json", 0, echo_json},
    {METHOD_GET, "/socket", 0, accept_socket},
    {METHOD_GET, "/upgrade", 0, upgrade},
    {0},
};

static const struct route guarded_routes[] = {
    {METHOD_WRITE, "/job/*id", 0, show},
    {METHOD_GET, "/job/*id/allocations", 0, show},
    {METHOD_WRITE, "/job/parse", 0, show},
    {METHOD_GET, "/secret", 1, show},
    {0},
};

static bool check_permission(struct http_request *request, void *context)
{
    if (request->route->permission)
        hold(request, context);
    return !request->route->permission;
}

static void site_open(struct site *site, struct http_server_options options)
{
    options.address = LOOPBACK;
    *site = (struct site){.server = http_server_open(&options, NULL)};
    site->port = http_server_port(site->server);
    http_server_mount(site->server, &(struct mount){routes, site});
    http_server_mount(site->server, &(struct mount){guarded_routes, NULL, check_permission, site});
}

static void site_close(struct site *site)
{
    http_server_close(site->server);
    raw_clear(&site->upgraded);
    loop_finish();
}

#define SITE(...)                      \
    AUTO(site_close) struct site site; \
    site_open(&site, (struct http_server_options){__VA_ARGS__})

static void ask(struct raw *client, const struct site *site, const char *request)
{
    raw_connect(client, site->port, NULL);
    raw_send(client, request);
}

static void expect_reply(const struct site *site, const char *request, const char *status, const char *text)
{
    AUTO(raw_clear) struct raw client;
    ask(&client, site, request);
    stream_end_output(client.stream);
    turn_until(client.closed);
    assert_contains(buf_text(&client.got), text);
    assert_memory_equal(buf_text(&client.got) + strlen("HTTP/1.1 "), status, 3);
}

TEST(the_most_specific_route_wins)
{
    static const char *const cases[][3] = {
        {"GET /job/web", "200", "</job/*id id=web>"},
        {"PUT /job/web/periodic-1", "200", "</job/*id id=web/periodic-1>"},
        {"GET /job/a/b/allocations", "200", "</job/*id/allocations id=a/b>"},
        {"GET /job/a%2Fallocations", "200", "</job/*id id=a/allocations>"},
        {"GET /job/allocations", "200", "</job/*id id=allocations>"},
        {"GET /job/a%2Fb/exact", "200", "</job/:id/exact id=a/b>"},
        {"GET /job/a/b/exact", "200", "</job/*id id=a/b/exact>"},
        {"POST /job/parse", "200", "</job/parse>"},
        {"GET /kv/", "200", "</kv/*key key=>"},
        {"GET /kv/a+//b/?keys&t=x+y&&t=%26=", "200", "key=a+//b/ ?keys= ?t=x y ?t=&=>"},
        {"GET http://localhost/kv/a", "200", "key=a>"},
        {"DELETE /job/a/allocations", "405", "Allow: GET, HEAD\r\n"},
        {"PATCH /job/a", "405", "Allow: GET, HEAD, PUT, POST, DELETE\r\n"},
        {"GET /kv", "404", "unknown route"},
        {"GET /kv/%zz", "400", "broken % escape"},
        {"GET /kv/a?b=%00", "400", "broken % escape"},
        {"GET /upgrade", "426", "Upgrade: tcp"},
        {"GET /socket", "400", "WebSocket handshake"},
        {"FROB /", "400", "malformed HTTP"},
    };
    SITE();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text) char *request = text_format("%s HTTP/1.1\r\n\r\n", cases[i][0]);
        expect_reply(&site, request, cases[i][1], cases[i][2]);
    }
}

TEST(a_hook_can_make_a_request_wait)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /secret HTTP/1.1\r\n\r\n");
    turn_until(site.held);
    http_proceed(site.held);
    raw_expect(&client, "</secret>");
    assert_int_equal(site.cancels, 0);
}

TEST(json_is_decoded_and_text_cannot_forge_a_header)
{
    SITE();
    const char *put = "PUT /json?pretty HTTP/1.1\r\nContent-Length: 20\r\n\r\n{\"name\":\"a\\r\\nB: c\"}";
    expect_reply(&site, put, "200", "X-Name: a  B: c\r\n");
    expect_reply(&site, put, "200", "{\n    \"name\": ");
    expect_reply(&site, "PUT /json HTTP/1.1\r\nContent-Length: 1\r\n\r\n[", "400", "request body: ");
    expect_reply(&site, "PUT /json?index=x HTTP/1.1\r\n\r\n", "400", "query parameter \"index\" must be");
}

TEST(one_connection_takes_continue_chunks_head_and_old_http)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "PUT /kv/a HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    raw_expect(&client, "100 Continue\r\n\r\n");
    raw_send(&client,
             "2\r\n b\r\n3\r\nody\r\n0\r\nA: b\r\n\r\nHEAD /kv/b HTTP/1.1\r\n\r\nGET /kv/c HTTP/1.0\r\n\r\n");
    raw_expect(&client, "key=a body>");
    raw_expect(&client, "Content-Length: 16\r\n\r\nHTTP/1.1 200 OK");
    raw_expect(&client, "key=c>");
    turn_until(client.closed);
}

static void close_plainly(struct raw *client)
{
    stream_free(TAKE(client->stream));
}

static void close_politely(struct raw *client)
{
    stream_end_output(client->stream);
}

static void reset(struct raw *client)
{
    setsockopt(stream_fd(client->stream), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    close_plainly(client);
}

static void pipeline_much_and_close(struct raw *client)
{
    for (int i = 0; i < 8000; i++)
        raw_send(client, "GET /hold HTTP/1.1\r\n\r\n");
    close_politely(client);
}

static void hang_up_in_every_way(struct site *site, struct tls *tls)
{
    void (*const ways[])(struct raw *) = {close_plainly, close_politely, reset, pipeline_much_and_close};
    for (int i = 0; i < (int)ARRAY_LEN(ways); i++) {
        AUTO(raw_clear) struct raw client;
        raw_connect(&client, site->port, tls);
        raw_send(&client, "GET /hold HTTP/1.1\r\n\r\n");
        turn_until(site->held);
        ways[i](&client);
        turn_until(site->cancels > i);
        rig_settle();
        assert_int_equal(site->cancels, i + 1);
        assert_null(site->held);
    }
}

TEST(every_kind_of_hang_up_cancels_a_long_poll_once)
{
    SITE();
    hang_up_in_every_way(&site, NULL);
}

TEST(every_kind_of_hang_up_over_tls_cancels_a_long_poll_once)
{
    AUTO(identity_clear) struct identity identity;
    identity_make(&identity, "server.test");
    AUTO(unref_tls) struct tls *ours = rig_tls(true, &identity, &identity);
    AUTO(unref_tls) struct tls *theirs = rig_tls(false, &identity, &identity);
    SITE(.tls = ours);
    hang_up_in_every_way(&site, theirs);
}

TEST(a_pipelined_request_waits_for_the_long_poll_before_it)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /hold HTTP/1.1\r\n\r\n");
    turn_until(site.held);
    raw_send(&client, "GET /kv/second HTTP/1.1\r\n\r\nGET /hold HTTP/1.1\r\n\r\n");
    rig_settle();
    assert_int_equal(client.got.len, 0);
    http_reply_text(TAKE(site.held), 200, "first");
    raw_expect(&client, "first");
    raw_expect(&client, "second");
    turn_until(site.held);
    http_server_close(TAKE(site.server));
    assert_int_equal(site.cancels, 1);
}

TEST(each_limit_is_named)
{
    SITE();
    AUTO(free_text) char *fits = text_format("GET /kv/ HTTP/1.1\r\nA: %065510d\r\n\r\n", 0);
    AUTO(free_text) char *too_long = text_format("GET /kv/ HTTP/1.1\r\nA: %065511d\r\n\r\n", 0);
    assert_int_equal(strlen(fits), HTTP_MAX_HEADER_BYTES);
    expect_reply(&site, fits, "200", "key=");
    expect_reply(&site, too_long, "431", "limit of 64 KiB");

    AUTO(free_text)
    char *full = text_format("PUT /kv/ HTTP/1.1\r\nContent-Length: 4194304\r\n\r\n%04194304d", 7);
    AUTO(free_text)
    char *over = text_format("PUT /kv/ HTTP/1.1\r\nContent-Length: 4194305\r\n\r\n%04194305d", 7);
    AUTO(free_text)
    char *chunks = text_format(
        "PUT /kv/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n400000\r\n%04194304d\r\n1\r\nx", 0);
    expect_reply(&site, full, "200", "007>");
    expect_reply(&site, over, "413", "limit of 4 MiB");
    expect_reply(&site, chunks, "413", "limit of 4 MiB");
    expect_reply(&site, "PUT /kv/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5000000\r\n\r\n", "413",
                 "4 MiB");
    expect_reply(&site, "PUT /kv/ HTTP/1.1\r\nContent-Length : 1\r\n\r\nx", "400", "malformed HTTP");
}

TEST(slow_headers_time_out)
{
    SITE(.header_timeout = 200 * MILLISECOND);
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /kv/ HTTP/1.1\r\nA: ");
    turn_until((raw_send(&client, "a"), rig_settle(), client.got.len || client.closed));
    raw_expect(&client, "the headers took longer than the limit of 200ms");
}

TEST(connections_are_limited_for_each_client)
{
    SITE(.max_connections_per_client = 1);
    AUTO(raw_clear) struct raw first;
    ask(&first, &site, "GET /hold HTTP/1.1\r\n\r\n");
    turn_until(site.held);
    expect_reply(&site, "GET /kv/ HTTP/1.1\r\n\r\n", "429", "limit of 1 connections");
    close_plainly(&first);
    turn_until(site.cancels);
    expect_reply(&site, "GET /kv/ HTTP/1.1\r\n\r\n", "200", "key=");
}

TEST(other_sites_are_refused)
{
    static const char *const cases[][3] = {
        {"PUT", "Host: localhost:4646\r\nOrigin: http://localhost:4646", "200"},
        {"PUT", "Host: [::1]:4646", "200"},
        {"PUT", "Host: 127.0.0.1\r\nOrigin: https://muster.test", "200"},
        {"GET", "Host: Muster.Test:80\r\nOrigin: http://other.test", "200"},
        {"PUT", "Host: localhost:4646\r\nOrigin: http://localhost:3000", "403"},
        {"POST", "Host: localhost\r\nOrigin: null", "403"},
        {"GET", "Host: localhost\r\nOrigin: http://other.test\r\nUpgrade: websocket", "403"},
        {"GET", "Host: localhost.other.test", "403"},
    };
    SITE(.guard_origin = true, .guard_host = true,
         .allowed_hosts = &(struct strlist){(char *[]){"muster.test"}, 1});
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text)
        char *request = text_format("%s /kv/ HTTP/1.1\r\n%s\r\n\r\n", cases[i][0], cases[i][1]);
        expect_reply(&site, request, cases[i][2], "");
    }
}

TEST(a_stream_is_chunked_and_an_abort_shows)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /stream HTTP/1.1\r\n\r\nGET /stream HTTP/1.1\r\n\r\n");
    turn_until(site.held);
    http_stream_write(site.held, "", 0);
    http_stream_write(site.held, "one", 3);
    http_stream_end(TAKE(site.held));
    raw_expect(&client, "chunked\r\n\r\n3\r\none\r\n0\r\n\r\n");
    raw_expect(&client, "chunked\r\n\r\n");
    http_stream_abort(site.held);
    turn_until(client.closed);
    assert_int_equal(client.got.len, 0);
    assert_int_equal(site.cancels, 0);

    expect_reply(&site, "HEAD /stream?endless HTTP/1.1\r\n\r\n", "200", "chunked");
    assert_int_equal(site.cancels, 1);
    assert_int_equal(site.streamed, 0);
}

TEST(a_stalled_reader_costs_little_and_is_dropped)
{
    SITE(.idle_timeout = 300 * MILLISECOND);
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /stream?endless HTTP/1.1\r\n\r\n");
    stream_pause(client.stream);
    turn_until(site.held);
    turn_until(!site.held || stream_unsent(http_request_stream(site.held)) > 80000);
    assert_int_equal(site.cancels, 1);
    assert_true(site.streamed > 80000);
}

TEST(an_upgrade_keeps_the_bytes_that_came_with_it)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site, "GET /upgrade HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nearly");
    raw_expect(&client, "101 Switching Protocols");
    turn_until(site.upgraded.got.len);
    assert_string_equal(site.upgraded.got.data, "early");
    raw_send(&site.upgraded, "late");
    raw_expect(&client, "\r\n\r\nlate");
}

TEST(the_websocket_handshake_is_that_of_the_standard)
{
    SITE();
    AUTO(raw_clear) struct raw client;
    ask(&client, &site,
        "GET /socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n");
    raw_expect(&client, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n");
    raw_send(&client, "\x89\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"); /* A masked ping. */
    raw_expect(&client, "\x8a\x05Hello");
    raw_send(&client, "\x81\x05Hello"); /* A client must mask. */
    raw_expect(&client, "\x88\x02\x03\xea");
    turn_until(client.closed);
}

static void note_message(const char *data, size_t len, void *context)
{
    buf_printf(context, "%.2s:%zu ", data, len);
}

static void note_end(int code, const char *reason, void *context)
{
    buf_printf(context, "%d %s.", code, reason);
}

TEST(websocket_messages_go_both_ways)
{
    static const struct websocket_handler handler = {.message = note_message, .closed = note_end};
    SITE();
    AUTO(free_text)
    char *address = text_format("127.0.0.1:%d", site.port), *large = text_format("%0200000d", 0);
    AUTO(free_http_client)
    struct http_client *client = http_client_new(&(struct http_client_options){address}, NULL);
    AUTO(buf_clear) struct buf story = {0};
    struct websocket *socket = websocket_connect(client, "/socket", NULL, &handler, &story);
    assert_true(websocket_send_text(socket, "hi", 2));
    assert_false(websocket_send_binary(socket, large, 200000));
    websocket_send_text(socket, "bye", 3);
    turn_until(text_ends_with(story.data, "."));
    assert_string_equal(story.data, "hi:2 00:200000 4000 as asked.");
    websocket_close(socket, WEBSOCKET_NORMAL, NULL);

    buf_truncate(&story, 0);
    socket = websocket_connect(client, "/none", NULL, &handler, &story);
    turn_until(story.len);
    assert_contains(story.data, "1006 status 404: unknown route");
    websocket_close(socket, WEBSOCKET_NORMAL, NULL);
}
