#include "lang/hcl/declarations.h"

bool item_is_declaration(const struct item *item)
{
    return item_is_block(item, "variable") || item_is_block(item, "variables") ||
           item_is_block(item, "locals");
}

struct definition *definitions_add(struct eval *eval, struct definitions *definitions, const char *name,
                                   const struct item *item)
{
    struct definition *definition = ARENA_NEW(&eval->arena, struct definition);
    *definition = (struct definition){name, item};
    dict_put(&definitions->by_name, name, definition);
    vec_push(&definitions->in_order, definition);
    return definition;
}

static bool check_name(struct eval *eval, const struct item *item, const char *const *names)
{
    for (const char *const *name = names; *name; name++)
        if (text_equal(*name, item->name))
            return true;
    struct suggestion suggestion = {item->name};
    for (const char *const *name = names; *name && eval_reports(eval); name++)
        suggestion_offer(&suggestion, *name);
    return eval_fail_unknown(eval, item->name_span, item->value ? "attribute" : "block", &suggestion);
}

bool item_check(struct eval *eval, const struct item *block, size_t label_count,
                const char *const *attributes, const char *const *blocks)
{
    size_t found = 0;
    for (const struct item_label *label = block->labels; label; label = label->next)
        found++;
    bool valid = found == label_count;
    if (!valid)
        eval_fail(eval, block->name_span, "a \"%s\" block takes %s label", block->name,
                  label_count ? "one" : "no");
    for (const struct item *item = block->first; item; item = item->next)
        if (!item->value || attributes)
            valid = check_name(eval, item, item->value ? attributes : blocks) && valid;
    return valid;
}

const struct expr *item_attribute(const struct item *block, const char *name)
{
    for (const struct item *item = block->first; item; item = item->next)
        if (item->value && text_equal(item->name, name))
            return item->value;
    return NULL;
}

const struct expr *item_required(struct eval *eval, const struct item *block, const char *name)
{
    const struct expr *expr = item_attribute(block, name);
    if (!expr && !block->incomplete)
        eval_fail(eval, block->name_span, "this \"%s\" block needs \"%s\"", block->name, name);
    return expr;
}

/* Locals may come in any order, and a chain of them may be as long as the file, so they are settled from an
 * explicit stack: a local is visited once to push what it needs, and once more to be evaluated. */
struct visit {
    struct definition *local;
    bool needs_pushed;
};

struct visits {
    VEC_OF(struct visit);
};

static void push_needs(struct eval *eval, const struct expr *expr, struct visits *stack)
{
    const struct expr *root = expr->first;
    if (expr->kind == EXPR_TRAVERSAL && root->kind == EXPR_NAME && text_equal(root->name, "local")) {
        const char *name = step_constant_name(root->next);
        struct definition *needed = name ? dict_get(&eval->locals.by_name, name) : NULL;
        if (needed)
            vec_push(stack, (struct visit){needed});
    }
    for (const struct expr *child = expr->first; child; child = child->next)
        push_needs(eval, child, stack);
}

static void settle(struct eval *eval, struct definition *first)
{
    AUTO(free_vec) struct visits stack = {0};
    vec_push(&stack, (struct visit){first});
    while (stack.len > 0) {
        struct visit visit = stack.items[--stack.len];
        struct definition *local = visit.local;
        if (visit.needs_pushed) {
            local->value = eval_expr(eval, local->item->value);
            local->settled = true;
        } else if (!local->visited) {
            local->visited = true;
            vec_push(&stack, (struct visit){local, true});
            push_needs(eval, local->item->value, &stack);
        }
    }
}

static void declare_local(struct eval *eval, const struct item *item)
{
    struct definition *known = dict_get(&eval->locals.by_name, item->name);
    if (!known) {
        definitions_add(eval, &eval->locals, item->name, item);
        return;
    }
    if (item->value->kind != EXPR_INVALID)
        diagnostics_warn(eval->diagnostics, item->name_span,
                         "local \"%s\" is declared again; this value wins", item->name);
    known->item = item;
}

void define_locals(struct eval *eval, const struct item *file)
{
    for (const struct item *block = file->first; block; block = block->next) {
        if (!item_is_block(block, "locals"))
            continue;
        item_check(eval, block, 0, NULL, (const char *const[]){NULL});
        for (const struct item *item = block->first; item; item = item->next)
            if (item->value)
                declare_local(eval, item);
    }
    vec_each (local, &eval->locals.in_order)
        settle(eval, *local);
}
