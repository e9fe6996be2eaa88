/* A Consul agent as a registry. */
#include "base/encoding.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "model/consul_config.h"
#include "net/http_client.h"
#include "node/registry/consul_wire.h"
#include "node/registry/registry.h"

#include <string.h>

enum {
    PARALLEL_STEPS = 8
};

struct consul_registry {
    struct registry registry;
    struct http_client *client;
    const struct consul_config *config;
    struct list calls;
    struct buf services;   /* Kept from the first half of a listing until the second. */
    uint64_t parsed_lists; /* A hash of the two bodies that were last parsed. */
};

struct consul_call {
    struct consul_registry *consul;
    struct reconciled *subject;
    enum registry_action action;
    struct http_call *http;
    struct link link;
};

static struct consul_call take_call(void *context)
{
    struct consul_call *held = context;
    link_remove(&held->link);
    struct consul_call call = *held;
    free(held);
    return call;
}

static void start_call(struct consul_registry *consul, const struct registry_step *step, const char *path,
                       const struct buf *body, http_done *done)
{
    AUTO(buf_clear) struct buf target = {0};
    buf_printf(&target, "/v1/agent/%s", path);
    if (text_ends_with(path, "/"))
        buf_add_url_escaped(&target, step->id);
    bool reads = step->action == REGISTRY_LIST || step->action == REGISTRY_READ;
    log_at(reads || step->action == REGISTRY_REPORT ? LOG_TRACE : LOG_DEBUG, "registry", "Consul: %s %s",
           reads ? "GET" : "PUT", buf_text(&target));

    struct consul_call *call = NEW(struct consul_call);
    *call = (struct consul_call){consul, step->subject, step->action};
    list_append(&consul->calls, &call->link);
    struct http_call_options options = {.method = reads ? "GET" : "PUT",
                                        .target = buf_text(&target),
                                        .body = body ? body->data : NULL,
                                        .body_len = body ? body->len : 0,
                                        .timeout = consul->config->timeout,
                                        .idempotent = true};
    call->http = http_call_start(consul->client, &options, done, call);
}

/* Consul answers 500 to much that is wrong with a request, so only these speak of its own health. */
static bool means_outage(int status)
{
    return status == 429 || (status >= 502 && status <= 504);
}

static struct registry_outcome judge(const struct http_response *response, const struct net_failure *failure,
                                     struct error *err)
{
    if (failure)
        return (struct registry_outcome){REGISTRY_UNREACHABLE, failure->error.message};
    if (http_response_check(response, err) == 0)
        return (struct registry_outcome){REGISTRY_DONE};
    return (struct registry_outcome){means_outage(response->status) ? REGISTRY_UNREACHABLE : REGISTRY_REFUSED,
                                     err->message};
}

/* Versions and ACL modes differ in how they say that there is no such thing. */
static bool says_absent(const struct http_response *response)
{
    return response->status == 404 ||
           (response->status == 500 && text_starts_with(buf_text(&response->body), "Unknown "));
}

static void on_step_done(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct consul_call call = take_call(context);
    struct error err;
    struct registry_outcome outcome = judge(response, failure, &err);
    AUTO(registration_clear) struct registration entry = {0};

    bool may_be_absent = call.action != REGISTRY_REGISTER && call.action != REGISTRY_REPORT;
    if (outcome.verdict == REGISTRY_REFUSED && may_be_absent && says_absent(response)) {
        outcome.verdict = REGISTRY_DONE;
    } else if (outcome.verdict == REGISTRY_DONE && call.action == REGISTRY_READ) {
        const struct buf *body = &response->body;
        if (json_decode(&type_registration, buf_text(body), body->len, JSON_FROM_PEER, &entry, &err) == 0)
            outcome.entry = &entry;
    }
    registry_finish(&call.consul->registry, call.subject, &outcome);
}

static void on_checks(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct consul_registry *consul = take_call(context).consul;
    AUTO(buf_clear) struct buf services = consul->services;
    consul->services = (struct buf){0};
    struct error err;
    struct registry_outcome outcome = judge(response, failure, &err);
    AUTO(registration_list_clear) struct registration_list listing = {0};

    const uint64_t key[2] = {hash_stable(buf_text(&services), services.len)};
    uint64_t lists = hash_keyed(key, buf_text(&response->body), response->body.len);
    bool is_news = lists != consul->parsed_lists || !reconciler_is_quiet(consul->registry.reconciler);
    if (outcome.verdict == REGISTRY_DONE && is_news) {
        consul->parsed_lists = lists;
        outcome.listing = &listing;
        if (consul_read_listing(&services, &response->body, &listing, &err) < 0)
            outcome = (struct registry_outcome){REGISTRY_REFUSED, err.message};
    }
    registry_finish(&consul->registry, NULL, &outcome);
}

static void on_services(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct consul_registry *consul = take_call(context).consul;
    struct error err;
    struct registry_outcome outcome = judge(response, failure, &err);
    if (outcome.verdict != REGISTRY_DONE) {
        registry_finish(&consul->registry, NULL, &outcome);
        return;
    }
    consul->services = response->body;
    response->body = (struct buf){0};
    start_call(consul, &(struct registry_step){REGISTRY_LIST}, "checks", NULL, on_checks);
}

static void perform(struct registry *registry, const struct registry_step *step)
{
    struct consul_registry *consul = CONTAINER_OF(registry, struct consul_registry, registry);
    AUTO(buf_clear) struct buf body = {0};
    switch (step->action) {
    case REGISTRY_LIST:
        start_call(consul, step, "services", NULL, on_services);
        break;
    case REGISTRY_REGISTER:
        consul_write_registration(&step->registration, &body);
        start_call(consul, step, "service/register", &body, on_step_done);
        break;
    case REGISTRY_READ:
        start_call(consul, step, "service/", NULL, on_step_done);
        break;
    case REGISTRY_REPORT:
        consul_write_result(step->check, &body);
        start_call(consul, step, "check/update/", &body, on_step_done);
        break;
    case REGISTRY_REMOVE_CHECK:
        start_call(consul, step, "check/deregister/", NULL, on_step_done);
        break;
    case REGISTRY_REMOVE:
        start_call(consul, step, "service/deregister/", NULL, on_step_done);
        break;
    }
}

static void release(struct registry *registry)
{
    struct consul_registry *consul = CONTAINER_OF(registry, struct consul_registry, registry);
    list_each (call, &consul->calls, struct consul_call, link)
        http_call_cancel(take_call(call).http);
    buf_clear(&consul->services);
    free(consul);
}

static const struct registry_kind kind = {
    "Consul", {.parallel_steps = PARALLEL_STEPS, .runs_checks = true}, perform, release};

struct registry *consul_registry_new(struct http_client *client, const struct consul_config *config)
{
    struct consul_registry *consul = NEW(struct consul_registry);
    consul->registry.kind = &kind;
    consul->client = client;
    consul->config = config;
    return &consul->registry;
}
