#include "lang/hcl/convert.h"

#include "base/text.h"

#include <string.h>

const struct term *type_primitive(enum term_kind kind)
{
    static const struct term types[] = {
        [TERM_NULL] = {.kind = TERM_NULL},
        [TERM_BOOL] = {.kind = TERM_BOOL},
        [TERM_NUMBER] = {.kind = TERM_NUMBER},
        [TERM_STRING] = {.kind = TERM_STRING, .text = ""},
    };
    return &types[kind];
}

const struct term *type_collection(struct arena *arena, enum term_kind kind, const struct term *element)
{
    if (kind == TERM_MAP)
        return term_mapping(arena, kind, &(struct term_pairs){&(struct term_pair){"", element}, 1});
    return term_sequence(arena, kind, &(struct terms){&element, 1});
}

static bool same_shape(const struct term *a, const struct term *b)
{
    if (a->kind != b->kind || a->len != b->len)
        return false;
    for (size_t i = 0; a->keys && i < a->len; i++)
        if (strcmp(a->keys[i], b->keys[i]) != 0)
            return false;
    return true;
}

/* A collection of that kind, with the keys of `like` if it is a mapping. */
static const struct term *rebuilt(struct arena *arena, enum term_kind kind, const struct term *like,
                                  const struct terms *items)
{
    if (!term_is_mapping(like))
        return term_sequence(arena, kind, items);
    AUTO(free_vec) struct term_pairs pairs = {0};
    for (size_t i = 0; i < items->len; i++)
        term_pairs_add(&pairs, like->keys[i], items->items[i]);
    return term_mapping(arena, kind, &pairs);
}

/* For tuples or objects of one shape. */
static const struct term *unify_by_position(struct arena *arena, const struct terms *terms)
{
    const struct term *first = terms->items[0];
    AUTO(free_vec) struct terms types = {0};
    for (size_t i = 0; i < first->len; i++) {
        AUTO(free_vec) struct terms column = {0};
        vec_each (term, terms)
            vec_push(&column, (*term)->items[i]);
        const struct term *type = type_unify(arena, &column);
        if (!type)
            return NULL;
        vec_push(&types, type);
    }
    return rebuilt(arena, first->kind, first, &types);
}

static const struct term *unify_collections(struct arena *arena, const struct terms *terms, unsigned kinds)
{
    const struct term *first = terms->items[0];
    bool structural = first->kind == TERM_TUPLE || first->kind == TERM_OBJECT;
    vec_each (term, terms)
        structural = structural && same_shape(first, *term);
    if (structural)
        return unify_by_position(arena, terms);

    AUTO(free_vec) struct terms items = {0};
    vec_each (term, terms)
        terms_add_items(&items, *term);
    const struct term *element = type_unify(arena, &items);
    bool is_set = kinds & 1U << TERM_SET && !(kinds & 1U << TERM_LIST);
    enum term_kind kind = term_is_mapping(first) ? TERM_MAP : is_set ? TERM_SET : TERM_LIST;
    return element ? type_collection(arena, kind, element) : NULL;
}

const struct term *type_unify(struct arena *arena, const struct terms *terms)
{
    enum {
        PRIMITIVES = 1 << TERM_BOOL | 1 << TERM_NUMBER | 1 << TERM_STRING,
        SEQUENCES = 1 << TERM_TUPLE | 1 << TERM_LIST | 1 << TERM_SET,
        MAPPINGS = 1 << TERM_OBJECT | 1 << TERM_MAP,
    };
    AUTO(free_vec) struct terms known = {0};
    unsigned kinds = 0;
    vec_each (term, terms) {
        const struct term *shape = (*term)->type ? (*term)->type : *term;
        if (shape->kind != TERM_NULL) {
            vec_push(&known, shape);
            kinds |= 1U << shape->kind;
        }
    }
    if (known.len == 0)
        return type_primitive(TERM_NULL);
    if (!(kinds & ~SEQUENCES) || !(kinds & ~MAPPINGS))
        return unify_collections(arena, &known, kinds);
    if (kinds & ~PRIMITIVES)
        return NULL;
    if (kinds & 1U << TERM_STRING)
        return type_primitive(TERM_STRING);
    return kinds == 1U << known.items[0]->kind ? type_primitive(known.items[0]->kind) : NULL;
}

static const struct term *mismatch(const struct term *term, const struct term *type, struct error *err)
{
    if (term->kind == TERM_STRING)
        error_set(err, "expected %s, found the string \"%.60s\"", term_kind_name(type), term->text);
    else
        error_set(err, "expected %s, found %s", term_kind_name(type), term_kind_name(term));
    return NULL;
}

static const struct term *convert_primitive(struct arena *arena, const struct term *term,
                                            const struct term *type, struct error *err)
{
    if (term->kind == type->kind)
        return term;
    if (type->kind == TERM_STRING && term->kind == TERM_BOOL)
        return term_text(arena, term->boolean ? "true" : "false");
    if (type->kind == TERM_STRING && term->kind == TERM_NUMBER) {
        AUTO(buf_clear) struct buf text = {0};
        term_format_number(term->number, &text);
        return term_string(arena, text.data, text.len);
    }
    if (term->kind != TERM_STRING)
        return mismatch(term, type, err);
    long double number;
    if (type->kind == TERM_NUMBER && term_parse_number(term->text, term->len, &number))
        return term_number(arena, number);
    if (type->kind == TERM_BOOL && (text_equal(term->text, "true") || text_equal(term->text, "1")))
        return term_bool(true);
    if (type->kind == TERM_BOOL && (text_equal(term->text, "false") || text_equal(term->text, "0")))
        return term_bool(false);
    return mismatch(term, type, err);
}

static void name_item(const struct term *collection, size_t at, struct error *err)
{
    if (collection->keys)
        error_wrap(err, "\"%.60s\"", collection->keys[at]);
    else
        error_wrap(err, "item %zu", at);
}

/* To a tuple or an object, which has a type for each item. An object drops the keys that it does not name. */
static const struct term *convert_structure(struct arena *arena, const struct term *term,
                                            const struct term *type, struct error *err)
{
    if (type->kind == TERM_TUPLE && term->len != type->len) {
        error_set(err, "expected a list of length %zu, found one of length %zu", type->len, term->len);
        return NULL;
    }
    AUTO(free_vec) struct terms items = {0};
    for (size_t i = 0; i < type->len; i++) {
        const struct term *item = type->keys ? term_get(term, type->keys[i]) : term->items[i];
        if (!item) {
            error_set(err, "the attribute \"%.60s\" is required", type->keys[i]);
            return NULL;
        }
        item = term_convert(arena, item, type->items[i], err);
        if (!item) {
            name_item(type, i, err);
            return NULL;
        }
        vec_push(&items, item);
    }
    return rebuilt(arena, type->kind, type, &items);
}

static bool convert_items(struct arena *arena, const struct term *collection, struct terms *items,
                          const struct term *element, struct error *err)
{
    for (size_t i = 0; i < items->len; i++) {
        items->items[i] = term_convert(arena, items->items[i], element, err);
        if (!items->items[i]) {
            name_item(collection, i, err);
            return false;
        }
    }
    return true;
}

/* Null and an empty collection have no items to show their type by, so they carry it. */
static const struct term *with_type(struct arena *arena, const struct term *term, const struct term *type)
{
    struct term *typed = ARENA_NEW(arena, struct term);
    *typed = *term;
    typed->type = type;
    typed->weight = sizeof *typed + type->weight;
    typed->depth = type->depth;
    return typed;
}

static const struct term *convert_collection(struct arena *arena, const struct term *term,
                                             const struct term *type, struct error *err)
{
    AUTO(free_vec) struct terms items = {0};
    if (term->len == 0)
        return with_type(arena, rebuilt(arena, type->kind, term, &items), type);
    terms_add_items(&items, term);
    const struct term *element = type->items[0];
    if (element->kind == TERM_NULL)
        element = type_unify(arena, &items);
    if (!element) {
        error_set(err, "all items of %s must have the same type", term_kind_name(type));
        return NULL;
    }
    return convert_items(arena, term, &items, element, err) ? rebuilt(arena, type->kind, term, &items) : NULL;
}

const struct term *term_convert(struct arena *arena, const struct term *term, const struct term *type,
                                struct error *err)
{
    if (type->kind == TERM_NULL)
        return term;
    if (term->kind == TERM_NULL)
        return with_type(arena, term, type);
    if (!term_is_collection(type))
        return convert_primitive(arena, term, type, err);
    if (!term_is_collection(term) || term_is_mapping(term) != term_is_mapping(type))
        return mismatch(term, type, err);
    if (type->kind == TERM_TUPLE || type->kind == TERM_OBJECT)
        return convert_structure(arena, term, type, err);
    return convert_collection(arena, term, type, err);
}
