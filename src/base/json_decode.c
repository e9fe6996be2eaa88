#include "base/json.h"

#include "base/encoding.h"

#include <string.h>
#include <strings.h>

struct decoder {
    struct json_reader *reader;
    unsigned flags;
    struct buf scratch;
    const struct source *source; /* With `diagnostics`, when a misfit need not end the decoding. */
    struct diagnostics *diagnostics;
};

/* The way to a value, kept on the stack and spelt out only for an error. */
struct path {
    const struct path *parent;
    const char *key;
    size_t position;
};

static void spell_path(const struct path *path, struct buf *out)
{
    if (!path)
        return;
    spell_path(path->parent, out);
    if (path->key)
        buf_printf(out, "%s%s", out->len ? "." : "", path->key);
    else
        buf_printf(out, "[%zu]", path->position);
}

/* Blames the text from `start` up to where the reader is. */
static void refuse(struct decoder *decoder, size_t start, const struct path *path, const char *problem)
{
    struct json_reader *reader = decoder->reader;
    if (reader->failed)
        return;
    AUTO(buf_clear) struct buf message = {0};
    spell_path(path, &message);
    buf_printf(&message, "%s%s", message.len ? ": " : "", problem);
    if (decoder->diagnostics) {
        struct span where = {decoder->source, (uint32_t)start, (uint32_t)reader->at};
        diagnostics_error(decoder->diagnostics, where, "%s", message.data);
    } else {
        reader->at = start;
        json_fail(reader, "%s", message.data);
    }
}

static void refuse_misfit(struct decoder *decoder, size_t start, const struct path *path,
                          const struct type *type)
{
    AUTO(buf_clear) struct buf problem = {0};
    buf_add_text(&problem, "expected ");
    type_describe(type, &problem);
    refuse(decoder, start, path, problem.data);
}

/* A member of a map is added at the end and sorted into place later, since keys that arrive in
 * reverse order would otherwise cost a move of the whole map each. */
struct arrival {
    const char *key;
    size_t position;
};

static int compare_arrivals(const void *left, const void *right)
{
    const struct arrival *a = left;
    const struct arrival *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : COMPARE(a->position, b->position);
}

static void decode(struct decoder *decoder, const struct type *type, void *value, const struct path *path);

static void decode_map(struct decoder *decoder, const struct type *type, void *map, const struct path *path)
{
    const struct type *list_type = LIST_OF(type->element);
    struct any_vec values = {0};
    AUTO(strlist_clear) struct strlist keys = {0};
    AUTO(free_vec) VEC(struct arrival) arrivals = {0};
    while (json_next_key(decoder->reader, &decoder->scratch)) {
        strlist_add(&keys, buf_text(&decoder->scratch));
        const char *key = keys.items[keys.len - 1];
        vec_push(&arrivals, (struct arrival){key, values.len});
        decode(decoder, type->element, collection_add(list_type, &values, NULL), &(struct path){path, key});
    }
    vec_sort(&arrivals, compare_arrivals);
    vec_each (arrival, &arrivals) {
        void *member = collection_add(type, map, arrival->key);
        type_clear(type->element, member);
        memcpy(member, collection_item(list_type, &values, arrival->position), type->element->size);
    }
    mem_free(values.items);
}

static void decode_list(struct decoder *decoder, const struct type *type, void *list, const struct path *path)
{
    for (size_t i = 0; json_next_item(decoder->reader); i++)
        decode(decoder, type->element, collection_add(type, list, NULL), &(struct path){path, NULL, i});
}

struct member {
    const struct type *owner_type;
    void *owner;
    const struct field *field;
};

static bool find_member(const struct type *type, const struct field *from, void *object, const char *key,
                        struct member *found)
{
    for (const struct field *field = from; field->json_name; field++) {
        if (field->flags & FIELD_INLINE) {
            if (find_member(field->type, field->type->fields, field_in(object, field), key, found))
                return true;
        } else if ((*field->json_name | 0x20) == (*key | 0x20) && strcasecmp(field->json_name, key) == 0) {
            *found = (struct member){type, object, field};
            return true;
        }
    }
    return false;
}

/* Go programs send "" for a choice that they leave open. */
static bool is_blank_choice(const struct type *type, const struct buf *text)
{
    return type->kind == TYPE_ENUM && text->len == 0 && *type->names[0];
}

static void decode_struct(struct decoder *decoder, const struct type *type, void *object,
                          const struct path *path)
{
    struct json_reader *reader = decoder->reader;
    const struct field *next = type->fields; /* muster itself writes members in the order of their rows. */
    while (json_next_key(reader, &decoder->scratch)) {
        struct member found;
        const char *key = buf_text(&decoder->scratch);
        bool known = (find_member(type, next, object, key, &found) ||
                      (next != type->fields && find_member(type, type->fields, object, key, &found))) &&
                     (decoder->flags & JSON_INTERNAL || !(found.field->flags & FIELD_INTERNAL));
        if (known && decoder->flags & JSON_INTERNAL && found.owner_type == type)
            next = found.field + 1;
        if (!known && decoder->flags & JSON_STRICT) {
            AUTO(free_text) char *problem = text_format("unknown field \"%s\"", buf_text(&decoder->scratch));
            refuse(decoder, reader->key_at, path, problem);
        }
        if (!known || json_peek(reader) == JSON_NULL) {
            json_skip(reader);
            continue;
        }
        void *member = field_in(found.owner, found.field);
        type_clear(found.field->type, member);
        decode(decoder, found.field->type, member, &(struct path){path, found.field->json_name});
        if (!is_blank_choice(found.field->type, &decoder->scratch))
            field_mark_given(found.owner_type, found.owner, member);
    }
}

static bool scalar_to_value(enum json_token token, const char *text, struct value *value)
{
    if (token == JSON_STRING)
        *value = value_of_string(text);
    else if (token == JSON_BOOL)
        *value = (struct value){.kind = VALUE_BOOL, .boolean = *text == 't'};
    else if (text_to_int(text, &value->integer))
        value->kind = VALUE_INT;
    else if (text_to_float(text, &value->number))
        value->kind = VALUE_FLOAT;
    return value->kind != VALUE_NULL;
}

static bool convert_scalar(const struct type *type, enum json_token token, const struct buf *text,
                           void *value)
{
    switch (type->kind) {
    case TYPE_BOOL:
        return token == JSON_BOOL && text_to_bool(text->data, value);
    case TYPE_INT:
    case TYPE_UINT:
    case TYPE_FLOAT:
        return token == JSON_NUMBER && type_parse_text(type, text->data, value);
    case TYPE_DURATION:
        if (token == JSON_NUMBER)
            return text_to_int(text->data, value);
        return token == JSON_STRING && (text->len == 0 || duration_parse(text->data, value));
    case TYPE_TIME:
    case TYPE_STRING:
    case TYPE_ENUM:
        return token == JSON_STRING && (text->len == 0 || type_parse_text(type, text->data, value));
    case TYPE_BYTES:
        return token == JSON_STRING && base64_decode(text->data, text->len, value);
    case TYPE_VALUE:
        return scalar_to_value(token, buf_text(text), value);
    default:
        return false;
    }
}

static bool decode_container(struct decoder *decoder, const struct type *type, enum json_token token,
                             void *value, const struct path *path)
{
    if (type->kind == TYPE_VALUE) {
        struct value *any = value;
        *any = (struct value){.kind = token == JSON_OBJECT ? VALUE_OBJECT : VALUE_LIST, .list = {0}};
        return decode_container(decoder, token == JSON_OBJECT ? MAP_TO(type) : LIST_OF(type), token,
                                &any->list, path);
    }
    bool fits =
        token == JSON_ARRAY ? type->kind == TYPE_LIST : type->kind == TYPE_STRUCT || type->kind == TYPE_MAP;
    if (!fits) {
        json_skip(decoder->reader);
        return false;
    }
    json_enter(decoder->reader, token);
    if (type->kind == TYPE_STRUCT)
        decode_struct(decoder, type, value, path);
    else if (type->kind == TYPE_MAP)
        decode_map(decoder, type, value, path);
    else
        decode_list(decoder, type, value, path);
    return true;
}

static void decode(struct decoder *decoder, const struct type *type, void *value, const struct path *path)
{
    struct json_reader *reader = decoder->reader;
    enum json_token token = json_peek(reader);
    size_t start = reader->at;
    for (; token != JSON_NULL && (type->kind == TYPE_POINTER || type->kind == TYPE_SHARED);
         type = type->element)
        value = pointer_create(type, value);
    if (type->kind == TYPE_STRUCT && !(decoder->flags & JSON_INTERNAL))
        fields_mark_unset(type, value);

    bool fits;
    if (token == JSON_OBJECT || token == JSON_ARRAY)
        fits = decode_container(decoder, type, token, value, path);
    else
        fits = json_read_scalar(reader, &decoder->scratch) &&
               (token == JSON_NULL || convert_scalar(type, token, &decoder->scratch, value));
    if (!fits)
        refuse_misfit(decoder, start, path, type);
}

static void decode_top(struct decoder *decoder, const struct type *type, void *value)
{
    decoder->reader->replace_nul |= (decoder->flags & JSON_FROM_PEER) != 0;
    decode(decoder, type, value, NULL);
    buf_clear(&decoder->scratch);
}

bool json_read(struct json_reader *reader, const struct type *type, unsigned flags, void *value)
{
    decode_top(&(struct decoder){.reader = reader, .flags = flags}, type, value);
    if (reader->failed)
        type_clear(type, value);
    return !reader->failed;
}

int json_decode(const struct type *type, const char *text, size_t len, unsigned flags, void *value,
                struct error *err)
{
    struct json_reader reader;
    json_reader_start(&reader, text, len);
    json_read(&reader, type, flags, value);
    if (json_finish(&reader, err) == 0)
        return 0;
    type_clear(type, value);
    return -1;
}

int json_decode_source(const struct type *type, const struct source *source, unsigned flags, void *value,
                       struct diagnostics *diagnostics)
{
    size_t errors_before = diagnostics->errors;
    struct json_reader reader;
    json_reader_start(&reader, source->text, source->len);
    decode_top(
        &(struct decoder){.reader = &reader, .flags = flags, .source = source, .diagnostics = diagnostics},
        type, value);
    if (json_finish(&reader, NULL) < 0)
        diagnostics_error(diagnostics, (struct span){source, (uint32_t)reader.at}, "%s", reader.problem);
    if (diagnostics->errors == errors_before)
        return 0;
    type_clear(type, value);
    return -1;
}
