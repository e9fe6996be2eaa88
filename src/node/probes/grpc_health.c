#include "node/probes/grpc_health.h"

#include <arpa/inet.h>
#include <string.h>

#define FRAME_HEADER_BYTES 5

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,
};

#define FIELD_KEY(number, type) ((number) << 3 | (type))

void grpc_health_write_request(const char *service, struct buf *out)
{
    AUTO(buf_clear) struct buf message = {0};
    if (*service) {
        buf_add_char(&message, FIELD_KEY(1, WIRE_BYTES));
        for (size_t len = strlen(service); len > 0; len >>= 7)
            buf_add_char(&message, (char)((len & 0x7f) | (len > 0x7f ? 0x80 : 0)));
        buf_add_text(&message, service);
    }
    uint32_t len = htonl((uint32_t)message.len);
    buf_add_char(out, 0);
    buf_add(out, &len, sizeof len);
    buf_add(out, message.data, message.len);
}

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* `*value` means something for a varint only. */
static bool read_field(const uint8_t **at, const uint8_t *end, uint64_t *key, uint64_t *value)
{
    if (!read_varint(at, end, key))
        return false;
    uint64_t type = *key & 7;
    if (type == WIRE_VARINT)
        return read_varint(at, end, value);
    if (type == WIRE_FIXED_64 || type == WIRE_FIXED_32)
        *value = type == WIRE_FIXED_64 ? 8 : 4;
    else if (type != WIRE_BYTES || !read_varint(at, end, value))
        return false;
    if (*value > (uint64_t)(end - *at))
        return false;
    *at += *value;
    return true;
}

bool grpc_health_read_reply(const uint8_t *data, size_t len, uint64_t *serving_status)
{
    uint32_t declared;
    if (len < FRAME_HEADER_BYTES || data[0] != 0)
        return false;
    memcpy(&declared, data + 1, sizeof declared);
    if (ntohl(declared) != len - FRAME_HEADER_BYTES)
        return false;

    *serving_status = 0;
    for (const uint8_t *at = data + FRAME_HEADER_BYTES, *end = data + len; at < end;) {
        uint64_t key, value;
        if (!read_field(&at, end, &key, &value))
            return false;
        if (key == FIELD_KEY(1, WIRE_VARINT))
            *serving_status = value;
    }
    return true;
}
