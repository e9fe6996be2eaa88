#include "net/vault_client.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/log.h"
#include "net/loop.h"
#include "net/tls.h"

#include <string.h>

#define DEFAULT_ADDRESS "https://vault.service.consul:8200"
#define CALL_TIMEOUT (20 * SECOND)

enum {
    ANSWER_MAX = 4 << 20
};

struct revocation {
    struct link link;
    struct vault_client *client;
    char *token, *namespace;
    struct vault_call call;
    struct timer timer;
    unsigned failures;
};

/* Held by the client and by each call, so that calls under way outlast a change of address. */
struct vault_endpoint {
    struct http_client *http;
    size_t holders;
};

static void endpoint_release(struct vault_endpoint *endpoint)
{
    if (!endpoint || --endpoint->holders > 0)
        return;
    http_client_free(endpoint->http);
    free(endpoint);
}

static struct vault_endpoint *endpoint_new(const struct vault_config *config, struct error *err)
{
    const char *address = text_or(config->address, text_or(getenv("VAULT_ADDR"), DEFAULT_ADDRESS));
    struct tls_options tls_options = {.ca_file = config->ca_file,
                                      .ca_path = config->ca_path,
                                      .cert_file = config->cert_file,
                                      .key_file = config->key_file,
                                      .skip_verify = config->tls_skip_verify};
    AUTO(unref_tls) struct tls *tls = NULL;
    if (!text_starts_with(address, "http://") && !(tls = tls_client_new(&tls_options, err)))
        return NULL;
    struct http_client_options options = {address, tls, text_or(config->tls_server_name, NULL)};
    struct http_client *http = http_client_new(&options, err);
    if (!http)
        return NULL;
    struct vault_endpoint *endpoint = NEW(struct vault_endpoint);
    *endpoint = (struct vault_endpoint){http, 1};
    return endpoint;
}

int vault_client_reconnect(struct vault_client *client, const struct vault_config *fresh, struct error *err)
{
    struct vault_endpoint *endpoint = endpoint_new(fresh, err);
    if (!endpoint)
        return -1;
    endpoint_release(client->endpoint);
    client->endpoint = endpoint;
    return 0;
}

struct vault_client *vault_client_new(const struct vault_config *config, struct error *err)
{
    AUTO(free_memory) struct vault_client *client = NEW(struct vault_client);
    client->config = config;
    return vault_client_reconnect(client, config, err) == 0 ? TAKE(client) : NULL;
}

/* ---- Calls ---- */

static void describe_refusal(int status, const struct value *answer, struct error *err)
{
    const struct value *errors = value_get(answer, "errors");
    bool has_reason = errors && errors->kind == VALUE_LIST && errors->list.len > 0 &&
                      errors->list.items[0].kind == VALUE_STRING;
    AUTO(free_text)
    char *reason =
        text_format("%.300s", has_reason ? errors->list.items[0].string : http_status_text(status));
    for (char *at = reason; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    bool is_refusal = status >= 400 && status < 500 && status != 412 && status != 429;
    error_of_kind(err, is_refusal ? http_error_of_status(status) : ERROR_UNAVAILABLE, "status %d: %s", status,
                  text_trim(reason));
}

static void on_response(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct vault_call *call = context;
    call->http = NULL;
    endpoint_release(TAKE(call->endpoint));
    AUTO(value_clear) struct value answer = {0};
    struct error err;
    bool is_json =
        response->body.len == 0 ||
        json_decode(&type_value, response->body.data, response->body.len, JSON_FROM_PEER, &answer, &err) == 0;
    if (failure) {
        error_of_kind(&err, ERROR_UNAVAILABLE, "%s", failure->error.message);
    } else if (response->status / 100 != 2) {
        describe_refusal(response->status, &answer, &err);
    } else if (!is_json) {
        error_of_kind(&err, ERROR_UNAVAILABLE, "the answer is not JSON");
    } else {
        call->done(call, &answer, NULL);
        return;
    }
    value_clear(&answer);
    call->done(call, &answer, &err);
}

/* It is as a template gave it: what is escaped already stays so, and the rest cannot break the request. */
static void add_query(struct buf *target, const char *query)
{
    for (const unsigned char *at = (const unsigned char *)query; *at; at++) {
        if (*at <= ' ' || *at > '~' || *at == '#')
            buf_add_url_escaped(target, (char[]){(char)*at, 0});
        else
            buf_add_char(target, (char)*at);
    }
}

void vault_call_start(struct vault_call *call, struct vault_client *client,
                      const struct vault_request *request,
                      void (*done)(struct vault_call *call, struct value *answer, const struct error *err))
{
    const char *query = strchrnul(request->path, '?');
    AUTO(free_text) char *path = text_format("/v1/%.*s", (int)(query - request->path), request->path);
    AUTO(buf_clear) struct buf target = {0};
    http_add_path(&target, path);
    add_query(&target, query);

    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    const char *namespace = text_or(request->namespace, client->config->namespace);
    if (!text_is_empty(request->token))
        http_pairs_add(&headers, "X-Vault-Token", request->token);
    if (!text_is_empty(namespace))
        http_pairs_add(&headers, "X-Vault-Namespace", namespace);

    AUTO(buf_clear) struct buf body = {0};
    if (request->body)
        json_encode(&type_value, request->body, 0, &body);
    struct http_call_options options = {request->method,
                                        target.data,
                                        &headers,
                                        .body = body.data,
                                        .body_len = body.len,
                                        .timeout = CALL_TIMEOUT,
                                        .max_body_bytes = ANSWER_MAX};
    vault_call_cancel(call);
    call->done = done;
    call->endpoint = client->endpoint;
    call->endpoint->holders++;
    call->http = http_call_start(call->endpoint->http, &options, on_response, call);
}

void vault_call_cancel(struct vault_call *call)
{
    http_call_cancel(TAKE(call->http));
    endpoint_release(TAKE(call->endpoint));
}

/* ---- Revoking ---- */

static void revocation_free(struct revocation *revocation)
{
    link_remove(&revocation->link);
    vault_call_cancel(&revocation->call);
    timer_stop(&revocation->timer);
    free(revocation->token);
    free(revocation->namespace);
    free(revocation);
}

static void send_revocation(struct timer *timer);

static void on_revoked(struct vault_call *call, UNUSED struct value *answer, const struct error *err)
{
    struct revocation *revocation = CONTAINER_OF(call, struct revocation, call);
    if (err && revocation->failures++ == 0)
        log_warn("vault", "cannot revoke the token of a task that has ended: %s", err->message);
    if (err && err->kind == ERROR_UNAVAILABLE)
        timer_set_after(&revocation->timer, vault_retry_delay(revocation->failures), send_revocation);
    else
        revocation_free(revocation);
}

static void send_revocation(struct timer *timer)
{
    struct revocation *revocation = CONTAINER_OF(timer, struct revocation, timer);
    struct vault_request request = {"POST", "auth/token/revoke-self", revocation->token,
                                    revocation->namespace};
    vault_call_start(&revocation->call, revocation->client, &request, on_revoked);
}

void vault_revoke(struct vault_client *client, const char *token, const char *namespace)
{
    struct revocation *revocation = NEW(struct revocation);
    *revocation =
        (struct revocation){.client = client, .token = text_dup(token), .namespace = text_dup(namespace)};
    list_append(&client->revocations, &revocation->link);
    send_revocation(&revocation->timer);
}

void vault_client_free(struct vault_client *client)
{
    if (!client)
        return;
    list_each (revocation, &client->revocations, struct revocation, link)
        revocation_free(revocation);
    endpoint_release(client->endpoint);
    free(client);
}
