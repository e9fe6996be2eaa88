#include "state/stored.h"

#include "base/json.h"

#include <inttypes.h>

void stored_encode(const struct table *table, const void *record, struct buf *out)
{
    const struct record *header = record;
    struct json_writer writer = {.out = out, .flags = JSON_INTERNAL};
    json_begin_object(&writer);
    json_uint(json_key(&writer, "Version"), table->version);
    json_uint(json_key(&writer, "Created"), header->create_index);
    json_uint(json_key(&writer, "Modified"), header->modify_index);
    json_write(json_key(&writer, "Record"), table->type, record);
    json_end_object(&writer);
}

static bool read_member(struct json_reader *reader, const char *name, const struct type *type, void *value)
{
    AUTO(buf_clear) struct buf key = {0};
    if (!json_next_key(reader, &key) || !text_equal(key.data, name))
        return json_fail(reader, "expected \"%s\"", name);
    return json_read(reader, type, JSON_INTERNAL, value);
}

void *stored_decode(const struct table *table, const char *text, size_t len, struct error *err)
{
    struct json_reader reader;
    json_reader_start(&reader, text, len);
    json_enter(&reader, JSON_OBJECT);
    uint64_t version = 0;
    if (read_member(&reader, "Version", &type_uint, &version) && version > table->version) {
        error_of_kind(err, ERROR_CONFLICT, "it has format version %" PRIu64 ", and this release knows %u",
                      version, table->version);
        return NULL;
    }

    AUTO(unref_record) struct record *record = record_new(table->type);
    read_member(&reader, "Created", &type_uint, &record->create_index);
    read_member(&reader, "Modified", &type_uint, &record->modify_index);
    read_member(&reader, "Record", table->type, record);
    if (json_next_key(&reader, NULL))
        json_fail(&reader, "expected nothing after \"Record\"");
    return json_finish(&reader, err) == 0 ? TAKE(record) : NULL;
}
