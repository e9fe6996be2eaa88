#include "model/registration_changes.h"

#include "base/json.h"
#include "model/registration_mark.h"

#include <string.h>

#define HIDDEN "[hidden]"

enum {
    VALUE_MAX = 200,
    SKETCH_TAGS_MAX_BYTES = 1024,
    SECRET_MIN = 4 /* Anything shorter would match all over an output. */
};

void field_changes_add(struct field_changes *changes, const char *field, const char *before,
                       const char *after)
{
    if (changes->len < REASON_CHANGES_MAX)
        vec_push(changes, (struct field_change){reason_cut(field, VALUE_MAX), reason_cut(before, VALUE_MAX),
                                                reason_cut(after, VALUE_MAX)});
}

static char *shown(const struct type *type, const void *value)
{
    return value ? json_encode_text(type == &type_duration ? &type_duration_text : type, value, 0) : NULL;
}

static void compare_value(const char *name, const struct type *type, const void *before, const void *after,
                          struct field_changes *out);

static void compare_map(const char *name, const struct type *type, const void *before, const void *after,
                        struct field_changes *out)
{
    const struct any_vec *maps[] = {before, after};
    size_t item_size = sizeof(char *) + type->element->size;
    for (size_t side = 0; side < ARRAY_LEN(maps); side++)
        for (size_t at = 0; at < maps[side]->len; at++) {
            const char *key = collection_key(type, maps[side], at);
            const void *was = map_find_value(maps[0]->items, maps[0]->len, item_size, key);
            const void *is = map_find_value(maps[1]->items, maps[1]->len, item_size, key);
            AUTO(free_text) char *member = text_format("%s.%s", name, key);
            if (!text_equal(key, REGISTRATION_FINGERPRINT_KEY) && (side == 0 || !was))
                compare_value(member, type->element, was, is, out);
        }
}

static void compare_value(const char *name, const struct type *type, const void *before, const void *after,
                          struct field_changes *out)
{
    if (before && after && type_equal(type, before, after))
        return;
    if (before && after && type->kind == TYPE_MAP) {
        compare_map(name, type, before, after, out);
    } else if (before && after && type->kind == TYPE_POINTER && pointer_target(before) &&
               pointer_target(after)) {
        fields_each (field, type->element) {
            AUTO(free_text) char *member = text_format("%s.%s", name, field->json_name);
            if (!(field->flags & FIELD_ALIAS))
                compare_value(member, field->type, field_in(pointer_target(before), field),
                              field_in(pointer_target(after), field), out);
        }
    } else {
        AUTO(free_text) char *was = shown(type, before);
        AUTO(free_text) char *is = shown(type, after);
        field_changes_add(out, name, was, is);
    }
}

static bool may_be_secret(const struct health_definition *definition, const void *member)
{
    return member == &definition->headers || member == &definition->body || member == &definition->args ||
           (member == &definition->path && strchr(text_or_empty(definition->path), '?'));
}

static void compare_check(const char *name, const struct health_definition *before,
                          const struct health_definition *after, struct field_changes *out)
{
    fields_each (field, &type_health_definition) {
        const void *was = field_in(before, field), *is = field_in(after, field);
        AUTO(free_text) char *member = text_format("%s %s", name, field->json_name);
        if (!may_be_secret(before, was) && !may_be_secret(after, is))
            compare_value(member, field->type, was, is, out);
        else if (!type_equal(field->type, was, is))
            field_changes_add(out, member, NULL, NULL);
    }
}

static void compare_checks(const char *prefix, const struct registration *before,
                           const struct registration *after, struct field_changes *out)
{
    const struct registration *both[] = {before, after};
    for (size_t side = 0; side < ARRAY_LEN(both); side++)
        vec_each (check, &both[side]->checks) {
            const struct health_check *other = registration_find_check(both[1 - side], check->id);
            AUTO(free_text) char *name = text_format("%sCheck \"%s\"", prefix, text_or_empty(check->name));
            AUTO(free_text) char *kind = shown(&type_health_kind, &check->definition.kind);
            if (!other)
                field_changes_add(out, name, side == 0 ? kind : NULL, side == 0 ? NULL : kind);
            else if (side == 0)
                compare_check(name, &check->definition, &other->definition, out);
        }
}

static void compare_part(const char *prefix, const struct registration *before,
                         const struct registration *after, struct field_changes *out)
{
    fields_each (field, &type_registration) {
        AUTO(free_text) char *name = text_format("%s%s", prefix, field->json_name);
        if (!(field->flags & FIELD_INTERNAL))
            compare_value(name, field->type, field_in(before, field), field_in(after, field), out);
    }
    compare_checks(prefix, before, after, out);
}

void registration_compare(const struct registration *before, const struct registration *after,
                          struct field_changes *out)
{
    compare_part("", before, after, out);
    if (before->sidecar && after->sidecar)
        compare_part("Sidecar.", before->sidecar, after->sidecar, out);
    else if (before->sidecar || after->sidecar)
        field_changes_add(out, "Sidecar", before->sidecar ? "true" : NULL, after->sidecar ? "true" : NULL);
}

void registration_find_additions(const struct registration *sent, const struct registration *echo,
                                 bool is_sidecar, struct field_changes *out)
{
    const char *prefix = is_sidecar ? "Sidecar." : "";
    vec_each (tagged, &echo->tagged_addresses) {
        AUTO(free_text) char *name = text_format("%sTaggedAddresses.%s", prefix, tagged->key);
        if (!text_ends_with(tagged->key, "an_ipv4"))
            compare_value(name, &type_tagged_address, map_find(&sent->tagged_addresses, tagged->key),
                          &tagged->value, out);
    }
    AUTO(free_text) char *proxy = text_format("%sProxy", prefix);
    if (sent->proxy && echo->proxy)
        compare_value(proxy, POINTER_TO(&type_registration_proxy), &sent->proxy, &echo->proxy, out);
}

struct entry_sketch *registration_sketch(const struct registration *registration)
{
    struct entry_sketch *sketch = NEW(struct entry_sketch);
    sketch->address = reason_cut(registration->address, VALUE_MAX);
    sketch->port = registration->port;
    size_t bytes = 0;
    vec_each (tag, &registration->tags) {
        bytes += strlen(text_or_empty(*tag)) + sizeof *tag;
        strlist_add(&sketch->tags, bytes > SKETCH_TAGS_MAX_BYTES ? "..." : *tag);
        if (bytes > SKETCH_TAGS_MAX_BYTES)
            break;
    }
    if (registration->sidecar)
        sketch->sidecar = registration_sketch(registration->sidecar);
    return sketch;
}

/* ---- Outputs ---- */

static void hide(struct buf *text, const char *secret)
{
    size_t len = strlen(text_or_empty(secret));
    if (len < SECRET_MIN || !strstr(buf_text(text), secret))
        return;
    AUTO(free_text) char *whole = buf_take(text);
    const char *rest = whole;
    for (const char *found; (found = strstr(rest, secret)); rest = found + len)
        buf_printf(text, "%.*s" HIDDEN, (int)(found - rest), rest);
    buf_add_text(text, rest);
}

/* With its last word alone, which is the token of "Bearer token" and of "--password=token". */
static void hide_value(struct buf *text, const char *value)
{
    value = text_or_empty(value);
    hide(text, value);
    const char *word = value + strlen(value);
    while (word > value && word[-1] == '=')
        word--;
    while (word > value && word[-1] != ' ' && word[-1] != '=')
        word--;
    hide(text, word);
}

static bool is_harmless_header(const char *name)
{
    return text_equal_nocase(name, "Host") || text_equal_nocase(name, "Accept") ||
           text_equal_nocase(name, "Content-Type") || text_equal_nocase(name, "User-Agent");
}

/* An output names the URL, and an app may repeat what it was sent. */
static void hide_request(struct buf *text, const struct health_definition *definition)
{
    const char *query = strchr(text_or_empty(definition->path), '?');
    AUTO(strlist_clear) struct strlist parameters = {0};
    if (query) {
        hide(text, query + 1);
        strlist_split(&parameters, query + 1, '&');
    }
    vec_each (parameter, &parameters)
        hide_value(text, *parameter);
    hide(text, definition->body);
    vec_each (header, &definition->headers)
        vec_each (value, &header->value)
            if (!is_harmless_header(header->key))
                hide_value(text, *value);
}

char *health_output_excerpt(const struct health_definition *definition, const char *output, size_t max)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, text_or_empty(output));
    if (definition)
        hide_request(&text, definition);
    return text.len ? reason_cut(text_trim(text.data), max) : NULL;
}
