#include "node/catalog_attributes.h"

#include "base/backoff.h"
#include "base/json.h"
#include "model/consul_config.h"

#include <inttypes.h>

#define FIRST_RETRY (100 * MILLISECOND)
#define LONGEST_RETRY (5 * SECOND)
#define REFRESH (5 * MINUTE) /* They change only when Consul is upgraded or set up anew. */

/* The parts of /v1/agent/self. */
struct consul_self {
    struct consul_identity {
        char *datacenter, *name, *revision, *version;
        bool is_server;
    } config;
    struct consul_settings {
        bool has_connect;
        int64_t grpc_port;
    } settings;
};

static const struct field identity_fields[] = {
    {"Datacenter", NULL, &type_string, offsetof(struct consul_identity, datacenter)},
    {"NodeName", NULL, &type_string, offsetof(struct consul_identity, name)},
    {"Revision", NULL, &type_string, offsetof(struct consul_identity, revision)},
    {"Version", NULL, &type_string, offsetof(struct consul_identity, version)},
    {"Server", NULL, &type_bool, offsetof(struct consul_identity, is_server)},
    {0},
};
static const struct type type_identity = STRUCT_TYPE(struct consul_identity, identity_fields);

static const struct field settings_fields[] = {
    {"ConnectEnabled", NULL, &type_bool, offsetof(struct consul_settings, has_connect)},
    {"GRPCPort", NULL, &type_int, offsetof(struct consul_settings, grpc_port)},
    {0},
};
static const struct type type_settings = STRUCT_TYPE(struct consul_settings, settings_fields);

static const struct field self_fields[] = {
    {"Config", NULL, &type_identity, offsetof(struct consul_self, config)},
    {"DebugConfig", NULL, &type_settings, offsetof(struct consul_self, settings)},
    {0},
};
static const struct type type_consul_self = STRUCT_TYPE(struct consul_self, self_fields);
DEFINE_CLEAR(consul_self_clear, struct consul_self, type_consul_self)

static void publish(struct catalog_attributes *attributes, const struct consul_self *self)
{
    AUTO(free_text) char *grpc_port = text_format("%" PRId64, self->settings.grpc_port);
    const char *const pairs[][2] = {
        {"consul.connect", self->settings.has_connect ? "true" : "false"},
        {"consul.datacenter", self->config.datacenter},
        {"consul.ft.namespaces", "false"},
        {"consul.grpc", grpc_port},
        {"consul.revision", self->config.revision},
        {"consul.server", self->config.is_server ? "true" : "false"},
        {"consul.sku", text_ends_with(text_or_empty(self->config.version), "+ent") ? "ent" : "oss"},
        {"consul.version", self->config.version},
        {"unique.consul.name", self->config.name},
    };
    struct strmap *known = &attributes->node->attributes;
    bool changed = false;
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        if (text_is_empty(pairs[i][1]) || text_equal(strmap_get(known, pairs[i][0]), pairs[i][1]))
            continue;
        strmap_set(known, pairs[i][0], pairs[i][1]);
        changed = true;
    }
    if (changed)
        attributes->changed(attributes->context);
}

static void ask(struct timer *timer);

static void on_reply(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct catalog_attributes *attributes = context;
    attributes->call = NULL;
    AUTO(consul_self_clear) struct consul_self self = {0};
    if (failure || response->status != 200 ||
        json_decode(&type_consul_self, response->body.data, response->body.len, 0, &self, NULL) < 0) {
        nanos pause = backoff(FIRST_RETRY, attributes->failures, LONGEST_RETRY);
        attributes->failures++;
        /* A token without agent:read is refused every time, and Consul logs each. */
        timer_set_after(&attributes->timer, !failure && response->status == 403 ? REFRESH : pause, ask);
        return;
    }
    attributes->failures = 0;
    timer_set_after(&attributes->timer, REFRESH, ask);
    publish(attributes, &self);
}

static void ask(struct timer *timer)
{
    struct catalog_attributes *attributes = CONTAINER_OF(timer, struct catalog_attributes, timer);
    struct http_call_options options = {.target = "/v1/agent/self", .timeout = 10 * SECOND};
    attributes->call = http_call_start(attributes->consul, &options, on_reply, attributes);
}

void catalog_attributes_begin(struct catalog_attributes *attributes, bool uses_consul)
{
    if (attributes->has_begun)
        return;
    attributes->has_begun = true;
    if (uses_consul) {
        ask(&attributes->timer);
        return;
    }
    /* Nomad's sidecars ask for a gRPC port. muster's need none, and this one is Consul's usual. */
    const struct node *node = attributes->node;
    publish(attributes, &(struct consul_self){{node->datacenter, node->name, .version = CONSUL_VERSION},
                                              {.has_connect = true, .grpc_port = 8502}});
}

void catalog_attributes_stop(struct catalog_attributes *attributes)
{
    http_call_cancel(TAKE(attributes->call));
    timer_stop(&attributes->timer);
}
