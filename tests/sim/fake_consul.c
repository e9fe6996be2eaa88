#include "sim/fake_consul.h"

#include "base/encoding.h"
#include "base/json.h"

#include <string.h>

/* The keys that Consul 1.7.3 takes, of those that muster might send. */
struct sent_check {
    char *id, *name, *http, *tcp, *grpc, *alias, *method, *body;
    enum health_status status;
    nanos interval, timeout, ttl;
    int64_t success_before_passing, failures_before_critical;
    bool tls_skip_verify, grpc_use_tls;
    struct value header;
};

struct sent_service {
    struct registration own;
    VEC(struct sent_check) checks;
    struct sent_connect {
        bool native;
        struct sent_service *sidecar;
    } connect;
};

#define AT(member) offsetof(struct sent_check, member)
static const struct field check_fields[] = {
    {"CheckID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Status", NULL, &type_health_status, AT(status)},
    {"HTTP", NULL, &type_string, AT(http)},
    {"TCP", NULL, &type_string, AT(tcp)},
    {"GRPC", NULL, &type_string, AT(grpc)},
    {"AliasService", NULL, &type_string, AT(alias)},
    {"Method", NULL, &type_string, AT(method)},
    {"Body", NULL, &type_string, AT(body)},
    {"Header", NULL, &type_value, AT(header)},
    {"Interval", NULL, &type_duration_text, AT(interval)},
    {"Timeout", NULL, &type_duration_text, AT(timeout)},
    {"TTL", NULL, &type_duration_text, AT(ttl)},
    {"SuccessBeforePassing", NULL, &type_int, AT(success_before_passing)},
    {"FailuresBeforeCritical", NULL, &type_int, AT(failures_before_critical)},
    {"TLSSkipVerify", NULL, &type_bool, AT(tls_skip_verify)},
    {"GRPCUseTLS", NULL, &type_bool, AT(grpc_use_tls)},
    {0},
};
#undef AT
static const struct type type_sent_check = STRUCT_TYPE(struct sent_check, check_fields);
static const struct type type_sent_service;

static const struct field connect_fields[] = {
    {"Native", NULL, &type_bool, offsetof(struct sent_connect, native)},
    {"SidecarService", NULL, POINTER_TO(&type_sent_service), offsetof(struct sent_connect, sidecar)},
    {0},
};
static const struct type type_sent_connect = STRUCT_TYPE(struct sent_connect, connect_fields);

#define AT(member) offsetof(struct sent_service, member)
static const struct field service_fields[] = {
    {"Kind", NULL, &type_string, AT(own.kind)},
    {"ID", NULL, &type_string, AT(own.id)},
    {"Name", NULL, &type_string, AT(own.name)},
    {"Tags", NULL, &type_strlist, AT(own.tags)},
    {"Meta", NULL, &type_strmap, AT(own.meta)},
    {"Address", NULL, &type_string, AT(own.address)},
    {"Port", NULL, &type_int, AT(own.port)},
    {"TaggedAddresses", NULL, MAP_TO(&type_tagged_address), AT(own.tagged_addresses)},
    {"EnableTagOverride", NULL, &type_bool, AT(own.enable_tag_override)},
    {"Proxy", NULL, POINTER_TO(&type_registration_proxy), AT(own.proxy)},
    {"Checks", NULL, LIST_OF(&type_sent_check), AT(checks)},
    {"Connect", NULL, &type_sent_connect, AT(connect)},
    {0},
};
#undef AT
static const struct type type_sent_service = STRUCT_TYPE(struct sent_service, service_fields);

struct registration *fake_consul_find(const struct fake_consul *consul, const char *id)
{
    vec_each (entry, &consul->entries)
        if (text_equal(entry->id, id))
            return entry;
    return NULL;
}

void fake_consul_remove(struct fake_consul *consul, const char *id)
{
    struct registration *entry = fake_consul_find(consul, id);
    if (!entry)
        return;
    registration_clear(entry);
    vec_remove(&consul->entries, (size_t)(entry - consul->entries.items));
}

static void put_check(struct registration *entry, const struct sent_check *sent)
{
    struct health_check *check = registration_find_check(entry, sent->id);
    if (!check) {
        check = vec_add(&entry->checks);
        *check = (struct health_check){.id = text_dup(sent->id), .status = sent->status};
    }
    check->definition.kind = sent->ttl ? HEALTH_KIND_TTL : sent->alias ? HEALTH_KIND_ALIAS : HEALTH_KIND_HTTP;
    check->definition.interval = sent->interval;
    text_set(&check->definition.host, text_or(sent->http, sent->tcp));
    text_set(&check->definition.alias_service_id, sent->alias);
}

static void put_entry(struct fake_consul *consul, const struct sent_service *sent)
{
    struct registration *entry = fake_consul_find(consul, sent->own.id);
    if (!entry)
        entry = vec_add(&consul->entries);
    struct health_checks kept = entry->checks;
    entry->checks = (struct health_checks){0};
    type_copy(&type_registration, entry, &sent->own);
    entry->checks = kept;
    registration_add_defaults(entry);
    vec_each (check, &sent->checks)
        put_check(entry, check);
}

static int register_service(struct fake_consul *consul, const char *body)
{
    struct sent_service sent = {0};
    if (json_decode(&type_sent_service, body, strlen(body), JSON_STRICT, &sent, NULL) < 0)
        return 400;
    put_entry(consul, &sent);
    struct sent_service *sidecar = sent.connect.sidecar;
    if (sidecar) {
        text_replace(&sidecar->own.id, text_format("%s-sidecar-proxy", sent.own.id));
        sidecar->own.kind = text_dup(REGISTRATION_KIND_PROXY);
        if (sidecar->own.tags.len == 0)
            strlist_add_all(&sidecar->own.tags, &sent.own.tags);
        put_entry(consul, sidecar);
    }
    type_clear(&type_sent_service, &sent);
    return 200;
}

/* With no body, removes it. */
static int change_check(struct fake_consul *consul, const char *id, const char *body)
{
    vec_each (entry, &consul->entries) {
        struct health_check *check = registration_find_check(entry, id);
        if (check && !body) {
            type_clear(&type_health_check, check);
            vec_remove(&entry->checks, (size_t)(check - entry->checks.items));
        } else if (check && check->definition.kind == HEALTH_KIND_TTL) {
            struct health_check result = {0};
            if (json_decode(&type_health_check, body, strlen(body), JSON_STRICT, &result, NULL) < 0)
                return 400;
            check->status = result.status;
            text_replace(&check->output, result.output);
            return 200;
        }
    }
    return body ? 500 : 200;
}

static void list(const struct fake_consul *consul, bool lists_checks, struct buf *reply)
{
    struct json_writer writer = {.out = reply};
    json_begin_object(&writer);
    vec_each (entry, &consul->entries) {
        if (!lists_checks) {
            json_write(json_key(&writer, entry->id), &type_registration, entry);
            continue;
        }
        vec_each (check, &entry->checks) {
            json_begin_object(json_key(&writer, check->id));
            json_write_members(&writer, &type_health_check, check);
            json_string(json_key(&writer, "ServiceID"), entry->id);
            json_end_object(&writer);
        }
    }
    json_end_object(&writer);
}

int fake_consul_request(struct fake_consul *consul, const char *method, const char *target, const char *body,
                        struct buf *reply)
{
    AUTO(buf_clear) struct buf line = {0};
    buf_printf(&line, "%s ", method);
    const char *path = text_after(target, "/v1/agent/");
    if (!path || !url_unescape(path, strlen(path), false, &line))
        return 404;

    const char *request = buf_text(&line), *id;
    if (text_equal(request, "PUT service/register"))
        return register_service(consul, body);
    if ((id = text_after(request, "PUT check/update/")))
        return change_check(consul, id, body);
    if ((id = text_after(request, "PUT check/deregister/")))
        return change_check(consul, id, NULL);

    if (text_equal(request, "GET services") || text_equal(request, "GET checks"))
        list(consul, text_equal(request, "GET checks"), reply);
    else if ((id = text_after(request, "PUT service/deregister/")))
        fake_consul_remove(consul, id);
    else if ((id = text_after(request, "GET service/")) && fake_consul_find(consul, id))
        json_encode(&type_registration, fake_consul_find(consul, id), 0, reply);
    else
        return 404;
    return 200;
}
