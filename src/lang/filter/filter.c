#include "lang/filter/filter.h"

#include "lang/filter/expression.h"

#include <string.h>

struct filter {
    const struct type *type;
    struct expression root;
};

/* Finds a member by its public name, and adds its place to `offset`. */
static const struct type *find_member(const struct type *type, const char *name, size_t *offset,
                                      struct suggestion *suggestion)
{
    fields_each (field, type) {
        if (field->flags & (FIELD_INTERNAL | FIELD_ALIAS))
            continue;
        const struct type *found = NULL;
        if (field->flags & FIELD_INLINE)
            found = find_member(field->type, name, offset, suggestion);
        else if (text_equal(field->json_name, name))
            found = field->type;
        else if (suggestion)
            suggestion_offer(suggestion, field->json_name);
        if (found) {
            *offset += field->offset;
            return found;
        }
    }
    return NULL;
}

static bool is_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_SHARED;
}

static bool is_text(const struct type *type)
{
    return type->kind == TYPE_STRING || type->kind == TYPE_ENUM;
}

static bool is_scalar(const struct type *type)
{
    return !type->element && !type->fields && type->kind != TYPE_VALUE && type->kind != TYPE_BYTES;
}

union scalar {
    bool boolean;
    uint64_t whole;
    double number;
};

/* For a type that is no text. A duration may also be a number of nanoseconds, as JSON shows it. */
static bool parse_scalar(const struct type *type, const char *text, union scalar *out)
{
    return type_parse_text(type, text, out) ||
           (type->kind == TYPE_DURATION && type_parse_text(&type_int, text, out));
}

static const char *problem_with_literal(const struct type *type, const char *literal)
{
    union scalar scalar = {0};
    if (type->kind == TYPE_VALUE || is_text(type))
        return NULL;
    if (!is_scalar(type))
        return "cannot be compared with a value";
    return parse_scalar(type, literal, &scalar) ? NULL : "cannot hold that value";
}

static const char *problem_with_comparison(const struct expression *comparison, const struct type *type)
{
    bool is_collection = type->kind == TYPE_LIST || type->kind == TYPE_MAP;
    if (type->kind == TYPE_VALUE || is_text(type))
        return NULL;
    if (comparison->kind == EXPRESSION_EQUAL)
        return problem_with_literal(type, comparison->literal);
    if (comparison->kind == EXPRESSION_MATCHES)
        return "is not text";
    if (!is_collection)
        return "is not a list, a map or text";
    if (comparison->kind == EXPRESSION_CONTAINS && type->kind == TYPE_LIST)
        return problem_with_literal(type->element, comparison->literal);
    return NULL;
}

/* NULL when `name` leads nowhere from there. */
static const struct type *step_into(const struct type *type, const char *name, struct suggestion *suggestion)
{
    while (is_pointer(type) || type->kind == TYPE_LIST)
        type = type->element;
    size_t offset = 0;
    if (type->kind == TYPE_STRUCT)
        return find_member(type, name, &offset, suggestion);
    return type->kind == TYPE_VALUE ? type : type->element;
}

static int check(const struct expression *expression, const struct type *type, struct error *err)
{
    vec_each (operand, &expression->operands)
        if (check(operand, type, err) < 0)
            return -1;
    if (expression->operands.len > 0)
        return 0;

    AUTO(free_text) char *name = strlist_join(&expression->selector, ".");
    vec_each (part, &expression->selector) {
        struct suggestion near = {.word = *part};
        type = step_into(type, *part, &near);
        if (!type && near.best)
            return error_of_kind(err, ERROR_INVALID, "Selector \"%s\" is not valid; did you mean \"%s\"?",
                                 name, near.best);
        if (!type)
            return error_of_kind(err, ERROR_INVALID, "Selector \"%s\" is not valid", name);
    }
    const char *problem = problem_with_comparison(expression, is_pointer(type) ? type->element : type);
    return problem ? error_of_kind(err, ERROR_INVALID, "Selector \"%s\" %s", name, problem) : 0;
}

struct filter *filter_compile(const char *text, const struct type *type, struct error *err)
{
    if (strlen(text) > FILTER_MAX_BYTES) {
        error_of_kind(err, ERROR_INVALID, "longer than the limit of %d bytes", FILTER_MAX_BYTES);
        return NULL;
    }
    AUTO(free_filter) struct filter *filter = NEW(struct filter);
    filter->type = type;
    if (filter_parse(text, &filter->root, err) < 0 || check(&filter->root, type, err) < 0)
        return NULL;
    return TAKE(filter);
}

void filter_free(struct filter *filter)
{
    if (filter)
        filter_expression_clear(&filter->root);
    free(filter);
}

/* A value with its type. With no `at`, it is absent. */
struct selected {
    const struct type *type;
    const void *at;
};

static const struct type *const type_value_list = LIST_OF(&type_value);
static const struct type *const type_value_map = MAP_TO(&type_value);

/* Sees through pointers, and through the tag of a struct value. */
static struct selected unwrap(const struct type *type, const void *at)
{
    if (at && is_pointer(type))
        return unwrap(type->element, pointer_target(at));
    if (!at || type->kind != TYPE_VALUE)
        return (struct selected){type, at};

    const struct value *value = at;
    const struct selected by_kind[] = {
        [VALUE_NULL] = {type, NULL},
        [VALUE_BOOL] = {&type_bool, &value->boolean},
        [VALUE_INT] = {&type_int, &value->integer},
        [VALUE_FLOAT] = {&type_float, &value->number},
        [VALUE_STRING] = {&type_string, &value->string},
        [VALUE_LIST] = {type_value_list, &value->list},
        [VALUE_OBJECT] = {type_value_map, &value->object},
    };
    return by_kind[value->kind];
}

static const char *text_of(struct selected value)
{
    if (value.type->kind == TYPE_ENUM)
        return enum_name(value.type, *(const int *)value.at);
    return text_or_empty(*(char *const *)value.at);
}

static bool equals(struct selected value, const char *literal)
{
    if (!value.at || !is_scalar(value.type))
        return false;
    if (is_text(value.type))
        return text_equal(text_of(value), literal);
    union scalar scalar = {0};
    return parse_scalar(value.type, literal, &scalar) && type_equal(value.type, value.at, &scalar);
}

static const void *map_item(struct selected map, const char *key)
{
    for (size_t i = 0; i < collection_len(map.at); i++)
        if (text_equal(collection_key(map.type, map.at, i), key))
            return collection_item(map.type, map.at, i);
    return NULL;
}

static bool contains(struct selected value, const char *literal)
{
    if (is_text(value.type))
        return strstr(text_of(value), literal) != NULL;
    if (value.type->kind == TYPE_MAP)
        return map_item(value, literal) != NULL;
    for (size_t i = 0; value.type->kind == TYPE_LIST && i < collection_len(value.at); i++)
        if (equals(unwrap(value.type->element, collection_item(value.type, value.at, i)), literal))
            return true;
    return false;
}

static bool compare(const struct expression *comparison, struct selected value)
{
    if (!value.at)
        return comparison->kind == EXPRESSION_EMPTY;
    if (comparison->kind == EXPRESSION_EQUAL)
        return equals(value, comparison->literal);
    if (comparison->kind == EXPRESSION_CONTAINS)
        return contains(value, comparison->literal);
    if (comparison->kind == EXPRESSION_MATCHES)
        return is_text(value.type) && regex_matches(comparison->regex, text_of(value), NULL) > 0;
    return is_text(value.type) ? text_is_empty(text_of(value)) : type_is_empty(value.type, value.at);
}

/* Follows the selector from its part number `step`. */
static bool holds_under(const struct expression *comparison, size_t step, struct selected value)
{
    if (!value.at || step == comparison->selector.len)
        return compare(comparison, value) != comparison->negated;

    const struct type *type = value.type;
    if (type->kind == TYPE_LIST) {
        for (size_t i = 0; i < collection_len(value.at); i++)
            if (holds_under(comparison, step, unwrap(type->element, collection_item(type, value.at, i))))
                return true;
        return false;
    }
    const char *name = comparison->selector.items[step];
    struct selected next = {0};
    if (type->kind == TYPE_MAP) {
        next = unwrap(type->element, map_item(value, name));
    } else if (type->kind == TYPE_STRUCT) {
        size_t offset = 0;
        const struct type *member = find_member(type, name, &offset, NULL);
        next = unwrap(member, (const char *)value.at + offset);
    }
    return holds_under(comparison, step + 1, next);
}

static bool holds(const struct expression *expression, struct selected value)
{
    if (expression->operands.len == 0)
        return holds_under(expression, 0, value);
    bool decisive = expression->kind == EXPRESSION_ANY;
    vec_each (operand, &expression->operands)
        if (holds(operand, value) == decisive)
            return decisive != expression->negated;
    return decisive == expression->negated;
}

bool filter_matches(const struct filter *filter, const void *value)
{
    return !filter || holds(&filter->root, unwrap(filter->type, value));
}
