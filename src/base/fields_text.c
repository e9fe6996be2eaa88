/* Scalars as users write them. */
#include "base/fields.h"

#include <assert.h>

const char *enum_name(const struct type *type, int value)
{
    for (int i = 0; i <= value; i++)
        assert(type->names[i]);
    return type->names[value];
}

static bool parse_enum(const struct type *type, const char *text, int *value)
{
    for (int i = 0; type->names[i]; i++) {
        if (text_equal(type->names[i], text)) {
            *value = i;
            return true;
        }
    }
    return false;
}

bool type_parse_text(const struct type *type, const char *text, void *value)
{
    switch (type->kind) {
    case TYPE_BOOL:
        return text_to_bool(text, value);
    case TYPE_INT:
        return text_to_int(text, value);
    case TYPE_UINT:
        return text_to_uint(text, value);
    case TYPE_FLOAT:
        return text_to_float(text, value);
    case TYPE_DURATION:
        return duration_parse(text, value);
    case TYPE_TIME:
        return time_parse(text, value);
    case TYPE_STRING:
        text_set(value, text);
        return true;
    case TYPE_ENUM:
        return parse_enum(type, text, value);
    default:
        return false;
    }
}

void type_format_text(const struct type *type, const void *value, struct buf *out)
{
    switch (type->kind) {
    case TYPE_BOOL:
        buf_add_text(out, *(const bool *)value ? "true" : "false");
        break;
    case TYPE_INT:
        buf_add_int(out, *(const int64_t *)value);
        break;
    case TYPE_UINT:
        buf_add_uint(out, *(const uint64_t *)value);
        break;
    case TYPE_FLOAT:
        buf_add_float(out, *(const double *)value);
        break;
    case TYPE_DURATION:
        buf_add_text(out, duration_text(*(const nanos *)value).text);
        break;
    case TYPE_TIME:
        buf_add_text(out, time_text(*(const nanos *)value).text);
        break;
    case TYPE_STRING:
        buf_add_text(out, *(char *const *)value);
        break;
    case TYPE_ENUM:
        buf_add_text(out, enum_name(type, *(const int *)value));
        break;
    default:
        break;
    }
}

void type_describe(const struct type *type, struct buf *out)
{
    static const char *const descriptions[] = {
        [TYPE_BOOL] = "true or false",
        [TYPE_INT] = "a whole number",
        [TYPE_UINT] = "a whole number that is not negative",
        [TYPE_FLOAT] = "a number",
        [TYPE_DURATION] = "a duration such as \"30s\"",
        [TYPE_TIME] = "a time such as \"2024-05-01T12:00:00Z\"",
        [TYPE_STRING] = "a string",
        [TYPE_BYTES] = "base64 text",
        [TYPE_ENUM] = "one of",
        [TYPE_VALUE] = "a value",
        [TYPE_STRUCT] = "an object",
        [TYPE_LIST] = "a list",
        [TYPE_MAP] = "an object",
    };
    while (type->kind == TYPE_POINTER || type->kind == TYPE_SHARED)
        type = type->element;
    buf_add_text(out, descriptions[type->kind]);
    const char *separator = " ";
    for (const char *const *name = type->names; name && *name; name++) {
        if (**name) {
            buf_printf(out, "%s\"%s\"", separator, *name);
            separator = ", ";
        }
    }
}
