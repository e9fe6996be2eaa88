/* What templates read from Consul's API: keys, services, nodes and certificates. */
#include "base/encoding.h"
#include "lang/template/library.h"
#include "lang/template/lookup.h"

#include <string.h>

enum {
    NAME_MAX_BYTES = 4096
};

static const struct shape address_shape[] = {{"Address"}, {"Port", SHAPE_INT}, {0}};
static const struct shape weights_shape[] = {{"Passing", SHAPE_INT}, {"Warning", SHAPE_INT}, {0}};

static const struct shape check_shape[] = {
    {"Node"},
    {"CheckID"},
    {"Name"},
    {"Status"},
    {"Notes"},
    {"Output"},
    {"ServiceID"},
    {"ServiceName"},
    {"ServiceTags", SHAPE_STRINGS},
    {"Type"},
    {"Definition", SHAPE_AS_IT_IS},
    {"CreateIndex", SHAPE_INT},
    {"ModifyIndex", SHAPE_INT},
    {0},
};

static const struct shape instance_shape[] = {
    {"Node", SHAPE_TEXT, "Node"},
    {"NodeID", SHAPE_TEXT, "Node", "ID"},
    {"NodeAddress", SHAPE_TEXT, "Node", "Address"},
    {"NodeTaggedAddresses", SHAPE_STRING_MAP, "Node", "TaggedAddresses"},
    {"NodeMeta", SHAPE_STRING_MAP, "Node", "Meta"},
    {"ServiceMeta", SHAPE_STRING_MAP, "Service", "Meta"},
    {"Address", SHAPE_TEXT, "Service"},
    {"ServiceTaggedAddresses", SHAPE_RECORD_MAP, "Service", "TaggedAddresses", address_shape},
    {"ID", SHAPE_TEXT, "Service"},
    {"Name", SHAPE_TEXT, "Service", "Service"},
    {"Tags", SHAPE_SORTED_STRINGS, "Service"},
    {"Checks", SHAPE_RECORD_LIST, .fields = check_shape},
    {"Status"},
    {"Port", SHAPE_INT, "Service"},
    {"Weights", SHAPE_RECORD, "Service", .fields = weights_shape},
    {0},
};

static const struct shape node_shape[] = {
    {"ID"},
    {"Node"},
    {"Address"},
    {"Datacenter"},
    {"TaggedAddresses", SHAPE_STRING_MAP},
    {"Meta", SHAPE_STRING_MAP},
    {0},
};

static const struct shape node_service_shape[] = {
    {"ID"},
    {"Service"},
    {"Tags", SHAPE_SORTED_STRINGS},
    {"Meta", SHAPE_STRING_MAP},
    {"Port", SHAPE_INT},
    {"Address"},
    {"EnableTagOverride", SHAPE_BOOL},
    {0},
};

static const struct shape pair_shape[] = {
    {"Path", .from = "Key"},
    {"Key"},
    {"Value"},
    {"CreateIndex", SHAPE_INT},
    {"ModifyIndex", SHAPE_INT},
    {"LockIndex", SHAPE_INT},
    {"Flags", SHAPE_INT},
    {"Session"},
    {0},
};

static const struct shape leaf_shape[] = {
    {"SerialNumber"},
    {"CertPEM"},
    {"PrivateKeyPEM"},
    {"Service"},
    {"ServiceURI"},
    {"ValidAfter", SHAPE_TIME},
    {"ValidBefore", SHAPE_TIME},
    {"CreateIndex", SHAPE_INT},
    {"ModifyIndex", SHAPE_INT},
    {0},
};

static const struct shape root_shape[] = {
    {"ID"},
    {"Name"},
    {"RootCertPEM", .from = "RootCert"},
    {"Active", SHAPE_BOOL},
    {"CreateIndex", SHAPE_INT},
    {"ModifyIndex", SHAPE_INT},
    {0},
};

/* A function's argument, "<name>@<datacenter>~<near>|<filter>", and the request that it becomes. */
struct request {
    const char *label;
    char *name;
    const char *datacenter, *near, *filter, *tag;
    bool recurses;
};

static struct request read_request(struct render *r, const char *kind, struct args args, bool is_key)
{
    const char *text = args.count > 0 ? args.at[0]->text : "";
    if (args.count > 0 && args.at[0]->len > NAME_MAX_BYTES) {
        render_fail(r, "the name is longer than the limit of %d bytes", NAME_MAX_BYTES);
        text = "";
    }
    struct request request = {lookup_label(r, kind, text), arena_text(r->arena, text, strlen(text))};
    if (!is_key) {
        request.filter = lookup_cut(request.name, '|');
        request.near = lookup_cut(request.name, '~');
    }
    request.datacenter = lookup_cut(request.name, '@');
    request.name += is_key && request.name[0] == '/';
    return request;
}

static void add_parameter(struct buf *target, const char *name, const char *value)
{
    if (text_is_empty(value))
        return;
    buf_printf(target, "%c%s=", strchr(target->data, '?') ? '&' : '?', name);
    buf_add_url_escaped(target, value);
}

static const struct datum *ask(struct render *r, const char *route, const char *name,
                               const struct request *request)
{
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, route);
    AUTO(free_text) char *segments = text_dup(name);
    for (char *rest = segments, *segment; (segment = strsep(&rest, "/"));) {
        if (text_equal(segment, "..") || text_equal(segment, "."))
            return render_fail(r, "a name cannot hold \"%s\" between slashes", segment);
        buf_add_url_escaped(&target, segment);
        buf_add_text(&target, rest ? "/" : "");
    }
    add_parameter(&target, "recurse", request->recurses ? "true" : NULL);
    add_parameter(&target, "dc", request->datacenter);
    add_parameter(&target, "near", request->near);
    add_parameter(&target, "tag", request->tag);
    return lookup_ask(r, (struct template_query){QUERY_CONSUL, target.data, .label = request->label});
}

/* ---- Keys ---- */

static const struct datum *value_of(struct render *r, const struct datum *pair)
{
    const char *encoded = datum_get_text(pair, "Value");
    AUTO(buf_clear) struct buf value = {0};
    base64_decode(encoded, strlen(encoded), &value);
    render_spend(r, value.len / BYTES_PER_STEP);
    return datum_string(r->arena, value.data, value.len);
}

enum absence {
    WAITS,
    IS_REPORTED,
    HAS_DEFAULT
};

static const struct datum *run_key(struct render *r, struct args args)
{
    struct request request = read_request(r, args.variant == WAITS ? "kv.block" : "kv.get", args, true);
    const struct datum *answer = *request.name ? ask(r, "/v1/kv/", request.name, &request) : &datum_nothing;
    const struct datum *value = lookup_count(answer) > 0 ? value_of(r, answer->items[0]) : NULL;
    if (args.variant == IS_REPORTED)
        return datum_bool(value);
    if (args.variant == HAS_DEFAULT)
        return value && value->len > 0 ? value : args.at[1];
    if (!value && *request.name)
        lookup_await(r, request.label);
    return value ? value : &datum_empty_text;
}

enum listing {
    DESCENDS = 1 << 0,
    NEEDS_SOME = 1 << 1
};

static const struct datum *run_list_keys(struct render *r, struct args args)
{
    struct datum *pairs = datum_new(r->arena, DATUM_LIST, NULL);
    if (args.at[0]->len == 0)
        return pairs;
    struct request request = read_request(r, "kv.list", args, true);
    request.recurses = true;
    const struct datum *answer = ask(r, "/v1/kv/", request.name, &request);
    for (size_t i = 0; i < lookup_count(answer) && render_spend(r, 4); i++) {
        const char *key = text_or_empty(text_after(datum_get_text(answer->items[i], "Key"), request.name));
        key += strspn(key, "/");
        if (!*key || text_ends_with(key, "/") || (!(args.variant & DESCENDS) && strchr(key, '/')))
            continue;
        struct datum *pair = shape_record(r, pair_shape, answer->items[i]);
        shape_set(pair, "Key", datum_text(r->arena, key));
        shape_set(pair, "Value", value_of(r, answer->items[i]));
        datum_append(r->arena, pairs, pair);
    }
    if (pairs->len == 0 && (args.variant & NEEDS_SOME))
        lookup_await(r, request.label);
    return pairs;
}

/* ---- Services ---- */

/* From best to worst. */
static const char *const statuses[] = {"passing", "warning", "critical", "maintenance"};

static size_t status_number(const char *status)
{
    size_t number = 0;
    while (number < ARRAY_LEN(statuses) && !text_equal(statuses[number], status))
        number++;
    return number;
}

static size_t worst_status(const struct datum *checks)
{
    size_t worst = 0;
    for (size_t i = 0; i < lookup_count(checks); i++) {
        const char *id = datum_get_text(checks->items[i], "CheckID");
        bool is_maintenance =
            text_equal(id, "_node_maintenance") || text_starts_with(id, "_service_maintenance:");
        size_t number =
            status_number(is_maintenance ? "maintenance" : datum_get_text(checks->items[i], "Status"));
        worst = MAX(worst, number < ARRAY_LEN(statuses) ? number : status_number("critical"));
    }
    return worst;
}

/* A bit for each status that the filter lets through. */
static unsigned read_filter(struct render *r, const char *filter)
{
    AUTO(strlist_clear) struct strlist words = {0};
    strlist_split(&words, text_or(filter, "passing"), ',');
    unsigned wanted = 0;
    vec_each (word, &words) {
        size_t number = status_number(text_trim(*word));
        if (number == ARRAY_LEN(statuses) && **word && !text_equal(*word, "any"))
            render_fail(r, "a filter lists any, passing, warning, critical or maintenance");
        wanted |= text_equal(*word, "any") ? ~0U : 1U << number;
    }
    return wanted;
}

/* The variant says whether it asks for Connect's instances. */
static const struct datum *run_service(struct render *r, struct args args)
{
    struct datum *instances = datum_new(r->arena, DATUM_LIST, NULL);
    if (args.count == 0 || args.at[0]->len == 0)
        return instances;
    struct request request = read_request(r, args.variant ? "health.connect" : "health.service", args, false);
    unsigned wanted = read_filter(r, args.count == 2 ? args.at[1]->text : request.filter);
    const char *name = lookup_service_name(r, request.name, &request.tag);
    const struct datum *answer =
        r->failed ? NULL
                  : ask(r, args.variant ? "/v1/health/connect/" : "/v1/health/service/", name, &request);
    for (size_t i = 0; i < lookup_count(answer) && render_spend(r, 20); i++) {
        size_t status = worst_status(datum_get(answer->items[i], "Checks"));
        if (!(wanted & 1U << status))
            continue;
        struct datum *instance = shape_record(r, instance_shape, answer->items[i]);
        shape_set(instance, "Status", datum_text(r->arena, statuses[status]));
        if (!*datum_get_text(instance, "Address"))
            shape_set(instance, "Address", datum_get(instance, "NodeAddress"));
        datum_append(r->arena, instances, instance);
    }
    if (text_is_empty(request.near))
        shape_sort(instances, "Node", "ID");
    return instances;
}

static const struct datum *run_services(struct render *r, struct args args)
{
    static const struct shape summary_shape[] = {{"Name"}, {"Tags", SHAPE_SORTED_STRINGS}, {0}};
    struct request request = read_request(r, "catalog.services", args, false);
    const struct datum *answer = ask(r, "/v1/catalog/services", "", &request);
    struct datum *services = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; answer && answer->kind == DATUM_MAP && i < answer->len && !r->failed; i++) {
        struct datum *json = datum_new(r->arena, DATUM_MAP, NULL);
        datum_add(r->arena, json, "Name", datum_text(r->arena, answer->members[i].key));
        datum_add(r->arena, json, "Tags", answer->members[i].value);
        datum_append(r->arena, services, shape_record(r, summary_shape, json));
    }
    return services;
}

/* ---- Nodes, datacenters and certificates ---- */

/* The items of a list, or the values of a map. */
static struct datum *shape_all(struct render *r, const struct shape *shape, const struct datum *json)
{
    struct datum *records = datum_new(r->arena, DATUM_LIST, NULL);
    for (size_t i = 0; json && json->kind >= DATUM_LIST && i < json->len && render_spend(r, 20); i++)
        datum_append(r->arena, records, shape_record(r, shape, datum_at(json, i)));
    return records;
}

static const struct datum *run_nodes(struct render *r, struct args args)
{
    struct request request = read_request(r, "catalog.nodes", args, false);
    struct datum *nodes = shape_all(r, node_shape, ask(r, "/v1/catalog/nodes", "", &request));
    if (text_is_empty(request.near))
        shape_sort(nodes, "Node", "Address");
    return nodes;
}

static const struct datum *run_node(struct render *r, struct args args)
{
    struct request request = read_request(r, "catalog.node", args, false);
    const char *name = request.name;
    if (!*name) {
        const struct datum *self = ask(r, "/v1/agent/self", "", &(struct request){request.label});
        const struct datum *config = self ? datum_get(self, "Config") : NULL;
        name = config ? datum_get_text(config, "NodeName") : "";
    }
    const struct datum *answer = *name ? ask(r, "/v1/catalog/node/", name, &request) : &datum_nothing;
    if (!answer || answer->kind == DATUM_NOTHING)
        return answer;
    const struct datum *node = datum_get(answer, "Node");
    struct datum *services = shape_all(r, node_service_shape, datum_get(answer, "Services"));
    shape_sort(services, "Service", "ID");
    struct datum *result = datum_new(r->arena, DATUM_RECORD, NULL);
    datum_add(r->arena, result, "Node", node ? shape_record(r, node_shape, node) : &datum_nil);
    datum_add(r->arena, result, "Services", services);
    return result;
}

static const struct datum *run_datacenters(struct render *r, UNUSED struct args args)
{
    const struct datum *answer =
        ask(r, "/v1/catalog/datacenters", "", &(struct request){"catalog.datacenters"});
    struct datum *names = datum_new(r->arena, DATUM_LIST, &datum_strings);
    for (size_t i = 0; i < lookup_count(answer); i++)
        if (answer->items[i]->kind == DATUM_STRING)
            datum_append(r->arena, names, answer->items[i]);
    return library_sort(r, names) ? names : NULL;
}

static const struct datum *run_roots(struct render *r, UNUSED struct args args)
{
    const struct datum *answer =
        ask(r, "/v1/agent/connect/ca/roots", "", &(struct request){"connect.caroots"});
    return shape_all(r, root_shape, answer ? datum_get(answer, "Roots") : NULL);
}

static const struct datum *run_leaf(struct render *r, struct args args)
{
    struct request request = read_request(r, "connect.caleaf", args, false);
    const struct datum *answer = ask(r, "/v1/agent/connect/ca/leaf/", request.name, &request);
    if (answer && answer->kind == DATUM_MAP)
        return shape_record(r, leaf_shape, answer);
    lookup_await(r, request.label);
    return &datum_nothing;
}

const struct template_function template_consul_functions[] = {
    {"key", "s", run_key, WAITS, FUNCTION_IS_SLOW},
    {"keyExists", "s", run_key, IS_REPORTED, FUNCTION_IS_SLOW},
    {"keyOrDefault", "ss", run_key, HAS_DEFAULT},
    {"ls", "s", run_list_keys, .flags = FUNCTION_IS_SLOW},
    {"safeLs", "s", run_list_keys, NEEDS_SOME, FUNCTION_IS_SLOW},
    {"tree", "s", run_list_keys, DESCENDS, FUNCTION_IS_SLOW},
    {"safeTree", "s", run_list_keys, DESCENDS | NEEDS_SOME, FUNCTION_IS_SLOW},
    {"service", "?ss", run_service, false, FUNCTION_IS_SLOW},
    {"connect", "?ss", run_service, true, FUNCTION_IS_SLOW},
    {"services", "?s", run_services, .flags = FUNCTION_IS_SLOW},
    {"nodes", "?s", run_nodes, .flags = FUNCTION_IS_SLOW},
    {"node", "?s", run_node, .flags = FUNCTION_IS_SLOW},
    {"datacenters", "?b", run_datacenters},
    {"caRoots", "", run_roots},
    {"caLeaf", "s", run_leaf, .flags = FUNCTION_IS_SLOW},
    {0},
};
