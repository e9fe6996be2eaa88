#include "agent/server_search.h"

#include "base/address.h"
#include "base/json.h"
#include "base/log.h"
#include "model/registration_mark.h"
#include "net/loop.h"
#include "node/blocking_query.h"

/* Between two queries, so that a Consul that fails or never blocks is not flooded. */
#define PAUSE SECOND
#define WAIT (5 * MINUTE)

struct server_search {
    struct http_client *consul;
    const char *service;
    struct server_link *link;
    struct http_call *call;
    struct timer pause;
    uint64_t index;
    bool has_complained;
};

struct listing {
    char *id, *address;
    int64_t port;
};

static const struct field listing_fields[] = {
    {"ServiceID", NULL, &type_string, offsetof(struct listing, id)},
    {"ServiceAddress", NULL, &type_string, offsetof(struct listing, address)},
    {"ServicePort", NULL, &type_int, offsetof(struct listing, port)},
    {0},
};
static const struct type type_listing = STRUCT_TYPE(struct listing, listing_fields);
static const struct type *const type_listings = LIST_OF(&type_listing);

static int take_servers(struct server_search *search, const struct http_response *response, struct error *err)
{
    VEC(struct listing) listings = {0};
    if (http_response_check(response, err) < 0 ||
        json_decode(type_listings, buf_text(&response->body), response->body.len, JSON_FROM_PEER, &listings,
                    err) < 0)
        return -1;
    size_t found = 0;
    vec_each (listing, &listings) {
        /* A Nomad may have been given the same name. */
        if (!text_starts_with(listing->id, REGISTRATION_ID_PREFIX))
            continue;
        found++;
        AUTO(free_text) char *address = host_port_join(text_or_empty(listing->address), listing->port);
        if (server_link_add(search->link, address))
            log_info("agent", "found server %s in Consul", address);
    }
    type_clear(type_listings, &listings);
    return found ? 0 : error_of_kind(err, ERROR_UNAVAILABLE, "it lists no muster server");
}

static void ask(struct timer *timer);

static void on_answer(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct server_search *search = context;
    search->call = NULL;
    struct error err;
    bool failed = failure || take_servers(search, response, &err) < 0;
    if (failed && !search->has_complained)
        log_warn("agent", "still looking for the service \"%s\" in Consul: %s", search->service,
                 failure ? failure->error.message : err.message);
    search->has_complained = failed;
    if (failure || !blocking_query_index(response, CONSUL_INDEX_HEADER, &search->index))
        search->index = 0;
    timer_set_after(&search->pause, PAUSE, ask);
}

static void ask(struct timer *timer)
{
    struct server_search *search = CONTAINER_OF(timer, struct server_search, pause);
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, "/v1/catalog/service/");
    http_add_path(&target, search->service);
    buf_add_text(&target, "?tag=rpc&stale");
    blocking_query_hold(&target, search->index, WAIT);
    struct http_call_options options = {
        .target = target.data, .timeout = WAIT + MINUTE, .max_body_bytes = 1 << 20, .long_lived = true};
    search->call = http_call_start(search->consul, &options, on_answer, search);
}

struct server_search *server_search_start(struct http_client *consul, const char *service,
                                          struct server_link *link)
{
    struct server_search *search = NEW(struct server_search);
    *search = (struct server_search){.consul = consul, .service = service, .link = link};
    ask(&search->pause);
    return search;
}

void server_search_stop(struct server_search *search)
{
    if (!search)
        return;
    http_call_cancel(search->call);
    timer_stop(&search->pause);
    free(search);
}
