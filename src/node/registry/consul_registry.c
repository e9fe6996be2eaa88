/* A Consul agent as a registry. */
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "model/consul_config.h"
#include "net/http_client.h"
#include "node/registry/consul_wire.h"
#include "node/registry/registry.h"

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

static void start_call(struct consul_registry *consul, const struct registry_step *step,
                       const struct consul_request *request, http_done *done)
{
    bool is_routine = text_equal(request->method, "GET") || step->action == REGISTRY_REPORT;
    log_at(is_routine ? LOG_TRACE : LOG_DEBUG, "registry", "Consul: %s %s", request->method,
           buf_text(&request->target));

    struct consul_call *call = NEW(struct consul_call);
    *call = (struct consul_call){consul, step->subject, step->action};
    list_append(&consul->calls, &call->link);
    struct http_call_options options = {.method = request->method,
                                        .target = buf_text(&request->target),
                                        .body = request->body.data,
                                        .body_len = request->body.len,
                                        .timeout = consul->config->timeout,
                                        .idempotent = true};
    call->http = http_call_start(consul->client, &options, done, call);
}

static struct registry_outcome judge(enum registry_action action, const struct http_response *response,
                                     const struct net_failure *failure, struct error *err)
{
    if (failure)
        return (struct registry_outcome){REGISTRY_UNREACHABLE, failure->error.message};
    return (struct registry_outcome){consul_verdict(action, response->status, buf_text(&response->body)),
                                     http_response_check(response, err) < 0 ? err->message : NULL};
}

static void on_step_done(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct consul_call call = take_call(context);
    struct error err;
    struct registry_outcome outcome = judge(call.action, response, failure, &err);
    const struct buf *body = &response->body;
    AUTO(registration_clear) struct registration entry = {0};
    if (call.action == REGISTRY_READ && !outcome.cause &&
        json_decode(&type_registration, buf_text(body), body->len, JSON_FROM_PEER, &entry, &err) == 0)
        outcome.entry = &entry;
    registry_finish(&call.consul->registry, call.subject, &outcome);
}

static void on_checks(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct consul_registry *consul = take_call(context).consul;
    AUTO(buf_clear) struct buf services = consul->services;
    consul->services = (struct buf){0};
    struct error err;
    struct registry_outcome outcome = judge(REGISTRY_LIST, response, failure, &err);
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
    struct registry_outcome outcome = judge(REGISTRY_LIST, response, failure, &err);
    if (outcome.verdict != REGISTRY_DONE) {
        registry_finish(&consul->registry, NULL, &outcome);
        return;
    }
    consul->services = response->body;
    response->body = (struct buf){0};
    AUTO(consul_request_clear) struct consul_request request = {"GET"};
    buf_add_text(&request.target, CONSUL_CHECKS_PATH);
    start_call(consul, &(struct registry_step){REGISTRY_LIST}, &request, on_checks);
}

static void perform(struct registry *registry, const struct registry_step *step)
{
    AUTO(consul_request_clear) struct consul_request request = consul_request_for(step);
    start_call(CONTAINER_OF(registry, struct consul_registry, registry), step, &request,
               step->action == REGISTRY_LIST ? on_services : on_step_done);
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
