#include "store/etcd_wire.h"

#define AT(member) offsetof(struct etcd_pair, member)
static const struct field pair_fields[] = {
    {"key", NULL, &type_bytes, AT(key)},
    {"value", NULL, &type_bytes, AT(value)},
    {"mod_revision", NULL, &type_string, AT(mod_revision)},
    {"lease", NULL, &type_string, AT(lease)},
    {0},
};
#undef AT
static const struct type type_pair = STRUCT_TYPE(struct etcd_pair, pair_fields);
const struct type type_etcd_pairs = {TYPE_LIST, sizeof(struct etcd_pairs), .element = &type_pair};

static const struct field event_fields[] = {
    {"type", NULL, &type_string, offsetof(struct etcd_event, type)},
    {"kv", NULL, &type_pair, offsetof(struct etcd_event, pair)},
    {0},
};
static const struct type type_event = STRUCT_TYPE(struct etcd_event, event_fields);

static const struct field header_fields[] = {
    {"revision", NULL, &type_string, offsetof(struct etcd_header, revision)},
    {0},
};
static const struct type type_header = STRUCT_TYPE(struct etcd_header, header_fields);

#define AT(member) offsetof(struct etcd_reply, member)
static const struct field reply_fields[] = {
    {"header", NULL, &type_header, AT(header)},
    {"kvs", NULL, &type_etcd_pairs, AT(pairs)},
    {"more", NULL, &type_bool, AT(more)},
    {"succeeded", NULL, &type_bool, AT(succeeded)},
    {"responses", NULL, LIST_OF(&type_etcd_reply), AT(responses)},
    {"response_range", NULL, POINTER_TO(&type_etcd_reply), AT(response_range)},
    {"ID", NULL, &type_string, AT(id)},
    {"TTL", NULL, &type_string, AT(ttl)},
    {"events", NULL, LIST_OF(&type_event), AT(events)},
    {"canceled", NULL, &type_bool, AT(canceled)},
    {"result", NULL, POINTER_TO(&type_etcd_reply), AT(result)},
    {"error", NULL, &type_value, AT(error)},
    {"code", NULL, &type_int, AT(code)},
    {0},
};
#undef AT
const struct type type_etcd_reply = STRUCT_TYPE(struct etcd_reply, reply_fields);

int64_t etcd_number(const char *text)
{
    int64_t number = 0;
    text_to_int(text, &number);
    return number;
}

const struct etcd_pair *etcd_found(const struct etcd_reply *reply)
{
    if (reply->responses.len > 0)
        reply = reply->responses.items[reply->responses.len - 1].response_range;
    return reply && reply->pairs.len > 0 ? reply->pairs.items : NULL;
}

void etcd_write_key(struct json_writer *json, const char *prefix, const char *name)
{
    AUTO(buf_clear) struct buf key = {0};
    buf_add_text(&key, prefix);
    buf_add_text(&key, name);
    json_base64(json_key(json, "key"), key.data, key.len);
}

void etcd_write_range(struct json_writer *json, const char *prefix, const struct buf *from)
{
    AUTO(buf_clear) struct buf bound = {0};
    buf_add_text(&bound, prefix);
    from = from ? from : &bound;
    json_base64(json_key(json, "key"), from->data, from->len);
    bound.data[bound.len - 1]++;
    json_base64(json_key(json, "range_end"), bound.data, bound.len);
}

void etcd_write_unchanged(struct json_writer *json, const char *key, int64_t mod_revision)
{
    json_begin_object(json);
    etcd_write_key(json, key, "");
    json_string(json_key(json, "target"), "MOD");
    json_string(json_key(json, "result"), "EQUAL");
    json_int(json_key(json, "mod_revision"), mod_revision);
    json_end_object(json);
}

void etcd_begin_operation(struct json_writer *json, const char *kind)
{
    json_begin_object(json);
    json_begin_object(json_key(json, kind));
}

void etcd_end_operation(struct json_writer *json)
{
    json_end_object(json);
    json_end_object(json);
}

void etcd_write_get(struct json_writer *json, const char *key)
{
    etcd_begin_operation(json, "request_range");
    etcd_write_key(json, key, "");
    etcd_end_operation(json);
}

void etcd_write_put(struct json_writer *json, const char *prefix, const char *name, const struct buf *value,
                    const char *lease)
{
    etcd_begin_operation(json, "request_put");
    etcd_write_key(json, prefix, name);
    json_base64(json_key(json, "value"), value->data, value->len);
    if (lease)
        json_string(json_key(json, "lease"), lease);
    etcd_end_operation(json);
}
