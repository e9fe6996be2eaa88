/* Names, and the members, indexes and splats that follow them. */
#include "lang/hcl/eval.h"

#include <string.h>

static const struct term *member_of(struct eval *eval, const struct term *mapping, const char *key,
                                    struct span where)
{
    const struct term *member = term_get(mapping, key);
    if (member)
        return member;
    struct suggestion suggestion = {key};
    for (size_t i = 0; i < eval_candidates(eval, mapping->len); i++)
        suggestion_offer(&suggestion, mapping->keys[i]);
    return eval_fail_unknown(eval, where, mapping->kind == TERM_MAP ? "key" : "attribute", &suggestion);
}

static const struct term *apply_index(struct eval *eval, const struct term *subject, const struct expr *step)
{
    if (term_is_mapping(subject)) {
        const struct term *key = eval_as(eval, step->first, TERM_STRING, "the key");
        return key && eval_spend(eval, step->span, key->len / 64)
                   ? member_of(eval, subject, key->text, step->span)
                   : NULL;
    }
    if (subject->kind != TERM_TUPLE && subject->kind != TERM_LIST)
        return eval_fail(eval, step->span, "%s cannot be indexed", term_kind_name(subject));
    const struct term *index = eval_as(eval, step->first, TERM_NUMBER, "the index");
    int64_t at;
    if (!index)
        return NULL;
    if (!term_number_is_whole(index->number, &at) || at < 0 || (size_t)at >= subject->len)
        return eval_fail(eval, step->span, "a list of length %zu has no item %Lg", subject->len,
                         index->number);
    return subject->items[at];
}

static const struct term *apply_steps(struct eval *eval, const struct term *subject, const struct expr *step,
                                      const struct expr *end);

/* Applies the steps from `step` to `end` to each item. What is no list counts as a list of one. */
static const struct term *apply_splat(struct eval *eval, const struct term *subject, const struct expr *splat,
                                      const struct expr *end)
{
    AUTO(free_vec) struct terms items = {0};
    if (term_is_sequence(subject))
        terms_add_items(&items, subject);
    else if (subject->kind != TERM_NULL)
        vec_push(&items, subject);
    if (!eval_spend(eval, splat->span, items.len))
        return NULL;
    vec_each (item, &items) {
        *item = apply_steps(eval, *item, splat->next, end);
        if (!*item)
            return NULL;
    }
    bool typed = subject->kind == TERM_LIST || subject->kind == TERM_SET;
    return term_sequence(&eval->arena, typed ? TERM_LIST : TERM_TUPLE, &items);
}

/* [*] takes all the steps after it, and .* only those that are written with a dot. */
static const struct expr *splat_end(const struct expr *splat, const struct expr *end)
{
    if (splat->kind == EXPR_SPLAT)
        return end;
    const struct expr *step = splat->next;
    while (step != end && (step->kind == EXPR_MEMBER || step->dotted))
        step = step->next;
    return step;
}

static const struct term *apply_steps(struct eval *eval, const struct term *subject, const struct expr *step,
                                      const struct expr *end)
{
    while (subject && step != end && eval_spend(eval, step->span, 1)) {
        const struct expr *next = step->next;
        if (step->kind == EXPR_INDEX) {
            subject = apply_index(eval, subject, step);
        } else if (step->kind != EXPR_MEMBER) {
            next = splat_end(step, end);
            subject = apply_splat(eval, subject, step, next);
        } else if (term_is_mapping(subject)) {
            eval->steps += (step->span.end - step->span.start) / 64;
            subject = member_of(eval, subject, step->name, step->span);
        } else {
            return eval_fail(eval, step->span, "%s has no attribute \"%s\"", term_kind_name(subject),
                             step->name);
        }
        step = next;
    }
    return eval->exhausted ? NULL : subject;
}

const char *step_constant_name(const struct expr *step)
{
    if (!step || !step_is_constant(step))
        return NULL;
    if (step->kind == EXPR_MEMBER)
        return step->name;
    return step->first->literal->kind == TERM_STRING ? step->first->literal->text : NULL;
}

static const struct term *all_definitions(struct eval *eval, const struct definitions *definitions,
                                          struct span where)
{
    if (!eval_spend(eval, where, definitions->in_order.len * 4))
        return NULL;
    AUTO(free_vec) struct term_pairs pairs = {0};
    vec_each (definition, &definitions->in_order)
        if ((*definition)->value)
            term_pairs_add(&pairs, (*definition)->name, (*definition)->value);
    return term_mapping(&eval->arena, TERM_OBJECT, &pairs);
}

/* `var` or `local`, and what follows. */
static const struct term *eval_defined(struct eval *eval, const struct expr *root, const struct expr *step)
{
    bool is_variable = text_equal(root->name, "var");
    const struct definitions *definitions = is_variable ? &eval->variables : &eval->locals;
    const char *name = step_constant_name(step);
    if (!name)
        return apply_steps(eval, all_definitions(eval, definitions, root->span), step, NULL);
    eval->steps += 2 + strlen(name) / BYTES_PER_STEP;
    const struct definition *definition = dict_get(&definitions->by_name, name);
    struct span where = {root->span.source, root->span.start, step->span.end};
    if (definition && !definition->settled)
        return eval_fail(eval, where, "local \"%s\" depends on itself", name);
    if (definition)
        return apply_steps(eval, definition->value, step->next, NULL);
    if (eval->declarations_lost)
        return NULL;
    struct suggestion suggestion = {name};
    suggest_definition(eval, definitions, &suggestion);
    return eval_fail_unknown(eval, where, is_variable ? "variable" : "local", &suggestion);
}

/* The flat name is the root and all its steps, with dots between. */
static const struct term *look_up(struct eval *eval, const struct expr *root, const struct expr *steps)
{
    AUTO(buf_clear) struct buf name = {0};
    if (!steps || !text_equal(root->name, "env"))
        buf_add_text(&name, root->name);
    for (const struct expr *step = steps; step; step = step->next) {
        if (step->kind != EXPR_MEMBER && step->kind != EXPR_INDEX)
            return eval_fail(eval, step->span, "a variable of the node cannot be splatted");
        const struct term *key = step->first ? eval_as(eval, step->first, TERM_STRING, "the key") : NULL;
        if ((step->first && !key) || !eval_allows(eval, step->span, name.len))
            return NULL;
        buf_printf(&name, "%s%s", name.len > 0 ? "." : "", key ? key->text : step->name);
    }
    if (!eval_spend(eval, root->span, 10 + name.len / BYTES_PER_STEP))
        return NULL;
    const char *text = eval->lookup(buf_text(&name), eval->lookup_context);
    return text ? term_text(&eval->arena, text)
                : eval_fail(eval, root->span, "unknown variable \"%s\" (write a literal \"${\" as \"$${\")",
                            buf_text(&name));
}

const struct term *eval_reference(struct eval *eval, const struct expr *expr)
{
    const struct expr *root = expr->kind == EXPR_TRAVERSAL ? expr->first : expr;
    const struct expr *step = expr->kind == EXPR_TRAVERSAL ? root->next : NULL;
    if (root->kind != EXPR_NAME)
        return apply_steps(eval, eval_expr(eval, root), step, NULL);

    size_t cost = 1 + strlen(root->name) / 64;
    eval->steps += cost - 1;
    for (const struct binding *binding = eval->bindings; binding; binding = binding->outer) {
        if (strcmp(binding->name, root->name) == 0)
            return apply_steps(eval, binding->value, step, NULL);
        eval->steps += cost;
    }
    if (eval->unknown_names == UNKNOWN_NAMES_REFUSED)
        return eval_fail(eval, expr->span,
                         "only a constant may be here, so \"%s\" cannot; is it text without its quotes?",
                         root->name);
    if (eval->unknown_names == UNKNOWN_NAMES_LOOKED_UP)
        return look_up(eval, root, step);
    if (text_equal(root->name, "var") || text_equal(root->name, "local"))
        return eval_defined(eval, root, step);

    while (step && step_is_constant(step))
        step = step->next;
    if (step)
        return eval_fail(
            eval, expr->span,
            "\"%s\" is not known until the task runs, so it cannot take a computed index or a splat",
            root->name);
    return term_text(&eval->arena, root->placeholder);
}
