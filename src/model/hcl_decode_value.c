/* One attribute's value into a member. HCL2 converts between strings and other scalars; HCL1 also takes
 * numbers for bools, drops fractions, and makes a list of a lone value. */
#include "model/hcl_decode.h"

#include "lang/hcl/term.h"

#include <math.h>
#include <string.h>

struct conversion {
    struct hcl_decoder *decoder;
    const struct hcl_attribute *attribute;
    bool loose;
};

static bool to_text(const struct value *value, bool loose, struct buf *out)
{
    if (value->kind == VALUE_STRING)
        buf_add_text(out, text_or_empty(value->string));
    else if (value->kind == VALUE_BOOL && loose)
        buf_add_char(out, value->boolean ? '1' : '0');
    else if (value->kind == VALUE_BOOL)
        buf_add_text(out, value->boolean ? "true" : "false");
    else if (value->kind == VALUE_INT)
        buf_add_int(out, value->integer);
    else if (value->kind == VALUE_FLOAT)
        term_format_number(value->number, out);
    else
        return false;
    return true;
}

static bool to_number(const struct value *value, bool loose, long double *out)
{
    const char *text = value->kind == VALUE_STRING ? text_or_empty(value->string) : NULL;
    if (value->kind == VALUE_INT) {
        *out = (long double)value->integer;
    } else if (value->kind == VALUE_FLOAT) {
        *out = value->number;
    } else if (value->kind == VALUE_BOOL && loose) {
        *out = value->boolean;
    } else if (text && loose && !strchr(text, '.')) {
        char *end;
        *out = (long double)strtoll(text, &end, 0);
        return !*end && *out > INT64_MIN && *out < INT64_MAX;
    } else {
        return text && term_parse_number(text, strlen(text), out);
    }
    return true;
}

static bool to_whole(const struct value *value, bool loose, int64_t *out)
{
    long double number;
    int64_t whole;
    if (!to_number(value, loose, &number) ||
        !term_number_is_whole(loose && value->kind == VALUE_FLOAT ? truncl(number) : number, &whole))
        return false;
    *out = whole;
    return true;
}

static bool to_bool(const struct value *value, bool loose, bool *out)
{
    long double number;
    if (value->kind == VALUE_BOOL) {
        *out = value->boolean;
        return true;
    }
    if (value->kind == VALUE_STRING) {
        const char *text = text_or(value->string, loose ? "0" : "");
        bool strict = text_equal(text, "true") || text_equal(text, "false") || text_equal(text, "1") ||
                      text_equal(text, "0");
        return (loose || strict) && text_to_bool(text, out);
    }
    if (!loose || !to_number(value, loose, &number))
        return false;
    *out = number != 0;
    return true;
}

static bool to_scalar(const struct value *value, bool loose, const struct type *type, void *out)
{
    AUTO(buf_clear) struct buf text = {0};
    long double number;
    int64_t whole;
    switch (type->kind) {
    case TYPE_BOOL:
        return to_bool(value, loose, out);
    case TYPE_INT:
        return to_whole(value, loose, out);
    case TYPE_UINT:
        if (!to_whole(value, loose, &whole) || whole < 0)
            return false;
        *(uint64_t *)out = (uint64_t)whole;
        return true;
    case TYPE_FLOAT:
        if (!to_number(value, loose, &number))
            return false;
        *(double *)out = (double)number;
        return true;
    case TYPE_DURATION:
        return value->kind == VALUE_STRING ? duration_parse(text_or_empty(value->string), out)
                                           : to_whole(value, loose, out);
    case TYPE_BYTES:
        buf_truncate(out, 0);
        return to_text(value, loose, out);
    default:
        return to_text(value, loose, &text) && type_parse_text(type, buf_text(&text), out);
    }
}

static int mismatch(const struct conversion *conversion, const struct value *value, const struct type *type)
{
    AUTO(buf_clear) struct buf message = {0};
    bool is_item = value != &conversion->attribute->value;
    buf_printf(&message, "%s\"%s\" must be ", is_item ? "each item of " : "", conversion->attribute->name);
    type_describe(type, &message);
    buf_add_text(&message, ", not ");
    if (value->kind == VALUE_STRING)
        buf_printf(&message, "\"%.60s\"", text_or_empty(value->string));
    else if (!to_text(value, false, &message))
        buf_add_text(&message, value->kind == VALUE_LIST   ? "a list"
                               : value->kind == VALUE_NULL ? "null"
                                                           : "an object");
    if (type->kind == TYPE_LIST && value->kind == VALUE_STRING)
        buf_add_text(&message, "; put it in [ ]");
    return diagnostics_error(conversion->decoder->diagnostics, conversion->attribute->value_span, "%s",
                             message.data);
}

static int convert(const struct conversion *conversion, const struct value *value, const struct type *type,
                   void *out);

static int convert_list(const struct conversion *conversion, const struct value *value,
                        const struct type *type, void *out)
{
    if (value->kind != VALUE_LIST && !conversion->loose)
        return mismatch(conversion, value, type);
    type_clear(type, out);
    if (value->kind != VALUE_LIST)
        return convert(conversion, value, type->element, collection_add(type, out, NULL));
    vec_each (item, &value->list)
        if (convert(conversion, item, type->element, collection_add(type, out, NULL)) < 0)
            return -1;
    return 0;
}

static int convert_map(const struct conversion *conversion, const struct value *value,
                       const struct type *type, void *out)
{
    if (value->kind == VALUE_LIST && value->list.len == 0 && conversion->loose)
        return 0;
    if (value->kind != VALUE_OBJECT)
        return mismatch(conversion, value, type);
    vec_each (member, &value->object)
        if (convert(conversion, &member->value, type->element, collection_add(type, out, member->key)) < 0)
            return -1;
    return 0;
}

/* The members are decoded as the attributes of a body, which borrows them. */
static int convert_struct(const struct conversion *conversion, const struct value *value,
                          const struct type *type, void *out)
{
    if (value->kind != VALUE_OBJECT)
        return mismatch(conversion, value, type);
    struct span where = conversion->attribute->value_span;
    struct hcl_body body = {.span = where, .version = conversion->attribute->version};
    vec_each (member, &value->object)
        vec_push(&body.attributes,
                 (struct hcl_attribute){member->key, member->value, where, where, body.version});
    int result = hcl_decode(conversion->decoder, &body, type, out);
    vec_clear(&body.attributes);
    return result;
}

static int convert(const struct conversion *conversion, const struct value *value, const struct type *type,
                   void *out)
{
    switch (type->kind) {
    case TYPE_VALUE:
        type_copy(type, out, value);
        return 0;
    case TYPE_POINTER:
    case TYPE_SHARED:
        return convert(conversion, value, type->element,
                       pointer_target(out) ? pointer_target(out) : pointer_create(type, out));
    case TYPE_LIST:
        return convert_list(conversion, value, type, out);
    case TYPE_MAP:
        return convert_map(conversion, value, type, out);
    case TYPE_STRUCT:
        return convert_struct(conversion, value, type, out);
    default:
        return to_scalar(value, conversion->loose, type, out) ? 0 : mismatch(conversion, value, type);
    }
}

int hcl_decode_attribute(struct hcl_decoder *decoder, const struct hcl_attribute *attribute,
                         const struct type *type, void *value)
{
    if (attribute->value.kind == VALUE_NULL)
        return attribute->failed ? -1 : 0;
    struct conversion conversion = {decoder, attribute, attribute->version == HCL_1};
    return convert(&conversion, &attribute->value, type, value);
}
