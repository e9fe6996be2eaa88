#include "model/registration_mark.h"

#include "base/hash.h"
#include "base/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    READABLE_NAME_MAX = 40,
    READABLE_ALLOCATION_MAX = 8,
    SHOWN_VALUE_MAX = 200
};

/* Consul cannot remove an ID with certain slashes in it, and merges IDs that differ only in case. */
static void add_readable(struct buf *out, const char *text, size_t max)
{
    for (size_t i = 0; text && text[i] && i < max; i++) {
        unsigned char byte = (unsigned char)text[i];
        buf_add_char(out, byte < 0x80 && isalnum(byte) ? (char)tolower(byte) : '-');
    }
}

static uint64_t hash_add_ordinal(uint64_t hash, size_t ordinal)
{
    char text[24];
    snprintf(text, sizeof text, "%zu", ordinal);
    return hash_add_text(hash, text);
}

char *registration_id(const char *allocation_id, const char *task, const char *name, const char *port_label,
                      size_t ordinal)
{
    const char *parts[] = {allocation_id, task, name, port_label};
    uint64_t hash = 0;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        hash = hash_add_text(hash, parts[i]);

    struct buf id = {0};
    buf_add_text(&id, REGISTRATION_ID_PREFIX);
    add_readable(&id, name, READABLE_NAME_MAX);
    buf_add_char(&id, '-');
    add_readable(&id, allocation_id, READABLE_ALLOCATION_MAX);
    buf_printf(&id, "-%016" PRIx64, hash_add_ordinal(hash, ordinal));
    char *text = text_dup(buf_text(&id));
    buf_clear(&id);
    return text;
}

char *registration_check_id(const char *service_id, enum health_kind kind, const char *name, size_t ordinal)
{
    return text_format("%s:%s:%016" PRIx64, service_id, enum_name(&type_health_kind, (int)kind),
                       hash_add_ordinal(hash_add_text(0, name), ordinal));
}

bool registration_owns_check(const char *service_id, const char *check_id)
{
    const char *rest = text_after(check_id, service_id);
    if (!rest || *rest != ':')
        return false;
    const char *hash = strchr(rest + 1, ':');
    return hash && strlen(hash + 1) == 16 && strspn(hash + 1, "0123456789abcdef") == 16;
}

static void forget_results(struct registration *registration)
{
    for (struct registration *part = registration; part; part = part->sidecar)
        vec_each (check, &part->checks) {
            check->status = HEALTH_CRITICAL;
            text_set(&check->output, NULL);
        }
}

void registration_mark(struct registration *registration, const char *node_id, const char *allocation_id)
{
    for (struct registration *part = registration; part; part = part->sidecar) {
        strmap_set(&part->meta, REGISTRATION_NODE_KEY, node_id);
        strmap_set(&part->meta, REGISTRATION_ALLOCATION_KEY, allocation_id);
        strmap_remove(&part->meta, REGISTRATION_FINGERPRINT_KEY);
    }

    /* This encoding leaves empty members out, so a release that adds a field rewrites no entry. */
    AUTO(registration_clear) struct registration bare = {0};
    type_copy(&type_registration, &bare, registration);
    forget_results(&bare);
    AUTO(buf_clear) struct buf encoded = {0};
    json_encode(&type_registration, &bare, JSON_INTERNAL, &encoded);
    uint64_t fingerprint = hash_stable(encoded.data, encoded.len);

    for (struct registration *part = registration; part; part = part->sidecar)
        strmap_setf(&part->meta, REGISTRATION_FINGERPRINT_KEY, "%016" PRIx64, fingerprint);
}

bool registration_is_owned_by(const struct registration *registration, const char *node_id)
{
    /* The prefix proves nothing alone. It spares an entry that someone made by copying one of ours. */
    return text_starts_with(registration->id, REGISTRATION_ID_PREFIX) &&
           text_equal(strmap_get(&registration->meta, REGISTRATION_NODE_KEY), node_id);
}

const char *registration_fingerprint(const struct registration *registration)
{
    return strmap_get(&registration->meta, REGISTRATION_FINGERPRINT_KEY);
}

static bool registry_may_change(const struct field *field)
{
    return field->offset == offsetof(struct registration, tagged_addresses) ||
           field->offset == offsetof(struct registration, weights) ||
           field->offset == offsetof(struct registration, proxy) ||
           field->offset == offsetof(struct registration, connect);
}

struct registration *registration_echo(const struct registration *listed)
{
    struct registration *echo = NEW(struct registration);
    fields_each (field, &type_registration)
        if (registry_may_change(field))
            type_copy(field->type, field_in(echo, field), field_in(listed, field));
    return echo;
}

void drift_set(struct drift *drift, const char *field, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_replace(&drift->description, text_vformat(format, args));
    va_end(args);
    text_set(&drift->field, field);
}

void drift_clear(struct drift *drift)
{
    free(drift->field);
    free(drift->description);
    free(drift->found);
    free(drift->expected);
    *drift = (struct drift){0};
}

static char *shown(const struct type *type, const void *value)
{
    if (!value)
        return text_dup("absent");
    AUTO(free_text) char *json = json_encode_text(type, value, 0);
    return text_format("%.*s%s", SHOWN_VALUE_MAX, json, strlen(json) > SHOWN_VALUE_MAX ? "..." : "");
}

static bool differs(const char *name, const struct type *type, const void *expected, const void *found,
                    struct drift *out)
{
    if (expected && found && type_equal(type, expected, found))
        return false;
    AUTO(free_text) char *expected_text = shown(type, expected);
    AUTO(free_text) char *found_text = shown(type, found);
    drift_set(out, name, "%s is %s instead of %s", name, found_text, expected_text);
    text_set(&out->found, found ? found_text : NULL);
    text_set(&out->expected, expected ? expected_text : NULL);
    return true;
}

static bool meta_differs(const struct strmap *sent, const struct strmap *listed, struct drift *out)
{
    if (type_equal(&type_strmap, sent, listed))
        return false;
    const struct strmap *both[] = {sent, listed};
    for (size_t i = 0; i < ARRAY_LEN(both); i++)
        vec_each (item, both[i]) {
            AUTO(free_text) char *name = text_format("Meta.%s", item->key);
            if (differs(name, &type_string, map_find(sent, item->key), map_find(listed, item->key), out))
                return true;
        }
    return false;
}

bool registration_find_drift(const struct registration *sent, const struct registration *echo,
                             const struct registration *listed, struct drift *out)
{
    fields_each (field, &type_registration) {
        const struct registration *expected = registry_may_change(field) ? echo : sent;
        const void *found = field_in(listed, field);
        if (!expected || (field->flags & FIELD_INTERNAL) ||
            (found == &listed->tags && sent->enable_tag_override))
            continue;
        if (found == &listed->meta
                ? meta_differs(&sent->meta, &listed->meta, out)
                : differs(field->json_name, field->type, field_in(expected, field), found, out))
            return true;
    }
    return false;
}
