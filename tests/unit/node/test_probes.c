#include "unit/net/rig.h"

#include "net/errands.h"
#include "node/probes/probe.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct run {
    bool done;
    struct probe_result result;
    char output[5000];
};

static void note(const struct probe_result *result, void *context)
{
    struct run *run = context;
    run->done = true;
    run->result = *result;
    snprintf(run->output, sizeof run->output, "%s", result->output);
}

/* The target is `before`, the server's address, and `after`. */
static struct probe *start(struct run *run, const struct raw_server *server, const char *before,
                           const char *after, struct probe_options options)
{
    AUTO(free_text) char *target = text_format("%s127.0.0.1:%d%s", before, server->port, after);
    options.target = target;
    run->done = false;
    struct probe *probe = probe_start(&options, note, run);
    assert_false(run->done);
    return probe;
}

static void expect(const struct run *run, enum probe_verdict verdict, const char *text)
{
    turn_until(run->done);
    assert_contains(run->output, text);
    assert_int_equal(run->result.verdict, verdict);
}

static void answer(struct raw_server *server, const char *expected, const char *reply)
{
    struct raw *peer = raw_server_expect(server, server->accepted, expected);
    raw_send(peer, reply);
    stream_end_output(peer->stream);
}

#define SERVER_AND_RUN                               \
    AUTO(raw_server_close) struct raw_server server; \
    struct run run;                                  \
    raw_server_open(&server)

TEST(an_http_status_decides_the_verdict)
{
    static const struct {
        const char *reply;
        enum probe_verdict verdict;
        const char *output;
    } cases[] = {
        {"HTTP/1.0 200 Fine\r\n\r\nwell \xff", PROBE_PASSING, "/health?a=b: 200 Fine Output: well ?"},
        {"HTTP/1.1 204 No Content\r\n\r\n", PROBE_PASSING, "HTTP GET http://127.0.0.1:"},
        {"HTTP/1.1 429 Slow\r\nContent-Length: 0\r\n\r\n", PROBE_WARNING, "429 Slow Output: "},
        {"HTTP/1.1 304 Not Modified\r\n\r\n", PROBE_CRITICAL, "304"},
        {"HTTP/1.1 302 Found\r\n\r\n", PROBE_CRITICAL, "302"},
        {"HTTP/1.1 500 Oh\r\n\r\nwhy", PROBE_CRITICAL, "500 Oh Output: why"},
        {"220 mail\r\n", PROBE_CRITICAL, "malformed HTTP"},
        {"", PROBE_CRITICAL, ": reply from 127.0.0.1:"},
    };
    SERVER_AND_RUN;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        start(&run, &server, "http://", "/health?a=b", (struct probe_options){0});
        answer(&server, "User-Agent: Consul Health Check\r\n", cases[i].reply);
        expect(&run, cases[i].verdict, cases[i].output);
    }
}

TEST(a_status_decides_even_if_the_body_never_ends)
{
    SERVER_AND_RUN;
    start(&run, &server, "http://", "", (struct probe_options){.timeout = 2 * SECOND});
    raw_send(raw_server_expect(&server, 0, "GET"), "HTTP/1.1 200 OK\r\n\r\nand never the end");
    expect(&run, PROBE_PASSING, "200 OK Output: and never the end");
}

TEST(only_the_end_of_a_long_body_is_kept)
{
    SERVER_AND_RUN;
    AUTO(free_text) char *reply = text_format("HTTP/1.0 200 OK\r\n\r\n%0500000d", 7);
    start(&run, &server, "http://", "", (struct probe_options){0});
    answer(&server, "GET / ", reply);
    expect(&run, PROBE_PASSING, "007");
    assert_int_equal(strlen(strstr(run.output, "Output: ")), strlen("Output: ") + PROBE_MAX_OUTPUT_BYTES);
}

TEST(method_headers_and_body_arrive_and_redirects_are_followed)
{
    SERVER_AND_RUN;
    struct http_pair host = {"host", "app.test"};
    struct probe_options options = {
        .method = "POST", .headers = &(struct http_pairs){&host, 1}, .body = "ping"};
    start(&run, &server, "http://me:secret@", "/a/b", options);
    answer(&server, "POST /a/b HTTP/1.1\r\nhost: app.test\r\nAuthorization: Basic bWU6c2VjcmV0\r\n",
           "HTTP/1.1 307 \r\nLocation: c\r\n\r\n");
    answer(&server, "\r\n\r\nping", "HTTP/1.1 302 Found\r\nLocation: /d\r\n\r\n");
    answer(&server, "GET /d HTTP/1.1\r\nhost: app.test\r\n", "HTTP/1.1 200 OK\r\n\r\n");
    expect(&run, PROBE_PASSING, "HTTP POST http://127.0.0.1:");

    start(&run, &server, "http://", "", (struct probe_options){.disable_redirects = true});
    answer(&server, "GET", "HTTP/1.1 301 Moved\r\nLocation: /\r\n\r\n");
    expect(&run, PROBE_CRITICAL, "301 Moved");

    start(&run, &server, "http://", "", (struct probe_options){0});
    for (int i = 0; i <= 10; i++)
        answer(&server, "GET", "HTTP/1.1 301 Moved\r\nLocation: /\r\n\r\n");
    expect(&run, PROBE_CRITICAL, "stopped after 10 redirects");
}

TEST(credentials_do_not_follow_a_redirect_to_another_host)
{
    SERVER_AND_RUN;
    AUTO(free_text)
    char *away = text_format("HTTP/1.1 302 Found\r\nLocation: http://localhost:%d\r\n\r\n", server.port);
    start(&run, &server, "http://me:secret@", "", (struct probe_options){0});
    answer(&server, "Authorization", away);
    answer(&server, "Host: localhost:", "HTTP/1.1 200 OK\r\n\r\n");
    expect(&run, PROBE_PASSING, "200 OK");
    assert_null(strstr(buf_text(&server.peers[1].got), "Authorization"));
}

TEST(a_failure_names_its_layer)
{
    SERVER_AND_RUN;
    start(&run, &server, "http://", "", (struct probe_options){.timeout = SECOND / 2});
    raw_send(raw_server_expect(&server, 0, "GET"), "HTTP/1.1 200 OK\r\nand-never: the end");
    expect(&run, PROBE_CRITICAL, ": reply from ");
    assert_true(run.result.timed_out);

    start(&run, &server, "https://", "",
          (struct probe_options){.tls_skip_verify = true, .tls_server_name = "app.test"});
    answer(&server, "app.test", "HTTP/1.1 400 Bad Request\r\n\r\n");
    expect(&run, PROBE_CRITICAL, "the peer does not speak TLS");

    AUTO(identity_clear) struct identity identity;
    identity_make(&identity, "app.test");
    server.tls = rig_tls(true, &identity, NULL);
    start(&run, &server, "https://", "", (struct probe_options){0});
    expect(&run, PROBE_CRITICAL, ": TLS with ");
    start(&run, &server, "https://", "", (struct probe_options){.tls_skip_verify = true});
    answer(&server, "GET", "HTTP/1.1 200 OK\r\n\r\n");
    expect(&run, PROBE_PASSING, "200 OK");

    start(&run, &server, "", "", (struct probe_options){0});
    expect(&run, PROBE_CRITICAL, "the URL: expected it to start with http://");
}

TEST(a_tcp_probe_only_connects)
{
    SERVER_AND_RUN;
    AUTO(free_text) char *success = text_format("TCP connect 127.0.0.1:%d: Success", server.port);
    start(&run, &server, "", "", (struct probe_options){PROBE_TCP});
    expect(&run, PROBE_PASSING, success);

    probe_cancel(start(&run, &server, "", "", (struct probe_options){PROBE_TCP}));
    rig_settle();
    assert_false(run.done);

    listener_close(TAKE(server.listener));
    start(&run, &server, "", "", (struct probe_options){PROBE_TCP});
    expect(&run, PROBE_CRITICAL, "Connection refused");
}

enum {
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_SETTINGS = 4,
    END_STREAM = 1,
    END_HEADERS = 4
};

static void send_frame(struct raw *peer, char type, char flags, const char *payload, size_t len)
{
    char head[9] = {0, 0, (char)len, type, flags, 0, 0, 0, (char)(type != FRAME_SETTINGS)};
    stream_write(peer->stream, head, sizeof head);
    stream_write(peer->stream, payload, len);
}

static void answer_grpc(struct raw_server *server, char serving, char status)
{
    struct raw *peer = raw_server_expect(server, server->accepted, "\x07\x0a\x05store");
    char trailers[] = "\0\013grpc-status\001?\0\014grpc-message\007no%20go";
    trailers[14] = status;
    send_frame(peer, FRAME_SETTINGS, 0, "", 0);
    send_frame(peer, FRAME_HEADERS, END_HEADERS, "\x88", 1);
    send_frame(peer, FRAME_DATA, 0, (char[]){0, 0, 0, 0, 2, 8, serving}, 7);
    send_frame(peer, FRAME_HEADERS, END_HEADERS | END_STREAM, trailers, sizeof trailers - 1);
}

TEST(a_grpc_probe_passes_only_while_serving)
{
    SERVER_AND_RUN;
    struct probe_options options = {PROBE_GRPC, .tls_skip_verify = true};
    start(&run, &server, "", "/store", options);
    answer_grpc(&server, 2, '0');
    expect(&run, PROBE_CRITICAL, "serving status: NOT_SERVING");
    start(&run, &server, "", "/store", options);
    answer_grpc(&server, 1, '5');
    expect(&run, PROBE_CRITICAL, "rpc error: code = NotFound desc = no go");
    start(&run, &server, "", "/store", options);
    answer(&server, "PRI", "HTTP/1.1 400 Bad Request\r\n\r\n");
    expect(&run, PROBE_CRITICAL, "does not speak HTTP/2");

    AUTO(identity_clear) struct identity identity;
    identity_make(&identity, "app.test");
    for (int tls = 0; tls <= 1; tls++) {
        options.use_tls = tls;
        server.tls = tls ? rig_tls(true, &identity, NULL) : NULL;
        start(&run, &server, "", "/store", options);
        answer_grpc(&server, 1, '0');
        expect(&run, PROBE_PASSING, "/store: success");
    }
}

static struct probe *start_in_a_crowd(struct run *run, const struct raw_server *server,
                                      struct probe_options options)
{
    while (!errands_would_pay())
        continue;
    return start(run, server, options.kind == PROBE_HTTP ? "http://" : "", "", options);
}

TEST(a_probe_in_a_batch_sends_its_request_once_and_closes)
{
    SERVER_AND_RUN;
    static const int body_sizes[] = {1, 8000000}; /* The second is more than one send takes. */
    for (size_t i = 0; i < ARRAY_LEN(body_sizes); i++) {
        AUTO(free_text) char *body = text_format("%0*d", body_sizes[i], 7);
        start_in_a_crowd(&run, &server, (struct probe_options){.method = "PUT", .body = body});
        struct raw *peer = raw_server_expect(&server, i, "\r\n\r\n");
        turn_until(peer->got.len >= strlen(body));
        raw_send(peer, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
        expect(&run, PROBE_PASSING, "200 OK");
        turn_until(peer->closed);
        assert_true(text_equal(buf_text(&peer->got), body));
    }
}

TEST(a_probe_in_a_batch_may_be_refused_or_cancelled)
{
    SERVER_AND_RUN;
    probe_cancel(start_in_a_crowd(&run, &server, (struct probe_options){0}));
    rig_settle();
    assert_int_equal(server.accepted, 0);

    start_in_a_crowd(&run, &server, (struct probe_options){.kind = PROBE_TCP});
    expect(&run, PROBE_PASSING, "Success");
    turn_until(server.accepted == 1 && server.peers[0].closed);

    listener_close(TAKE(server.listener));
    start_in_a_crowd(&run, &server, (struct probe_options){0});
    expect(&run, PROBE_CRITICAL, "Connection refused");
    assert_false(run.result.was_not_run);
}

TEST(a_probe_whose_time_passes_before_its_batch_is_back_blames_no_task)
{
    SERVER_AND_RUN;
    start_in_a_crowd(&run, &server, (struct probe_options){.timeout = SECOND});
    usleep(1100000);
    turn_until(run.done);
    assert_true(run.result.was_not_run);
}
