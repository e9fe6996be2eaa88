/* Decodes a task's `config` by its driver's table.
 *
 * A job stores a block as a list of objects, one for each time that it was written, while JSON jobs
 * often have a bare object. So wherever an object is wanted, a list of them is taken too. */
#include "model/driver_config.h"

#include <string.h>

struct decoder {
    bool before_interpolation;
    const char *key; /* The top-level key being read. */
    struct buf path;
    void (*report)(void *context, const char *key, const char *message);
    void *context;
};

static void decode(struct decoder *decoder, const struct type *type, const struct value *value, void *out);

PRINTF(2, 3) static void complain(struct decoder *decoder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *problem = text_vformat(format, args);
    va_end(args);
    AUTO(free_text) char *message = text_format("config%s%s", buf_text(&decoder->path), problem);
    decoder->report(decoder->context, decoder->key, message);
}

static void complain_of_type(struct decoder *decoder, const struct type *type)
{
    AUTO(buf_clear) struct buf wanted = {0};
    type_describe(type, &wanted);
    complain(decoder, " must be %s", buf_text(&wanted));
}

static bool is_still_to_expand(const struct decoder *decoder, const struct value *value)
{
    return decoder->before_interpolation && value->kind == VALUE_STRING &&
           strstr(text_or_empty(value->string), "${");
}

static bool decode_scalar(const struct type *type, const struct value *value, void *out)
{
    AUTO(buf_clear) struct buf text = {0};
    if (value->kind == VALUE_STRING)
        buf_add_text(&text, value->string);
    else if (value->kind == VALUE_BOOL)
        type_format_text(&type_bool, &value->boolean, &text);
    else if (value->kind == VALUE_INT)
        buf_add_int(&text, value->integer);
    else if (value->kind == VALUE_FLOAT)
        buf_add_float(&text, value->number);
    else
        return false;
    return type_parse_text(type, buf_text(&text), out);
}

static void decode_field(struct decoder *decoder, const struct type *type, const struct value_member *member,
                         void *object)
{
    struct suggestion suggestion = {.word = member->key};
    fields_each (field, type) {
        if (text_equal(field->hcl_name, member->key)) {
            buf_printf(&decoder->path, ".%s", member->key);
            decode(decoder, field->type, &member->value, field_in(object, field));
            return;
        }
        suggestion_offer(&suggestion, field->hcl_name);
    }
    if (suggestion.best)
        complain(decoder, " has an unknown key \"%s\"; did you mean \"%s\"?", member->key, suggestion.best);
    else
        complain(decoder, " has an unknown key \"%s\"", member->key);
}

static void decode_members(struct decoder *decoder, const struct type *type, const struct value *object,
                           void *out)
{
    if (object->kind != VALUE_OBJECT) {
        complain_of_type(decoder, type);
        return;
    }
    size_t path_len = decoder->path.len;
    vec_each (member, &object->object) {
        if (path_len == 0)
            decoder->key = member->key;
        if (type->kind == TYPE_STRUCT) {
            decode_field(decoder, type, member, out);
        } else {
            buf_printf(&decoder->path, ".%s", member->key);
            decode(decoder, type->element, &member->value, collection_add(type, out, member->key));
        }
        buf_truncate(&decoder->path, path_len);
    }
}

static void check_required(struct decoder *decoder, const struct type *type, const void *object)
{
    if (decoder->path.len == 0)
        decoder->key = NULL;
    fields_each (field, type)
        if (field->flags & FIELD_REQUIRED && type_is_empty(field->type, field_in(object, field)))
            complain(decoder, " needs \"%s\"", field->hcl_name);
}

static void decode_object(struct decoder *decoder, const struct type *type, const struct value *value,
                          void *out)
{
    if (value->kind == VALUE_LIST) {
        vec_each (block, &value->list)
            decode_members(decoder, type, block, out);
    } else {
        decode_members(decoder, type, value, out);
    }
    if (type->kind == TYPE_STRUCT)
        check_required(decoder, type, out);
}

static void decode_list(struct decoder *decoder, const struct type *type, const struct value *value,
                        void *out)
{
    if (value->kind == VALUE_OBJECT && type->element->kind == TYPE_STRUCT) {
        decode(decoder, type->element, value, collection_add(type, out, NULL));
    } else if (value->kind == VALUE_LIST) {
        size_t path_len = decoder->path.len;
        for (size_t i = 0; i < value->list.len; i++) {
            buf_printf(&decoder->path, "[%zu]", i);
            decode(decoder, type->element, &value->list.items[i], collection_add(type, out, NULL));
            buf_truncate(&decoder->path, path_len);
        }
    } else {
        complain_of_type(decoder, type);
    }
}

static void decode(struct decoder *decoder, const struct type *type, const struct value *value, void *out)
{
    if (value->kind == VALUE_NULL || (type->kind != TYPE_STRING && is_still_to_expand(decoder, value)))
        return;
    if (type->kind == TYPE_STRUCT || type->kind == TYPE_MAP)
        decode_object(decoder, type, value, out);
    else if (type->kind == TYPE_LIST)
        decode_list(decoder, type, value, out);
    else if (!decode_scalar(type, value, out))
        complain_of_type(decoder, type);
}

static void decode_config(struct decoder *decoder, const struct type *type, const struct value *config,
                          void *out)
{
    if (config && config->kind != VALUE_NULL)
        decode_object(decoder, type, config, out);
    else
        check_required(decoder, type, out);
    buf_clear(&decoder->path);
}

static const struct type *config_type(const char *driver)
{
    if (text_equal(driver, "raw_exec"))
        return &type_raw_exec_config;
    if (text_equal(driver, "exec"))
        return &type_exec_config;
    return text_equal(driver, "docker") ? &type_docker_config : NULL;
}

void driver_config_check(const char *driver, const struct value *config,
                         void (*report)(void *context, const char *key, const char *message), void *context)
{
    const struct type *type = config_type(driver);
    if (!type)
        return;
    struct decoder decoder = {.before_interpolation = true, .report = report, .context = context};
    void *scratch = mem_alloc(1, type->size);
    decode_config(&decoder, type, config, scratch);
    type_free(type, scratch);
}

static void collect(void *context, UNUSED const char *key, const char *message)
{
    struct buf *problems = context;
    buf_printf(problems, "%s%s", problems->len ? "; " : "", message);
}

int driver_config_decode(const struct type *type, const struct value *config, void *out, struct error *err)
{
    AUTO(buf_clear) struct buf problems = {0};
    struct decoder decoder = {.report = collect, .context = &problems};
    decode_config(&decoder, type, config, out);
    if (problems.len > 0) {
        type_clear(type, out);
        return error_of_kind(err, ERROR_INVALID, "%s", problems.data);
    }
    type_apply_defaults(type, out);
    return 0;
}

int namespace_mode_check(const char *key, const char *mode, struct error *err)
{
    if (text_is_empty(mode) || text_equal(mode, "private") || text_equal(mode, "host"))
        return 0;
    return error_of_kind(err, ERROR_INVALID, "%s must be \"private\" or \"host\", not \"%s\"", key, mode);
}
