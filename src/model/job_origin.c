#include "model/job_origin.h"

#include "base/json_reader.h"

/* One level of the way to a part: a member, and which item of it. */
struct step {
    const char *json_name, *hcl_name;
    bool is_item;
    size_t index;
    const char *label; /* Of an item that HCL labels, with how many before it have the same. */
    size_t namesakes;
    const char *key; /* Of an entry in a map. */
};

struct way {
    VEC_OF(struct step);
};

/* How far a way could be followed. */
struct place {
    struct span span;
    size_t depth;
};

static bool trace(const struct type *type, const void *value, const void *part, struct way *way);

static const char *label_of(const struct type *type, const void *item)
{
    bool labelled = type->kind == TYPE_STRUCT && type->fields->flags & FIELD_LABEL;
    return labelled ? text_or_empty(*(char **)field_in(item, type->fields)) : NULL;
}

static bool trace_collection(const struct type *type, const void *collection, const void *part,
                             struct way *way)
{
    size_t depth = way->len;
    for (size_t i = 0; i < collection_len(collection); i++) {
        const void *item = collection_item(type, collection, i);
        if (!trace(type->element, item, part, way))
            continue;
        struct step *step = &way->items[depth - 1];
        step->is_item = type->kind == TYPE_LIST;
        step->index = i;
        step->key = collection_key(type, collection, i);
        step->label = label_of(type->element, item);
        for (size_t before = 0; step->label && before < i; before++)
            step->namesakes +=
                text_equal(label_of(type->element, collection_item(type, collection, before)), step->label);
        return true;
    }
    return false;
}

static bool trace(const struct type *type, const void *value, const void *part, struct way *way)
{
    const struct value *any = value;
    if (type->kind == TYPE_STRUCT) {
        fields_each (field, type) {
            vec_push(way, (struct step){field->json_name, field->hcl_name});
            if (trace(field->type, field_in(value, field), part, way))
                return true;
            way->len--;
        }
    } else if (type->kind == TYPE_POINTER && pointer_target(value)) {
        return trace(type->element, pointer_target(value), part, way) || value == part;
    } else if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        return trace_collection(type, value, part, way) || value == part;
    } else if (type->kind == TYPE_VALUE && any->kind == VALUE_OBJECT) {
        return trace_collection(MAP_TO(type), &any->object, part, way) || value == part;
    }
    return value == part;
}

/* ---- JSON ---- */

static bool json_seek_key(struct json_reader *reader, const char *name)
{
    AUTO(buf_clear) struct buf key = {0};
    if (json_peek(reader) != JSON_OBJECT || !json_enter(reader, JSON_OBJECT))
        return false;
    while (json_next_key(reader, &key)) {
        if (text_equal_nocase(buf_text(&key), name))
            return json_peek(reader) != JSON_NULL;
        json_skip(reader);
    }
    return false;
}

static bool json_seek_item(struct json_reader *reader, size_t index)
{
    if (json_peek(reader) != JSON_ARRAY || !json_enter(reader, JSON_ARRAY))
        return false;
    for (size_t i = 0; json_next_item(reader); i++) {
        if (i == index)
            return true;
        json_skip(reader);
    }
    return false;
}

static struct span json_next_span(const struct source *source, struct json_reader reader)
{
    json_peek(&reader);
    size_t start = reader.at;
    json_skip(&reader);
    return (struct span){source, (uint32_t)start, (uint32_t)reader.at};
}

static struct place follow_json(const struct job_origin *origin, const struct way *way)
{
    struct json_reader reader;
    json_reader_start(&reader, origin->source.text, origin->source.len);
    reader.at = origin->json_start;
    struct place place = {json_next_span(&origin->source, reader)};
    vec_each (step, way) {
        if (!json_seek_key(&reader, step->json_name) ||
            (step->is_item && !json_seek_item(&reader, step->index)) ||
            (step->key && !json_seek_key(&reader, step->key)))
            break;
        place = (struct place){json_next_span(&origin->source, reader), place.depth + 1};
    }
    return place;
}

/* ---- HCL ---- */

static const struct hcl_body *find_block(const struct hcl_body *body, const struct step *step)
{
    AUTO(diagnostics_clear) struct diagnostics ignored = {0};
    AUTO(free_vec) struct hcl_instances found = {0};
    /* A port is a `port` block whichever list it ends up in. */
    const char *type = text_equal(step->hcl_name, "reserved_ports") ? "port" : step->hcl_name;
    vec_each (block, &body->blocks)
        if (text_equal(block->type, type))
            hcl_block_unfold(block, step->label ? 1 : 0, &found, &ignored);

    size_t skip = step->label ? step->namesakes : step->is_item ? step->index : 0;
    vec_each (instance, &found)
        if ((!step->label || text_equal(instance->labels[0].text, step->label)) && skip-- == 0)
            return instance->body;
    return NULL;
}

static struct span find_key(const struct hcl_body *body, const char *key)
{
    const struct hcl_attribute *attribute = hcl_body_attribute(body, key);
    const struct hcl_block *block = hcl_body_block(body, key);
    if (attribute)
        return attribute->name_span;
    return block ? block->type_span : body->span;
}

static struct place follow_hcl(const struct job_origin *origin, const struct way *way)
{
    const struct hcl_body *body = origin->job_body;
    struct place place = {body->span};
    vec_each (step, way) {
        const struct hcl_attribute *attribute =
            step->hcl_name ? hcl_body_attribute(body, step->hcl_name) : NULL;
        if (attribute)
            return (struct place){attribute->value_span, way->len};
        const struct hcl_body *inner = step->hcl_name ? find_block(body, step) : NULL;
        if (inner) {
            body = inner;
            place.span = step->key && !step->label ? find_key(body, step->key) : body->span;
        } else if (!text_equal(step->hcl_name, "group")) { /* A task may stand directly in the job. */
            break;
        }
        place.depth++;
    }
    return place;
}

static bool is_inherited(const struct step *step)
{
    static const char *const blocks[] = {"update",  "reschedule", "migrate",
                                         "restart", "vault",      "check_restart"};
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        if (text_equal(step->hcl_name, blocks[i]))
            return true;
    return false;
}

struct span job_origin_find(const struct job_origin *origin, const struct job *job, const void *part)
{
    AUTO(free_vec) struct way way = {0};
    if (!origin || !trace(&type_job, job, part, &way))
        return (struct span){0};
    struct place (*follow)(const struct job_origin *, const struct way *) =
        origin->is_json ? follow_json : follow_hcl;

    struct place best = follow(origin, &way);
    size_t block = 0;
    while (block < way.len && !is_inherited(&way.items[block]))
        block++;
    size_t missing = way.len - best.depth;
    for (; block > 0 && block < way.len && missing > 0; block--) {
        vec_remove(&way, block - 1);
        struct place outer = follow(origin, &way);
        if (outer.depth >= block && way.len - outer.depth < missing) {
            best = outer;
            missing = way.len - outer.depth;
        }
    }
    return best.span;
}

void job_origin_free(struct job_origin *origin)
{
    if (!origin)
        return;
    hcl_body_clear(&origin->file);
    buf_clear(&origin->text);
    free(origin->name);
    free(origin);
}
