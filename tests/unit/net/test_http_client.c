#include "unit/net/rig.h"

#include "net/url.h"

#include <stdio.h>
#include <string.h>

#define OK_REPLY "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

struct bench {
    struct raw_server server;
    struct http_client *client;
};

static void bench_open(struct bench *bench, size_t max_connections)
{
    raw_server_open(&bench->server);
    AUTO(free_text) char *address = text_format("http://localhost:%d/", bench->server.port);
    bench->client =
        http_client_new(&(struct http_client_options){address, .max_connections = max_connections}, NULL);
}

static void bench_close(struct bench *bench)
{
    http_client_free(bench->client);
    raw_server_close(&bench->server);
}

#define BENCH(max_connections)            \
    AUTO(bench_close) struct bench bench; \
    bench_open(&bench, max_connections)

struct outcome {
    struct http_call *call;
    char text[1100]; /* "<status> <body>", or the failure. */
    struct net_failure failure;
    struct buf streamed;
    struct stream *upgraded;
    struct http_client **to_free;
};

static void note(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct outcome *outcome = context;
    assert_string_equal(outcome->text, "");
    if (failure) {
        outcome->failure = *failure;
        snprintf(outcome->text, sizeof outcome->text, "%s", failure->error.message);
    } else {
        snprintf(outcome->text, sizeof outcome->text, "%d %s", response->status, buf_text(&response->body));
    }
    outcome->upgraded = TAKE(response->upgraded);
    if (outcome->upgraded)
        stream_set_handler(outcome->upgraded, NULL, NULL);
}

static void start(struct bench *bench, struct outcome *outcome, struct http_call_options options)
{
    *outcome = (struct outcome){0};
    outcome->call = http_call_start(bench->client, &options, note, outcome);
    assert_string_equal(outcome->text, "");
}

static const char *awaited(const struct outcome *outcome)
{
    turn_until(*outcome->text);
    return outcome->text;
}

TEST(replies_of_every_framing_are_read)
{
    static const char *const cases[][3] = {
        {"GET", OK_REPLY, "200 ok"},
        {"GET",
         "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\nTransfer-Encoding: "
         "chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n",
         "404 ab"},
        {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", "200 "},
        {"GET", "HTTP/1.0 200 OK\r\n\r\nto the end", "200 to the end"},
        {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "closed in the middle"},
        {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 101\r\n\r\n", "limit of 100 bytes"},
        {"GET", "SSH-2.0\r\n", "malformed HTTP"},
        {"GET", "", "closed before it came"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        BENCH(0);
        struct outcome outcome;
        start(&bench, &outcome, (struct http_call_options){cases[i][0], .max_body_bytes = 100});
        struct raw *peer = raw_server_expect(&bench.server, 0, "\r\n\r\n");
        raw_send(peer, cases[i][1]);
        stream_end_output(peer->stream);
        assert_contains(awaited(&outcome), cases[i][2]);
    }
}

TEST(only_a_safe_call_is_repeated_when_a_kept_connection_dies)
{
    BENCH(0);
    struct outcome outcome;
    start(&bench, &outcome, (struct http_call_options){.target = "/1"});
    raw_send(raw_server_expect(&bench.server, 0, "GET /1 HTTP/1.1\r\nHost: localhost:"), OK_REPLY);
    assert_string_equal(awaited(&outcome), "200 ok");

    start(&bench, &outcome, (struct http_call_options){.target = "/2"});
    raw_clear(raw_server_expect(&bench.server, 0, "GET /2"));
    raw_send(raw_server_expect(&bench.server, 1, "GET /2"), OK_REPLY);
    assert_string_equal(awaited(&outcome), "200 ok");

    /* Closed before the call, though the loop has not seen it: the write goes to a new connection. */
    stream_end_output(bench.server.peers[1].stream);
    start(&bench, &outcome, (struct http_call_options){"POST", "/3", .body = "{}", .body_len = 2});
    raw_send(raw_server_expect(&bench.server, 2, "Content-Length: 2\r\n\r\n{}"), OK_REPLY);
    assert_string_equal(awaited(&outcome), "200 ok");

    start(&bench, &outcome, (struct http_call_options){"POST", "/4"});
    raw_clear(raw_server_expect(&bench.server, 2, "POST /4"));
    assert_contains(awaited(&outcome), "reply from localhost:");
    assert_int_equal(bench.server.accepted, 3);
}

TEST(long_polls_leave_room_for_short_calls)
{
    BENCH(4);
    struct outcome polls[6], quick;
    for (size_t i = 0; i < ARRAY_LEN(polls); i++)
        start(&bench, &polls[i], (struct http_call_options){.target = "/poll", .long_lived = true});
    raw_server_expect(&bench.server, 2, "/poll");
    rig_settle();
    assert_int_equal(bench.server.accepted, 3);
    start(&bench, &quick, (struct http_call_options){.target = "/quick"});
    raw_send(raw_server_expect(&bench.server, 3, "/quick"), OK_REPLY);
    assert_string_equal(awaited(&quick), "200 ok");

    http_call_cancel(polls[0].call);
    raw_server_expect(&bench.server, 3, "/poll");
    start(&bench, &quick, (struct http_call_options){.long_lived = true, .timeout = MILLISECOND});
    assert_contains(awaited(&quick), "waiting for one of our connections");
    http_client_free(TAKE(bench.client));
    rig_settle();
    for (size_t i = 0; i < ARRAY_LEN(polls); i++)
        assert_string_equal(polls[i].text, "");
}

TEST(a_silent_server_times_out_at_the_reply)
{
    BENCH(0);
    struct http_response response;
    struct net_failure failure;
    assert_int_equal(
        http_call_wait(bench.client, &(struct http_call_options){.timeout = SECOND / 2}, &response, &failure),
        -1);
    assert_true(failure.timed_out);
    assert_int_equal(failure.layer, NET_REPLY);
}

TEST(text_cannot_change_a_requests_framing)
{
    BENCH(0);
    const struct http_call_options bad[] = {
        {.method = "GET /"},
        {.target = "/a b"},
        {.target = "/a\r\nB:c"},
        {.headers = &(struct http_pairs){&(struct http_pair){"A: b", "c"}, 1}},
        {.headers = &(struct http_pairs){&(struct http_pair){"Token", "secret\nB: c"}, 1}},
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct outcome outcome;
        start(&bench, &outcome, bad[i]);
        assert_null(strstr(awaited(&outcome), "secret"));
        assert_int_equal(outcome.failure.error.kind, ERROR_INVALID);
    }
    assert_int_equal(bench.server.accepted, 0);

    AUTO(buf_clear) struct buf target = {0};
    http_add_path(&target, "/kv/a b?/");
    http_add_query(&target, "keys", NULL);
    http_add_query(&target, "t", "x&y");
    assert_string_equal(target.data, "/kv/a%20b%3F/?keys&t=x%26y");
}

static void pause_at_head(UNUSED const struct http_response *response, void *context)
{
    http_call_pause(((struct outcome *)context)->call);
}

static void collect(const char *data, size_t len, void *context)
{
    struct outcome *outcome = context;
    buf_add(&outcome->streamed, data, len);
    if (outcome->to_free)
        free_http_client(outcome->to_free);
}

TEST(a_streamed_reply_can_be_paused_and_abandoned)
{
    static const struct http_stream_handler handler = {pause_at_head, collect, note};
    BENCH(0);
    struct outcome outcome = {0};
    outcome.call =
        http_call_stream(bench.client, &(struct http_call_options){.max_body_bytes = 1}, &handler, &outcome);
    raw_send(raw_server_expect(&bench.server, 0, "\r\n\r\n"), OK_REPLY);
    rig_settle();
    assert_int_equal(outcome.streamed.len, 0);
    http_call_resume(outcome.call);
    assert_string_equal(awaited(&outcome), "200 ");
    assert_string_equal(outcome.streamed.data, "ok");
    buf_clear(&outcome.streamed);

    outcome = (struct outcome){0};
    outcome.call = http_call_stream(bench.client, &(struct http_call_options){0}, &handler, &outcome);
    raw_send(raw_server_expect(&bench.server, 0, "\r\n\r\n"),
             "HTTP/1.1 500 Oh\r\nContent-Length: 3\r\n\r\nwhy");
    assert_string_equal(awaited(&outcome), "500 why");

    static const struct http_stream_handler eager = {NULL, collect, note};
    outcome = (struct outcome){.to_free = &bench.client};
    http_call_stream(bench.client, &(struct http_call_options){0}, &eager, &outcome);
    raw_send(raw_server_expect(&bench.server, 0, "\r\n\r\n"), OK_REPLY);
    turn_until(bench.server.peers[0].closed);
    assert_string_equal(outcome.text, "");
    buf_clear(&outcome.streamed);
}

TEST(an_upgraded_connection_keeps_its_first_bytes_and_its_end)
{
    BENCH(0);
    struct outcome outcome;
    start(&bench, &outcome, (struct http_call_options){"POST", .upgrade = "tcp"});
    struct raw *peer = raw_server_expect(&bench.server, 0, "Upgrade: tcp\r\nConnection: Upgrade\r\n");
    raw_send(peer, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nfirst");
    stream_end_output(peer->stream);
    assert_string_equal(awaited(&outcome), "101 ");
    rig_settle();
    AUTO(raw_clear) struct raw hijacked;
    raw_adopt(&hijacked, outcome.upgraded);
    turn_until(hijacked.closed);
    assert_string_equal(buf_text(&hijacked.got), "first");
}

TEST(locations_resolve_against_their_base)
{
    static const char *const cases[][2] = {
        {"c", "http://[::1]:81/a/c"},
        {"../../c/.?x=../y", "http://[::1]:81/c/?x=../y"},
        {"/sp ace#part", "http://[::1]:81/sp%20ace"},
        {"?z", "http://[::1]:81/a/b?z"},
        {"//other.test", "http://other.test/"},
        {"HTTPS://u:p@other.test:1?q", "https://other.test:1/?q"},
        {"ftp://other.test", NULL},
        {"http://other.test:65536", NULL},
    };
    AUTO(url_clear) struct url base = {0};
    assert_int_equal(url_parse("http://[::1]:81/a/b?q=/", &base, NULL), 0);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(url_clear) struct url url = {0};
        AUTO(free_text) char *text = url_follow(&base, cases[i][0], &url, NULL) == 0 ? url_text(&url) : NULL;
        assert_string_equal(text_or_empty(text), text_or_empty(cases[i][1]));
    }
}
