#include "api/consul/definitions.h"

#include "api/consul/check_definition.h"
#include "base/address.h"
#include "base/json.h"
#include "model/registration_mark.h"

#include <string.h>

enum {
    META_MAX_PAIRS = 64,
    META_KEY_MAX_BYTES = 128,
    META_VALUE_MAX_BYTES = 512,
    WEIGHT_MAX = 65535,
    CHECKS_MAX = 256
};

struct check_requests {
    VEC_OF(struct check_request);
};

struct connect_request {
    bool native;
    struct service_request *sidecar;
};

struct service_request {
    struct registration service; /* For the members that are the same. */
    struct registration_weights *weights;
    struct connect_request connect;
    struct check_request check;
    struct check_requests checks;
    char *token;
};

static const struct type type_service_request;

#define AT(member) offsetof(struct connect_request, member)
static const struct field connect_fields[] = {
    {"Native", NULL, &type_bool, AT(native)},
    {"SidecarService", NULL, POINTER_TO(&type_service_request), AT(sidecar)},
    {"sidecar_service", NULL, POINTER_TO(&type_service_request), AT(sidecar), .flags = FIELD_ALIAS},
    {0},
};
#undef AT
static const struct type type_connect_request = STRUCT_TYPE(struct connect_request, connect_fields);

#define AT(member) offsetof(struct service_request, member)
static const struct field service_fields[] = {
    {"Kind", NULL, &type_string, AT(service.kind)},
    {"ID", NULL, &type_string, AT(service.id)},
    {"Name", NULL, &type_string, AT(service.name)},
    {"Service", NULL, &type_string, AT(service.name), .flags = FIELD_ALIAS},
    {"Tags", NULL, &type_strlist, AT(service.tags)},
    {"Meta", NULL, &type_strmap, AT(service.meta)},
    {"Address", NULL, &type_string, AT(service.address)},
    {"Port", NULL, &type_int, AT(service.port)},
    {"TaggedAddresses", NULL, MAP_TO(&type_tagged_address), AT(service.tagged_addresses)},
    {"tagged_addresses", NULL, MAP_TO(&type_tagged_address), AT(service.tagged_addresses),
     .flags = FIELD_ALIAS},
    {"EnableTagOverride", NULL, &type_bool, AT(service.enable_tag_override)},
    {"enable_tag_override", NULL, &type_bool, AT(service.enable_tag_override), .flags = FIELD_ALIAS},
    {"Proxy", NULL, POINTER_TO(&type_registration_proxy), AT(service.proxy)},
    {"Weights", NULL, POINTER_TO(&type_registration_weights), AT(weights)},
    {"Connect", NULL, &type_connect_request, AT(connect)},
    {"Check", NULL, &type_check_request, AT(check)},
    {"Checks", NULL, LIST_OF(&type_check_request), AT(checks)},
    {"Token", NULL, &type_string, AT(token)},
    {0},
};
#undef AT
static const struct type type_service_request = STRUCT_TYPE(struct service_request, service_fields);

struct node_request {
    struct catalog_node node;
    bool skip_node_update;
    struct service_request service;
    struct check_request check;
    struct check_requests checks;
};

#define AT(member) offsetof(struct node_request, member)
static const struct field node_fields[] = {
    {"ID", NULL, &type_string, AT(node.shown_id)},
    {"Node", NULL, &type_string, AT(node.name)},
    {"Address", NULL, &type_string, AT(node.address)},
    {"Datacenter", NULL, &type_string, AT(node.datacenter)},
    {"TaggedAddresses", NULL, &type_strmap, AT(node.tagged_addresses)},
    {"NodeMeta", NULL, &type_strmap, AT(node.meta)},
    {"SkipNodeUpdate", NULL, &type_bool, AT(skip_node_update)},
    {"Service", NULL, &type_service_request, AT(service)},
    {"Check", NULL, &type_check_request, AT(check)},
    {"Checks", NULL, LIST_OF(&type_check_request), AT(checks)},
    {0},
};
#undef AT
static const struct type type_node_request = STRUCT_TYPE(struct node_request, node_fields);

DEFINE_CLEAR(service_request_clear, struct service_request, type_service_request)
DEFINE_CLEAR(check_request_clear, struct check_request, type_check_request)
DEFINE_CLEAR(node_request_clear, struct node_request, type_node_request)

int definition_decode(const struct type *type, const struct buf *body, unsigned flags, void *value,
                      struct error *err)
{
    if (json_decode(type, buf_text(body), body->len, flags, value, err) < 0)
        return error_wrap(err, "Request decode failed");
    return 0;
}

static const char *problem_with_meta(const char *key, const char *value)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!*key || key[strspn(key, allowed)])
        return "a key has only letters, digits, \"_\" and \"-\"";
    if (text_starts_with(key, "consul-"))
        return "the prefix \"consul-\" is reserved";
    if (strlen(key) > META_KEY_MAX_BYTES || strlen(text_or_empty(value)) > META_VALUE_MAX_BYTES)
        return "the limit is 128 bytes for a key, and 512 for a value";
    return NULL;
}

static int check_meta(const struct strmap *meta, struct error *err)
{
    if (meta->len > META_MAX_PAIRS)
        return error_of_kind(err, ERROR_INVALID, "Invalid Service Meta: more than %d pairs", META_MAX_PAIRS);
    vec_each (pair, meta) {
        const char *problem = problem_with_meta(pair->key, pair->value);
        if (problem)
            return error_of_kind(err, ERROR_INVALID, "Invalid Service Meta: \"%.200s\": %s", pair->key,
                                 problem);
    }
    return 0;
}

static const char *problem_with_service(const struct service_request *request)
{
    const struct registration *service = &request->service;
    const struct registration_weights *weights = request->weights;
    bool is_proxy = text_equal(service->kind, REGISTRATION_KIND_PROXY);
    struct ip ip;
    if (text_is_empty(service->name))
        return "Missing service name";
    if (ip_parse(text_or_empty(service->address), &ip) && ip_is_any(&ip))
        return "Invalid service address";
    if (weights && (weights->passing < 1 || weights->passing > WEIGHT_MAX || weights->warning < 0 ||
                    weights->warning > WEIGHT_MAX))
        return "Invalid Weights: Passing must be from 1 to 65535, and Warning from 0";
    if (!is_proxy && !text_is_empty(service->kind))
        return "Invalid Kind: muster has no gateways, only \"" REGISTRATION_KIND_PROXY "\"";
    if (is_proxy && (!service->proxy || text_is_empty(service->proxy->destination_service_name)))
        return "Proxy.DestinationServiceName must be non-empty for Connect proxy services";
    if (is_proxy && request->connect.native)
        return "A Proxy cannot also be Connect Native";
    return NULL;
}

/* Moves all but the checks and the sidecar out of the request. */
static int take_service(struct service_request *request, struct registration *service, struct error *err)
{
    const char *problem = problem_with_service(request);
    if (problem)
        return error_of_kind(err, ERROR_INVALID, "%s", problem);
    *service = request->service;
    request->service = (struct registration){0};
    if (text_is_empty(service->id))
        text_set(&service->id, service->name);
    if (request->weights)
        service->weights = *request->weights;
    if (request->connect.native)
        service->connect = mem_dup(&(struct registration_connect){true}, sizeof *service->connect);
    if (text_is_empty(service->kind))
        type_free(&type_registration_proxy, TAKE(service->proxy));
    if (service->proxy)
        vec_each (upstream, &service->proxy->upstreams)
            if (text_is_empty(upstream->destination_type))
                text_set(&upstream->destination_type, "service");
    return check_meta(&service->meta, err);
}

/* Puts the lone check, if there is one, before the list. */
static int join_checks(struct check_request *lone, struct check_requests *checks, struct error *err)
{
    if (!type_is_empty(&type_check_request, lone)) {
        *vec_insert(checks, 0) = *lone;
        *lone = (struct check_request){0};
    }
    if (checks->len > CHECKS_MAX)
        return error_of_kind(err, ERROR_INVALID, "more checks than the limit of %d", CHECKS_MAX);
    return 0;
}

static char *default_check_id(const struct registration *service, size_t at, size_t count)
{
    return count == 1 ? text_format("service:%s", service->id)
                      : text_format("service:%s:%zu", service->id, at + 1);
}

static int take_checks(struct service_request *request, struct registration *service, struct error *err)
{
    if (join_checks(&request->check, &request->checks, err) < 0)
        return -1;
    AUTO(free_text) char *name = text_format("Service '%s' check", service->name);
    for (size_t at = 0; at < request->checks.len; at++) {
        const struct check_request *given = &request->checks.items[at];
        AUTO(free_text) char *id = default_check_id(service, at, request->checks.len);
        struct health_check *check = vec_add(&service->checks);
        if (check_request_describe(given, id, name, check, err) < 0 ||
            check_request_define(given, &check->definition, err) < 0)
            return -1;
    }
    return 0;
}

static void default_text(char **holder, const char *text)
{
    if (text_is_empty(*holder))
        text_set(holder, text);
}

static void inherit(const struct registration *parent, struct registration *sidecar)
{
    AUTO(free_text) char *name = text_format("%s" REGISTRATION_SIDECAR_SUFFIX, parent->name);
    text_replace(&sidecar->id, text_format("%s" REGISTRATION_SIDECAR_SUFFIX, parent->id));
    default_text(&sidecar->name, name);
    default_text(&sidecar->address, parent->address);
    text_set(&sidecar->kind, REGISTRATION_KIND_PROXY);
    if (sidecar->tags.len == 0)
        strlist_add_all(&sidecar->tags, &parent->tags);
    if (sidecar->meta.len == 0)
        strmap_set_all(&sidecar->meta, &parent->meta);

    if (!sidecar->proxy)
        sidecar->proxy = NEW(struct registration_proxy);
    struct registration_proxy *proxy = sidecar->proxy;
    default_text(&proxy->destination_service_name, parent->name);
    default_text(&proxy->destination_service_id, parent->id);
    default_text(&proxy->local_service_address, "127.0.0.1");
    if (proxy->local_service_port == 0)
        proxy->local_service_port = parent->port;
}

static void add_default_checks(const struct registration *parent, struct registration *sidecar)
{
    vec_push(&sidecar->checks, (struct health_check){
                                   .id = default_check_id(sidecar, 0, 2),
                                   .name = text_dup("Connect Sidecar Listening"),
                                   .definition = {.kind = HEALTH_KIND_TCP,
                                                  .interval = 10 * SECOND,
                                                  .timeout = 10 * SECOND,
                                                  .host = text_dup(text_or(sidecar->address, "127.0.0.1"))},
                               });
    vec_push(&sidecar->checks,
             (struct health_check){
                 .id = default_check_id(sidecar, 1, 2),
                 .name = text_format("Connect Sidecar Aliasing %s", parent->id),
                 .definition = {.kind = HEALTH_KIND_ALIAS, .alias_service_id = text_dup(parent->id)},
             });
}

static int take_sidecar(struct service_request *request, struct registration *parent, struct error *err)
{
    if (!text_is_empty(request->service.id) || request->connect.sidecar)
        return error_of_kind(err, ERROR_INVALID, "A SidecarService cannot have an ID, or a SidecarService");
    inherit(parent, &request->service);
    struct registration *sidecar = parent->sidecar = NEW(struct registration);
    if (take_service(request, sidecar, err) < 0 || take_checks(request, sidecar, err) < 0)
        return error_wrap(err, "SidecarService");
    if (sidecar->checks.len == 0)
        add_default_checks(parent, sidecar);
    return 0;
}

int definition_read_service(const struct buf *body, struct registration *service, struct error *err)
{
    AUTO(service_request_clear) struct service_request request = {0};
    if (definition_decode(&type_service_request, body, JSON_STRICT, &request, err) < 0 ||
        take_service(&request, service, err) < 0 || take_checks(&request, service, err) < 0)
        return -1;
    if (service->proxy && service->port == 0)
        return error_of_kind(err, ERROR_INVALID, "Port must be set for a Connect proxy");
    return request.connect.sidecar ? take_sidecar(request.connect.sidecar, service, err) : 0;
}

int definition_read_check(const struct buf *body, struct placed_check *placed, struct error *err)
{
    AUTO(check_request_clear) struct check_request request = {0};
    if (definition_decode(&type_check_request, body, JSON_STRICT, &request, err) < 0)
        return -1;
    if (text_is_empty(request.name))
        return error_of_kind(err, ERROR_INVALID, "Missing check name");
    placed->service_id = TAKE(request.service_id);
    if (check_request_describe(&request, request.name, NULL, &placed->check, err) < 0)
        return -1;
    return check_request_define(&request, &placed->check.definition, err);
}

/* Not strict, because programs send back what they read, with indexes and all. */
int definition_read_on_node(const struct buf *body, struct catalog_write *write, struct error *err)
{
    AUTO(node_request_clear) struct node_request request = {0};
    if (definition_decode(&type_node_request, body, 0, &request, err) < 0 ||
        join_checks(&request.check, &request.checks, err) < 0)
        return -1;
    write->operation = CATALOG_REGISTER_ON_NODE;
    write->node = request.node;
    request.node = (struct catalog_node){0};
    write->keeps_node = request.skip_node_update;

    /* Go's client sends these zeroed when they are not set. */
    if (request.service.weights && type_is_empty(&type_registration_weights, request.service.weights))
        free(TAKE(request.service.weights));
    if (!type_is_empty(&type_service_request, &request.service) &&
        take_service(&request.service, &write->service, err) < 0)
        return -1;
    vec_each (given, &request.checks) {
        struct placed_check *placed = vec_add(&write->checks);
        placed->service_id = TAKE(given->service_id);
        placed->check.output = TAKE(given->output);
        if (check_request_describe(given, given->name, NULL, &placed->check, err) < 0)
            return -1;
    }
    return 0;
}
