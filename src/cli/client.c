#include "cli/client.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/json.h"
#include "cli/output.h"
#include "net/loop.h"

#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#define OUTAGE_PATIENCE MINUTE
#define OUTAGE_RETRY (250 * MILLISECOND)

const struct flag client_flags[] = {
    {"address", "URL", "The agent. The default is MUSTER_ADDR, NOMAD_ADDR or http://127.0.0.1:4646."},
    {"namespace", "NAME", "The namespace; lists also take *. The default is NOMAD_NAMESPACE."},
    {"region", "NAME", "The region. The default is NOMAD_REGION."},
    {"token", "SECRET", "An ACL token. The default is NOMAD_TOKEN."},
    {"ca-cert", "PATH", "The authority that signed the agent's certificate (NOMAD_CACERT)."},
    {"ca-path", "PATH", "A directory of such authorities (NOMAD_CAPATH)."},
    {"client-cert", "PATH", "A certificate to show to the agent (NOMAD_CLIENT_CERT)."},
    {"client-key", "PATH", "That certificate's key (NOMAD_CLIENT_KEY)."},
    {"tls-server-name", "NAME", "The name to expect in the agent's certificate (NOMAD_TLS_SERVER_NAME)."},
    {"tls-skip-verify", NULL, "Accept any certificate (NOMAD_SKIP_VERIFY)."},
    {"no-color", NULL, "Never use colour (NO_COLOR)."},
    {"force-color", NULL, "Use colour in a pipe too."},
    {0},
};

/* The flag, or else MUSTER_<variable>, or else NOMAD_<variable>. */
static const char *setting(const struct invocation *invocation, const char *flag, const char *variable)
{
    AUTO(free_text) char *ours = text_format("MUSTER_%s", variable);
    AUTO(free_text) char *nomads = text_format("NOMAD_%s", variable);
    return text_or(flag_text(invocation, flag), text_or(getenv(ours), getenv(nomads)));
}

int client_connect(struct client *client, const struct client_credentials *credentials)
{
    AUTO(unref_tls) struct tls *tls = NULL;
    if (text_starts_with(client->address, "https://")) {
        tls = tls_client_new(&credentials->tls, &client->err);
        if (!tls)
            return -1;
    }
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    if (!text_is_empty(credentials->token))
        http_pairs_add(&headers, "X-Nomad-Token", credentials->token);
    struct http_client_options options = {
        .address = client->address,
        .tls = tls,
        .server_name = credentials->server_name,
        .headers = &headers,
    };
    client->http = http_client_new(&options, &client->err);
    return client->http ? 0 : error_wrap(&client->err, "the agent's address");
}

void client_clear(struct client *client)
{
    http_client_free(client->http);
    free(client->namespace);
    free(client->region);
    free(client->next_token);
}

static int connect_client(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    struct client_credentials credentials = {
        .token = setting(invocation, "token", "TOKEN"),
        .server_name = setting(invocation, "tls-server-name", "TLS_SERVER_NAME"),
        .tls.ca_file = setting(invocation, "ca-cert", "CACERT"),
        .tls.ca_path = setting(invocation, "ca-path", "CAPATH"),
        .tls.cert_file = setting(invocation, "client-cert", "CLIENT_CERT"),
        .tls.key_file = setting(invocation, "client-key", "CLIENT_KEY"),
    };
    text_to_bool(setting(invocation, "tls-skip-verify", "SKIP_VERIFY"), &credentials.tls.skip_verify);
    return client_connect(client, &credentials);
}

int client_run(const struct invocation *invocation)
{
    loop_init();
    struct client client = {
        .invocation = invocation,
        .address = text_or(setting(invocation, "address", "ADDR"), "http://127.0.0.1:4646"),
        .namespace = text_dup(setting(invocation, "namespace", "NAMESPACE")),
        .region = text_dup(setting(invocation, "region", "REGION")),
    };
    int status = connect_client(&client) < 0 ? -1 : invocation->command->ask(&client);
    if (status < 0)
        fail_with(&client.err);
    client_clear(&client);
    loop_finish();
    return status < 0 ? MAX(invocation->command->usage_status, 1) : status;
}

static char *format_path(const char *format, va_list args)
{
    struct buf path = {0};
    for (; *format; format++) {
        if (*format == '%') {
            format++;
            assert(*format == 's');
            buf_add_url_escaped(&path, va_arg(args, const char *));
        } else {
            buf_add_char(&path, *format);
        }
    }
    return buf_take(&path);
}

#define FORMATTED_PATH(format)                   \
    ({                                           \
        va_list args;                            \
        va_start(args, format);                  \
        char *path_ = format_path(format, args); \
        va_end(args);                            \
        path_;                                   \
    })

char *client_path(const char *format, ...)
{
    return FORMATTED_PATH(format);
}

char *client_target(const struct client *client, const char *target)
{
    struct buf whole = {0};
    buf_add_text(&whole, target);
    if (!text_is_empty(client->namespace))
        http_add_query(&whole, "namespace", client->namespace);
    if (!text_is_empty(client->region))
        http_add_query(&whole, "region", client->region);
    return buf_take(&whole);
}

int client_judge(struct client *client, const struct http_response *response,
                 const struct net_failure *failure)
{
    client->status = failure ? 0 : response->status;
    if (failure)
        return error_of_kind(
            &client->err, failure->error.kind,
            "%s\nIs an agent running at %s? Start one with \"muster agent -dev\", or set MUSTER_ADDR.",
            failure->error.message, client->address);
    text_to_uint(http_headers_get(&response->headers, "X-Nomad-Index"), &client->index);
    text_set(&client->next_token, http_headers_get(&response->headers, "X-Nomad-NextToken"));
    client->is_muster = text_equal(http_headers_get(&response->headers, "Server"), "muster");
    if (response->status / 100 == 2)
        return 0;
    return error_of_kind(&client->err, http_error_of_status(response->status), "%s",
                         text_or(response->body.data, http_status_text(response->status)));
}

static int call_once(struct client *client, const char *method, const char *target, const struct buf *body,
                     struct buf *answer)
{
    AUTO(free_text) char *whole = client_target(client, target);
    struct http_call_options options = {
        .method = method,
        .target = whole,
        .body = body ? body->data : NULL,
        .body_len = body ? body->len : 0,
        .timeout = 11 * MINUTE, /* Past the longest that a query blocks. */
        .max_body_bytes = (size_t)1 << 30,
    };
    AUTO(http_response_clear) struct http_response response = {0};
    struct net_failure failure;
    bool answered = http_call_wait(client->http, &options, &response, &failure) == 0;
    if (client_judge(client, &response, answered ? NULL : &failure) < 0)
        return -1;
    if (answer)
        buf_add(answer, response.body.data, response.body.len);
    return 0;
}

static bool agent_is_away(const struct client *client)
{
    return client->status == 0 || client->status == 503;
}

int client_call(struct client *client, const char *method, const char *target, const struct buf *body,
                struct buf *answer)
{
    int result = call_once(client, method, target, body, answer);
    if (result == 0 || !client->is_following || !text_equal(method, "GET") || !agent_is_away(client))
        return result;
    fprintf(stderr, "The agent is away. Waiting up to %s for it; the work goes on without this command.\n",
            duration_text(OUTAGE_PATIENCE).text);
    nanos deadline = clock_monotonic() + OUTAGE_PATIENCE;
    while (result < 0 && agent_is_away(client) && clock_monotonic() < deadline) {
        usleep(OUTAGE_RETRY / MICROSECOND);
        result = call_once(client, method, target, body, answer);
    }
    return result;
}

int client_call_json(struct client *client, const char *method, const char *target, const struct buf *body,
                     struct value *answer)
{
    AUTO(buf_clear) struct buf text = {0};
    if (client_call(client, method, target, body, &text) < 0)
        return -1;
    if (!answer)
        return 0;
    value_clear(answer);
    if (text.len > 0 &&
        json_decode(&type_value, text.data, text.len, JSON_FROM_PEER, answer, &client->err) < 0)
        return error_wrap(&client->err, "what %s answered is not an agent's JSON", client->address);
    return 0;
}

int client_get(struct client *client, struct value *answer, const char *format, ...)
{
    AUTO(free_text) char *path = FORMATTED_PATH(format);
    return client_call_json(client, "GET", path, NULL, answer);
}

int client_delete(struct client *client, struct value *answer, const char *format, ...)
{
    AUTO(free_text) char *path = FORMATTED_PATH(format);
    return client_call_json(client, "DELETE", path, NULL, answer);
}

int client_put(struct client *client, const struct type *type, const void *body, struct value *answer,
               const char *format, ...)
{
    AUTO(free_text) char *path = FORMATTED_PATH(format);
    AUTO(buf_clear) struct buf text = {0};
    if (type)
        json_encode(type, body, 0, &text);
    return client_call_json(client, "PUT", path, &text, answer);
}

int client_watch(struct client *client, uint64_t *index, struct value *answer, const char *format, ...)
{
    AUTO(free_text) char *path = FORMATTED_PATH(format);
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, path);
    http_add_query(&target, "index", int_text((int64_t)*index).text);
    if (client_call_json(client, "GET", target.data, NULL, answer) < 0)
        return -1;
    *index = MAX(client->index, 1);
    client->is_following = true;
    return 0;
}

struct copying {
    struct client *client;
    struct http_call *call;
    bool to_stderr;
    size_t *unfinished;
    int *result;
};

static void on_data(const char *data, size_t len, void *context)
{
    if (((const struct copying *)context)->to_stderr)
        fwrite(data, 1, len, stderr);
    else
        print_bytes(data, len);
}

static void on_end(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct copying *copying = context;
    copying->call = NULL;
    if (*copying->result == 0)
        *copying->result = client_judge(copying->client, response, failure);
    if (--*copying->unfinished == 0 || *copying->result < 0)
        loop_stop();
}

int client_copy(struct client *client, const char *for_stdout, const char *for_stderr)
{
    static const struct http_stream_handler handler = {.data = on_data, .done = on_end};
    const char *targets[] = {for_stdout, for_stderr};
    struct copying copies[ARRAY_LEN(targets)] = {0};
    size_t unfinished = 0;
    int result = 0;
    for (; unfinished < ARRAY_LEN(targets) && targets[unfinished]; unfinished++) {
        AUTO(free_text) char *whole = client_target(client, targets[unfinished]);
        struct copying *copying = &copies[unfinished];
        *copying = (struct copying){client, NULL, unfinished == 1, &unfinished, &result};
        copying->call =
            http_call_stream(client->http, &(struct http_call_options){.target = whole, .long_lived = true},
                             &handler, copying);
    }
    loop_run();
    for (size_t i = 0; i < ARRAY_LEN(copies); i++)
        http_call_cancel(copies[i].call);
    return result;
}
