#include "node/registry/consul_wire.h"

#include "base/dict.h"
#include "base/encoding.h"
#include "base/json.h"
#include "model/journal.h"
#include "model/registration_mark.h"

/* How long the agent may be down before its scripts' checks turn critical. */
#define TTL_MARGIN (30 * SECOND)

static void write_given(struct json_writer *writer, const char *key, const struct type *type,
                        const void *value)
{
    if (!type_is_empty(type, value))
        json_write(json_key(writer, key), type, value);
}

static void write_probe(struct json_writer *writer, const char *key,
                        const struct health_definition *definition)
{
    AUTO(free_text) char *target = health_definition_target(definition);
    json_string(json_key(writer, key), target);
    write_given(writer, "Interval", &type_duration_text, &definition->interval);
    write_given(writer, "Timeout", &type_duration_text, &definition->timeout);
    write_given(writer, "SuccessBeforePassing", &type_int, &definition->success_before_passing);
    write_given(writer, "FailuresBeforeCritical", &type_int, &definition->failures_before_critical);
    write_given(writer, "TLSSkipVerify", &type_bool, &definition->tls_skip_verify);
    write_given(writer, "TLSServerName", &type_string, &definition->tls_server_name);
}

static void write_definition(struct json_writer *writer, const struct health_definition *definition)
{
    switch (definition->kind) {
    case HEALTH_KIND_HTTP:
        write_probe(writer, "HTTP", definition);
        write_given(writer, "Method", &type_string, &definition->method);
        write_given(writer, "Header", MAP_TO(&type_strlist), &definition->headers);
        write_given(writer, "Body", &type_string, &definition->body);
        break;
    case HEALTH_KIND_TCP:
        write_probe(writer, "TCP", definition);
        break;
    case HEALTH_KIND_GRPC:
        write_probe(writer, "GRPC", definition);
        write_given(writer, "GRPCUseTLS", &type_bool, &definition->use_tls);
        break;
    case HEALTH_KIND_SCRIPT:
    case HEALTH_KIND_TTL: {
        nanos slowest = nanos_add(definition->interval, definition->timeout);
        json_string(json_key(writer, "TTL"),
                    duration_text(nanos_add(slowest, CONSUL_HEARTBEAT + TTL_MARGIN)).text);
        break;
    }
    case HEALTH_KIND_ALIAS:
        json_string(json_key(writer, "AliasService"), definition->alias_service_id);
        break;
    case HEALTH_KIND_NONE:
        break;
    }
}

/* What a service and a sidecar have in common. */
static void write_members(struct json_writer *writer, const struct registration *registration)
{
    json_string(json_key(writer, "Name"), registration->name);
    write_given(writer, "Tags", &type_strlist, &registration->tags);
    write_given(writer, "Meta", &type_strmap, &registration->meta);
    write_given(writer, "Address", &type_string, &registration->address);
    write_given(writer, "Port", &type_int, &registration->port);
    write_given(writer, "TaggedAddresses", MAP_TO(&type_tagged_address), &registration->tagged_addresses);
    write_given(writer, "EnableTagOverride", &type_bool, &registration->enable_tag_override);
    write_given(writer, "Proxy", POINTER_TO(&type_registration_proxy), &registration->proxy);
    if (registration->checks.len == 0)
        return;

    json_begin_array(json_key(writer, "Checks"));
    vec_each (check, &registration->checks) {
        json_begin_object(writer);
        json_string(json_key(writer, "CheckID"), check->id);
        json_string(json_key(writer, "Name"), check->name);
        json_write(json_key(writer, "Status"), &type_health_status, &check->status);
        write_definition(writer, &check->definition);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static void write_registration(const struct registration *registration, struct buf *out)
{
    struct json_writer writer = {.out = out};
    json_begin_object(&writer);
    json_string(json_key(&writer, "ID"), registration->id);
    write_members(&writer, registration);
    if (registration->sidecar) {
        json_begin_object(json_key(&writer, "Connect"));
        json_begin_object(json_key(&writer, "SidecarService"));
        write_members(&writer, registration->sidecar);
        json_end_object(&writer);
        json_end_object(&writer);
    } else {
        write_given(&writer, "Connect", POINTER_TO(&type_registration_connect), &registration->connect);
    }
    json_end_object(&writer);
}

static void write_result(const struct health_check *check, struct buf *out)
{
    struct json_writer writer = {.out = out};
    json_begin_object(&writer);
    json_write(json_key(&writer, "Status"), &type_health_status, &check->status);
    json_string(json_key(&writer, "Output"), check->output);
    json_end_object(&writer);
}

struct consul_request consul_request_for(const struct registry_step *step)
{
    static const struct {
        const char *method, *path;
    } routes[] = {
        [REGISTRY_LIST] = {"GET", CONSUL_SERVICES_PATH},
        [REGISTRY_REGISTER] = {"PUT", "/v1/agent/service/register"},
        [REGISTRY_READ] = {"GET", "/v1/agent/service/"},
        [REGISTRY_REPORT] = {"PUT", "/v1/agent/check/update/"},
        [REGISTRY_REMOVE_CHECK] = {"PUT", "/v1/agent/check/deregister/"},
        [REGISTRY_REMOVE] = {"PUT", "/v1/agent/service/deregister/"},
    };
    struct consul_request request = {routes[step->action].method};
    buf_add_text(&request.target, routes[step->action].path);
    if (text_ends_with(routes[step->action].path, "/"))
        buf_add_url_escaped(&request.target, step->id);
    if (step->action == REGISTRY_REGISTER)
        write_registration(&step->registration, &request.body);
    else if (step->action == REGISTRY_REPORT)
        write_result(step->check, &request.body);
    return request;
}

void consul_request_clear(struct consul_request *request)
{
    buf_clear(&request->target);
    buf_clear(&request->body);
}

enum registry_verdict consul_verdict(enum registry_action action, int status, const char *body)
{
    /* Versions and ACL modes differ in how they say that there is no such thing. */
    bool says_absent = status == 404 || (status == 500 && text_starts_with(body, "Unknown "));
    bool may_be_absent =
        action == REGISTRY_READ || action == REGISTRY_REMOVE || action == REGISTRY_REMOVE_CHECK;
    if (status / 100 == 2 || (says_absent && may_be_absent))
        return REGISTRY_DONE;
    /* Consul answers 500 to much that is wrong with a request, so only these speak of its own health. */
    return status == 429 || (status >= 502 && status <= 504) ? REGISTRY_UNREACHABLE : REGISTRY_REFUSED;
}

struct listed_check {
    char *id, *name, *service_id, *status, *output, *notes;
};

#define AT(member) offsetof(struct listed_check, member)
static const struct field listed_check_fields[] = {
    {"CheckID", NULL, &type_string, AT(id)},
    {"ServiceID", NULL, &type_string, AT(service_id)},
    {"Status", NULL, &type_string, AT(status)},
    {"Output", NULL, &type_string, AT(output)},
    {"Notes", NULL, &type_string, AT(notes)},
    {"Name", NULL, &type_string, AT(name)},
    {0},
};
#undef AT
static const struct type type_listed_check = STRUCT_TYPE(struct listed_check, listed_check_fields);
DEFINE_CLEAR(listed_check_clear, struct listed_check, type_listed_check)

static void start_list(struct json_reader *reader, const struct buf *body)
{
    json_reader_start(reader, buf_text(body), body->len);
    reader->replace_nul = true;
    json_enter(reader, JSON_OBJECT);
}

/* Others' entries are skipped unread, so nothing in them can be a fault of ours. */
static bool next_of_ours(struct json_reader *reader, struct buf *key)
{
    while (json_next_key(reader, key)) {
        if (text_starts_with(buf_text(key), REGISTRATION_ID_PREFIX))
            return true;
        json_skip(reader);
    }
    return false;
}

static void read_own_check(struct json_reader *reader, const struct dict *entries)
{
    AUTO(listed_check_clear) struct listed_check listed = {0};
    json_read(reader, &type_listed_check, JSON_FROM_PEER, &listed);
    struct registration *entry = dict_get(entries, text_or_empty(listed.service_id));
    if (!entry)
        return;
    struct health_check *check = vec_add(&entry->checks);
    check->id = TAKE(listed.id);
    check->output = TAKE(listed.output);
    check->notes = TAKE(listed.notes);
    if (!type_parse_text(&type_health_status, text_or_empty(listed.status), &check->status))
        check->status = HEALTH_CRITICAL;
}

/* Without its output, which may hold its owner's secrets. */
static void add_foreign_check(struct registration *entry, const struct listed_check *listed)
{
    vec_push(&entry->checks, (struct health_check){.id = reason_text_of(listed->id),
                                                   .name = reason_text_of(listed->name),
                                                   .notes = reason_text_of(listed->notes),
                                                   .status = HEALTH_CRITICAL});
}

/* A critical check of someone else's, such as maintenance mode, keeps traffic from the entry that it is on,
 * or from all if it is on none. It is read on the side, so that nothing in it can spoil the listing. */
static void read_foreign_check(struct json_reader *reader, const struct dict *entries,
                               struct listed_check *node_wide)
{
    struct json_reader aside = *reader;
    AUTO(listed_check_clear) struct listed_check listed = {0};
    json_read(&aside, &type_listed_check, JSON_FROM_PEER, &listed);
    json_skip(reader);
    if (aside.failed || !listed.id || !text_equal(listed.status, "critical"))
        return;
    struct registration *entry = dict_get(entries, text_or_empty(listed.service_id));
    if (entry)
        add_foreign_check(entry, &listed);
    else if (text_is_empty(listed.service_id) && !node_wide->id)
        type_copy(&type_listed_check, node_wide, &listed);
}

static int read_checks(const struct buf *body, struct registration_list *entries, struct error *err)
{
    AUTO(dict_clear) struct dict by_id = {0};
    vec_each (entry, entries)
        dict_put(&by_id, text_or_empty(entry->id), entry);

    AUTO(listed_check_clear) struct listed_check node_wide = {0};
    AUTO(buf_clear) struct buf key = {0};
    struct json_reader reader;
    for (start_list(&reader, body); json_next_key(&reader, &key);)
        if (text_starts_with(buf_text(&key), REGISTRATION_ID_PREFIX))
            read_own_check(&reader, &by_id);
        else
            read_foreign_check(&reader, &by_id, &node_wide);
    if (node_wide.id)
        vec_each (entry, entries)
            add_foreign_check(entry, &node_wide);
    return json_finish(&reader, err);
}

int consul_read_listing(const struct buf *services, const struct buf *checks, struct registration_list *out,
                        struct error *err)
{
    AUTO(buf_clear) struct buf key = {0};
    struct json_reader reader;
    for (start_list(&reader, services); next_of_ours(&reader, &key);)
        json_read(&reader, &type_registration, JSON_FROM_PEER, vec_add(out));
    if (json_finish(&reader, err) < 0)
        return error_wrap(err, "its list of services cannot be read");
    if (read_checks(checks, out, err) < 0)
        return error_wrap(err, "its list of checks cannot be read");
    return 0;
}
