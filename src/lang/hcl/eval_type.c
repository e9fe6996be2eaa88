#include "lang/hcl/eval.h"

static const struct term *keyword_type(struct eval *eval, const struct expr *expr)
{
    static const char *const keywords[] = {
        [TERM_NULL] = "any", [TERM_BOOL] = "bool", [TERM_NUMBER] = "number", [TERM_STRING] = "string"};
    struct suggestion suggestion = {expr->name};
    for (size_t kind = 0; kind < ARRAY_LEN(keywords); kind++) {
        if (text_equal(expr->name, keywords[kind]))
            return type_primitive((enum term_kind)kind);
        suggestion_offer(&suggestion, keywords[kind]);
    }
    if (text_equal(expr->name, "list") || text_equal(expr->name, "set") || text_equal(expr->name, "map"))
        return eval_fail(eval, expr->span, "this type needs the type of its items, as in %s(string)",
                         expr->name);
    return eval_fail_unknown(eval, expr->span, "type", &suggestion);
}

static const struct term *tuple_type(struct eval *eval, const struct expr *items)
{
    AUTO(free_vec) struct terms types = {0};
    for (const struct expr *item = items->first; item; item = item->next) {
        const struct term *type = eval_type(eval, item);
        if (!type)
            return NULL;
        vec_push(&types, type);
    }
    return term_sequence(&eval->arena, TERM_TUPLE, &types);
}

static const struct term *object_type(struct eval *eval, const struct expr *members)
{
    AUTO(free_vec) struct term_pairs types = {0};
    for (const struct expr *key = members->first; key; key = key->next->next) {
        const struct term *name = eval_as(eval, key, TERM_STRING, "the key");
        const struct term *type = eval_type(eval, key->next);
        if (!name || !type)
            return NULL;
        term_pairs_add(&types, name->text, type);
    }
    return term_mapping(&eval->arena, TERM_OBJECT, &types);
}

static const struct term *collection_type(struct eval *eval, enum term_kind kind, const struct expr *element)
{
    const struct term *type = eval_type(eval, element);
    return type ? type_collection(&eval->arena, kind, type) : NULL;
}

const struct term *eval_type(struct eval *eval, const struct expr *expr)
{
    if (expr->kind == EXPR_INVALID || !eval_spend(eval, expr->span, 1))
        return NULL;
    if (expr->kind == EXPR_NAME)
        return keyword_type(eval, expr);
    if (expr->kind == EXPR_LITERAL && expr->literal->kind == TERM_STRING)
        return eval_fail(eval, expr->span, "a type is written without quotes, as in type = string");
    const struct expr *argument = expr->first;
    if (expr->kind == EXPR_CALL && argument && !argument->next) {
        if (text_equal(expr->name, "tuple") && argument->kind == EXPR_TUPLE)
            return tuple_type(eval, argument);
        if (text_equal(expr->name, "object") && argument->kind == EXPR_OBJECT)
            return object_type(eval, argument);
        if (text_equal(expr->name, "list"))
            return collection_type(eval, TERM_LIST, argument);
        if (text_equal(expr->name, "set"))
            return collection_type(eval, TERM_SET, argument);
        if (text_equal(expr->name, "map"))
            return collection_type(eval, TERM_MAP, argument);
    }
    return eval_fail(
        eval, expr->span,
        "expected a type: string, number, bool, any, list(T), set(T), map(T), tuple([T, ...]) or "
        "object({name = T, ...})");
}
