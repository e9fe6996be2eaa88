#include "model/mesh_feed.h"

#include "base/encoding.h"
#include "base/hash.h"

#include <inttypes.h>
#include <string.h>

#define AT(member) offsetof(struct mesh_identity, member)
static const struct field identity_fields[] = {
    {"Roots", NULL, &type_string, AT(roots)},
    {"Certificate", NULL, &type_string, AT(certificate)},
    {"Key", NULL, &type_string, AT(key)},
    {0},
};
#undef AT
const struct type type_mesh_identity = STRUCT_TYPE(struct mesh_identity, identity_fields);

static const struct field rule_fields[] = {
    {"Source", NULL, &type_string, offsetof(struct mesh_rule, source)},
    {"Allows", NULL, &type_bool, offsetof(struct mesh_rule, allows)},
    {0},
};
static const struct type type_rule = STRUCT_TYPE(struct mesh_rule, rule_fields);

#define AT(member) offsetof(struct mesh_intentions, member)
static const struct field intentions_fields[] = {
    {"AreKnown", NULL, &type_bool, AT(are_known)},
    {"Rules", NULL, LIST_OF(&type_rule), AT(rules)},
    {"AllowOthers", NULL, &type_bool, AT(allow_others)},
    {0},
};
#undef AT
const struct type type_mesh_intentions = STRUCT_TYPE(struct mesh_intentions, intentions_fields);

static const struct field instance_fields[] = {
    {"Address", NULL, &type_string, offsetof(struct mesh_instance, address)},
    {"Port", NULL, &type_int, offsetof(struct mesh_instance, port)},
    {0},
};
static const struct type type_instance = STRUCT_TYPE(struct mesh_instance, instance_fields);

static const struct field instances_fields[] = {
    {"AreKnown", NULL, &type_bool, offsetof(struct mesh_instances, are_known)},
    {"Healthy", NULL, LIST_OF(&type_instance), offsetof(struct mesh_instances, healthy)},
    {0},
};
const struct type type_mesh_instances = STRUCT_TYPE(struct mesh_instances, instances_fields);

#define AT(member) offsetof(struct mesh_upstream, member)
static const struct field upstream_fields[] = {
    {"Service", NULL, &type_string, AT(service)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"BindAddress", NULL, &type_string, AT(bind_address)},
    {"BindPort", NULL, &type_int, AT(bind_port)},
    {"Instances", NULL, &type_mesh_instances, AT(instances)},
    {0},
};
#undef AT
static const struct type type_mesh_upstream = STRUCT_TYPE(struct mesh_upstream, upstream_fields);

#define AT(member) offsetof(struct mesh_settings, member)
static const struct field settings_fields[] = {
    {"Version", NULL, &type_int, AT(version)},
    {"Service", NULL, &type_string, AT(service)},
    {"BindAddress", NULL, &type_string, AT(bind_address)},
    {"BindPort", NULL, &type_int, AT(bind_port)},
    {"LocalAddress", NULL, &type_string, AT(local_address)},
    {"LocalPort", NULL, &type_int, AT(local_port)},
    {"MetricsAddress", NULL, &type_string, AT(metrics_address)},
    {"Paths", NULL, LIST_OF(&type_registration_path), AT(paths)},
    {"Upstreams", NULL, LIST_OF(&type_mesh_upstream), AT(upstreams)},
    {"Identity", NULL, &type_mesh_identity, AT(identity)},
    {"Intentions", NULL, &type_mesh_intentions, AT(intentions)},
    {0},
};
#undef AT
const struct type type_mesh_settings = STRUCT_TYPE(struct mesh_settings, settings_fields);

char *mesh_feed_socket_name(const char *task)
{
    return text_format(".connect-%016" PRIx64 ".sock", hash_add_text(0, task));
}

void mesh_settings_from(const struct registration_proxy *proxy, struct mesh_settings *out)
{
    const struct value *bind_port = value_get(&proxy->config, "bind_port");
    *out = (struct mesh_settings){
        .version = MESH_FEED_VERSION,
        .service = text_dup(proxy->destination_service_name),
        .bind_address = text_dup(value_get_string(&proxy->config, "bind_address")),
        .bind_port = bind_port ? bind_port->integer : 0,
        .local_address = text_dup(proxy->local_service_address),
        .local_port = proxy->local_service_port,
        .metrics_address = text_dup(value_get_string(&proxy->config, "envoy_prometheus_bind_addr")),
    };
    type_copy(LIST_OF(&type_registration_path), &out->paths, &proxy->expose.paths);
    vec_each (upstream, &proxy->upstreams)
        *vec_add(&out->upstreams) = (struct mesh_upstream){
            .service = text_dup(upstream->destination_name),
            .datacenter = text_dup(upstream->datacenter),
            .bind_address = text_dup(text_or(upstream->local_bind_address, "127.0.0.1")),
            .bind_port = upstream->local_bind_port,
        };
}

void mesh_settings_inherit(struct mesh_settings *next, const struct mesh_settings *before)
{
    bool is_same_service = text_equal(next->service, before->service);
    if (is_same_service && text_is_empty(next->identity.key))
        type_copy(&type_mesh_identity, &next->identity, &before->identity);
    if (is_same_service && !next->intentions.are_known)
        type_copy(&type_mesh_intentions, &next->intentions, &before->intentions);
    vec_each (upstream, &next->upstreams)
        vec_each (earlier, &before->upstreams)
            if (!upstream->instances.are_known && text_equal(upstream->service, earlier->service) &&
                text_equal(upstream->datacenter, earlier->datacenter))
                type_copy(&type_mesh_instances, &upstream->instances, &earlier->instances);
}

bool mesh_intentions_allow(const struct mesh_intentions *intentions, const char *source)
{
    vec_each (rule, &intentions->rules)
        if (text_equal(rule->source, "*") || text_equal_nocase(rule->source, source))
            return rule->allows;
    return intentions->allow_others;
}

/* Reads `prefix` and then one segment. */
static bool read_segment(const char **at, const char *prefix, char *out, size_t size)
{
    const char *start = text_after(*at, prefix);
    if (!start)
        return false;
    size_t len = strcspn(start, "/?#");
    AUTO(buf_clear) struct buf segment = {0};
    if (len == 0 || !url_unescape(start, len, false, &segment) || segment.len >= size)
        return false;
    memcpy(out, segment.data, segment.len + 1);
    *at = start + len;
    return true;
}

bool mesh_name_parse(const char *uri, struct mesh_name *out)
{
    return read_segment(&uri, "spiffe://", out->trust_domain, sizeof out->trust_domain) &&
           read_segment(&uri, "/ns/default/dc/", out->datacenter, sizeof out->datacenter) &&
           read_segment(&uri, "/svc/", out->service, sizeof out->service) && *uri == '\0';
}
