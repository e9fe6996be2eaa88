#include "lang/hcl/eval.h"

#include "base/json_reader.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    STEPS_PER_FORMAT = 20, /* Of a message or a fraction. */
    STEPS_PER_REMAINDER = 10,
    CANDIDATES_MAX = 2000,
};

static void definitions_clear(struct definitions *definitions)
{
    dict_clear(&definitions->by_name);
    vec_clear(&definitions->in_order);
}

void eval_clear(struct eval *eval)
{
    definitions_clear(&eval->variables);
    definitions_clear(&eval->locals);
    arena_clear(&eval->arena);
}

bool eval_reports(const struct eval *eval)
{
    return eval->swallowing == 0 && !eval->exhausted && eval->diagnostics->errors <= DIAGNOSTICS_MAX;
}

size_t eval_candidates(const struct eval *eval, size_t count)
{
    return eval_reports(eval) ? MIN(count, CANDIDATES_MAX) : 0;
}

void suggest_definition(const struct eval *eval, const struct definitions *definitions,
                        struct suggestion *suggestion)
{
    for (size_t i = 0; i < eval_candidates(eval, definitions->in_order.len); i++)
        suggestion_offer(suggestion, definitions->in_order.items[i]->name);
}

void *eval_fail(struct eval *eval, struct span where, const char *format, ...)
{
    eval->steps += STEPS_PER_FORMAT;
    if (eval->swallowing > 0 || eval->exhausted)
        return NULL;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = eval_reports(eval) ? text_vformat(format, args) : NULL;
    va_end(args);
    diagnostics_error(eval->diagnostics, where, "%s", text_or_empty(message));
    return NULL;
}

void *eval_fail_unknown(struct eval *eval, struct span where, const char *what,
                        const struct suggestion *suggestion)
{
    if (suggestion->best)
        return eval_fail(eval, where, "unknown %s \"%s\"; did you mean \"%s\"?", what, suggestion->word,
                         suggestion->best);
    return eval_fail(eval, where, "unknown %s \"%s\"", what, suggestion->word);
}

static bool exhaust(struct eval *eval, struct span where, const char *what, int limit, const char *unit)
{
    if (!eval->exhausted)
        diagnostics_error(eval->diagnostics, where, "%s the limit of %d %s", what, limit, unit);
    eval->exhausted = true;
    return false;
}

bool eval_spend(struct eval *eval, struct span where, size_t steps)
{
    eval->steps += steps;
    if (eval->steps > HCL_STEPS_MAX)
        return exhaust(eval, where, "evaluation passed", HCL_STEPS_MAX / 1000000, "million steps");
    if (eval->arena.size + eval->bytes_outside > HCL_MEMORY_MAX)
        return exhaust(eval, where, "evaluation passed", HCL_MEMORY_MAX >> 20, "MiB of memory");
    return !eval->exhausted;
}

bool eval_allows(struct eval *eval, struct span where, size_t weight)
{
    if (weight > TERM_WEIGHT_MAX)
        return exhaust(eval, where, "this value grows past", TERM_WEIGHT_MAX >> 20, "MiB");
    return eval_spend(eval, where, 0);
}

const struct term *eval_quietly(struct eval *eval, const struct expr *expr)
{
    eval->swallowing++;
    const struct term *term = eval_expr(eval, expr);
    eval->swallowing--;
    return term;
}

const struct term *eval_convert(struct eval *eval, const struct term *term, const struct term *type,
                                struct span where, const char *role)
{
    if (!term || (term->kind == type->kind && term->kind != TERM_NULL && !term_is_collection(term)))
        return term;
    if (term->kind == TERM_NULL)
        return eval_fail(eval, where, "%s must not be null", role);
    if (!eval_spend(eval, where, term->weight / BYTES_PER_STEP + STEPS_PER_FORMAT))
        return NULL;
    struct error err;
    const struct term *converted = term_convert(&eval->arena, term, type, &err);
    return converted ? converted : eval_fail(eval, where, "%s: %s", role, err.message);
}

const struct term *eval_as(struct eval *eval, const struct expr *expr, enum term_kind kind, const char *role)
{
    return eval_convert(eval, eval_expr(eval, expr), type_primitive(kind), expr->span, role);
}

static const struct term *arithmetic(struct eval *eval, const struct expr *operand, long double a,
                                     long double b)
{
    int sign = operand->joined_by;
    if (b == 0 && sign == '/')
        return eval_fail(eval, operand->span, "division by zero");
    eval->steps += sign == '%' ? STEPS_PER_REMAINDER : 0;
    long double result = sign == '+'   ? a + b
                         : sign == '-' ? a - b
                         : sign == '*' ? a * b
                         : sign == '/' ? a / b
                         : b == 0      ? a
                                       : fmodl(a, b);
    if (!(fabsl(result) <= DBL_MAX))
        return eval_fail(eval, operand->span, "the result is out of range");
    return term_number(&eval->arena, fabsl(result) < DBL_MIN ? 0 : result);
}

static const struct term *operate(struct eval *eval, const struct term *left, struct span left_span,
                                  const struct expr *operand)
{
    int sign = operand->joined_by;
    const struct term *right = eval_expr(eval, operand);
    if (sign == TOKEN_EQUAL || sign == TOKEN_NOT_EQUAL) {
        if (!left || !right || !eval_spend(eval, left_span, MIN(left->weight, right->weight) / 64))
            return NULL;
        return term_bool((term_compare(left, right) == 0) == (sign == TOKEN_EQUAL));
    }
    const struct term *type = type_primitive(sign == TOKEN_AND || sign == TOKEN_OR ? TERM_BOOL : TERM_NUMBER);
    left = eval_convert(eval, left, type, left_span, "the left operand");
    right = eval_convert(eval, right, type, operand->span, "the right operand");
    if (!left || !right)
        return NULL;
    switch (sign) {
    case TOKEN_AND:
        return term_bool(left->boolean && right->boolean);
    case TOKEN_OR:
        return term_bool(left->boolean || right->boolean);
    case '<':
        return term_bool(left->number < right->number);
    case '>':
        return term_bool(left->number > right->number);
    case TOKEN_AT_MOST:
        return term_bool(left->number <= right->number);
    case TOKEN_AT_LEAST:
        return term_bool(left->number >= right->number);
    default:
        return arithmetic(eval, operand, left->number, right->number);
    }
}

static const struct term *eval_operations(struct eval *eval, const struct expr *chain)
{
    const struct term *result = eval_expr(eval, chain->first);
    struct span so_far = chain->first->span;
    for (const struct expr *operand = chain->first->next; operand; operand = operand->next) {
        result = operate(eval, result, so_far, operand);
        so_far.end = operand->span.end;
    }
    return result;
}

static const struct term *eval_unary(struct eval *eval, const struct expr *operand)
{
    bool is_not = operand->joined_by == '!';
    const struct term *term = eval_as(eval, operand, is_not ? TERM_BOOL : TERM_NUMBER, "the operand");
    if (!term)
        return NULL;
    return is_not ? term_bool(!term->boolean) : term_number(&eval->arena, -term->number);
}

/* The side that is not taken may fail, but if it does not, it has a say in the type of the result. */
static const struct term *eval_conditional(struct eval *eval, const struct expr *expr)
{
    const struct term *condition = eval_as(eval, expr->first, TERM_BOOL, "the condition");
    if (!condition)
        return NULL;
    const struct expr *yes = expr->first->next;
    const struct term *taken = eval_expr(eval, condition->boolean ? yes : yes->next);
    const struct term *other = taken ? eval_quietly(eval, condition->boolean ? yes->next : yes) : NULL;
    if (!other || other == &term_null || taken->kind == TERM_NULL ||
        (taken->kind == other->kind && !term_is_collection(taken)))
        return taken;
    if (!eval_spend(eval, expr->span, (taken->weight + other->weight) / BYTES_PER_STEP))
        return NULL;
    const struct term *type =
        type_unify(&eval->arena, &(struct terms){(const struct term *[]){taken, other}, 2});
    if (!type && other->kind == TERM_NULL)
        return taken;
    if (!type)
        return eval_fail(eval, expr->span,
                         "the two results must have the same type, but they are %s and %s%s",
                         term_kind_name(taken), term_kind_name(other),
                         taken->kind == other->kind ? " of different items" : "");
    return eval_convert(eval, taken, type, expr->span, "the result");
}

static const struct term *eval_tuple(struct eval *eval, const struct expr *expr)
{
    AUTO(free_vec) struct terms items = {0};
    bool failed = false;
    for (const struct expr *item = expr->first; item; item = item->next) {
        const struct term *term = eval_expr(eval, item);
        failed = failed || !term;
        vec_push(&items, term);
    }
    return failed ? NULL : term_sequence(&eval->arena, TERM_TUPLE, &items);
}

/* Evaluates `key` and the value after it. */
static bool add_pair(struct eval *eval, const struct expr *key, struct term_pairs *pairs, size_t *weight)
{
    const struct term *name = eval_as(eval, key, TERM_STRING, "the key");
    const struct term *value = eval_expr(eval, key->next);
    if (!name || !value)
        return false;
    term_pairs_add(pairs, name->text, value);
    *weight += name->len + value->weight;
    return eval_spend(eval, key->span, 4 + name->len / BYTES_PER_STEP) &&
           eval_allows(eval, key->span, *weight);
}

static const struct term *eval_object(struct eval *eval, const struct expr *expr)
{
    AUTO(free_vec) struct term_pairs pairs = {0};
    size_t weight = 0;
    bool failed = false;
    for (const struct expr *key = expr->first; key; key = key->next->next)
        failed = !add_pair(eval, key, &pairs, &weight) || failed;
    return failed ? NULL : term_mapping(&eval->arena, TERM_OBJECT, &pairs);
}

const struct term *eval_collection(struct eval *eval, const struct expr *expr)
{
    const struct term *term = eval_expr(eval, expr);
    if (!term || term_is_collection(term))
        return term;
    return eval_fail(eval, expr->span, "expected a list, set or map to walk, found %s", term_kind_name(term));
}

const struct term *eval_item_key(struct eval *eval, const struct term *collection, size_t at)
{
    if (term_is_mapping(collection))
        return term_text(&eval->arena, collection->keys[at]);
    return collection->kind == TERM_SET ? collection->items[at] : term_number(&eval->arena, (long double)at);
}

/* Calls `visit` for each item of a `for`, with the loop's names bound. */
static bool walk(struct eval *eval, const struct expr *loop,
                 bool (*visit)(struct eval *, const struct expr *loop, void *context), void *context)
{
    const struct term *collection = eval_collection(eval, loop->first);
    const struct binding *outer = eval->bindings;
    struct binding key = {loop->key_name, NULL, outer};
    struct binding value = {loop->name, NULL, loop->key_name ? &key : outer};
    bool succeeded = collection;
    eval->bindings = &value;
    for (size_t i = 0; succeeded && i < collection->len; i++) {
        key.value = loop->key_name ? eval_item_key(eval, collection, i) : NULL;
        value.value = collection->items[i];
        succeeded = visit(eval, loop, context);
    }
    eval->bindings = outer;
    return succeeded;
}

struct gathered {
    struct terms items;
    struct term_pairs pairs;
    size_t weight;
};

static void gathered_clear(struct gathered *gathered)
{
    vec_clear(&gathered->items);
    vec_clear(&gathered->pairs);
}

static bool gather(struct eval *eval, const struct expr *loop, void *context)
{
    struct gathered *gathered = context;
    const struct expr *result = loop->first->next;
    const struct expr *filter = loop->kind == EXPR_FOR_OBJECT ? result->next->next : result->next;
    const struct term *wanted = filter ? eval_as(eval, filter, TERM_BOOL, "the condition") : term_bool(true);
    if (!wanted || !wanted->boolean)
        return wanted;
    if (loop->kind == EXPR_FOR_OBJECT)
        return add_pair(eval, result, &gathered->pairs, &gathered->weight);
    const struct term *item = eval_expr(eval, result);
    if (!item)
        return false;
    vec_push(&gathered->items, item);
    gathered->weight += item->weight;
    return eval_allows(eval, loop->span, gathered->weight);
}

static const struct term *eval_for(struct eval *eval, const struct expr *loop)
{
    AUTO(gathered_clear) struct gathered gathered = {0};
    if (!walk(eval, loop, gather, &gathered))
        return NULL;
    if (loop->kind == EXPR_FOR_TUPLE)
        return term_sequence(&eval->arena, TERM_TUPLE, &gathered.items);

    term_pairs_sort(&gathered.pairs);
    AUTO(free_vec) struct term_pairs members = {0};
    for (size_t i = 0; i < gathered.pairs.len;) {
        const char *key = gathered.pairs.items[i].key;
        AUTO(free_vec) struct terms group = {0};
        while (i < gathered.pairs.len && text_equal(gathered.pairs.items[i].key, key))
            vec_push(&group, gathered.pairs.items[i++].value);
        if (group.len > 1 && !loop->has_ellipsis)
            return eval_fail(eval, loop->first->next->span,
                             "two items give the key \"%s\"; put \"...\" after the value to group them", key);
        term_pairs_add(&members, key,
                       loop->has_ellipsis ? term_sequence(&eval->arena, TERM_TUPLE, &group) : group.items[0]);
    }
    return term_mapping(&eval->arena, TERM_OBJECT, &members);
}

static bool render(struct eval *eval, const struct expr *part, struct buf *out);

static bool render_round(struct eval *eval, const struct expr *loop, void *out)
{
    return render(eval, loop->first->next, out);
}

static bool render(struct eval *eval, const struct expr *part, struct buf *out)
{
    if (!eval_spend(eval, part->span, 1))
        return false;
    if (part->kind == EXPR_TEMPLATE) {
        bool succeeded = true;
        for (const struct expr *child = part->first; child; child = child->next)
            succeeded = render(eval, child, out) && succeeded;
        return succeeded;
    }
    if (part->kind == EXPR_TEMPLATE_FOR)
        return walk(eval, part, render_round, out);
    if (part->kind == EXPR_TEMPLATE_IF) {
        const struct term *condition = eval_as(eval, part->first, TERM_BOOL, "the condition");
        const struct expr *yes = part->first->next;
        const struct expr *taken = condition && condition->boolean ? yes : yes->next;
        return condition && (!taken || render(eval, taken, out));
    }
    const struct term *text = eval_as(eval, part, TERM_STRING, "a value in a string");
    if (!text || !eval_allows(eval, part->span, out->len + text->len))
        return false;
    buf_add(out, text->text, text->len);
    /* Templates nest, and each holds its text outside the arena until it ends. */
    eval->bytes_outside += text->len;
    return eval_spend(eval, part->span, text->len / 64);
}

static const struct term *eval_template(struct eval *eval, const struct expr *expr)
{
    AUTO(buf_clear) struct buf text = {0};
    bool rendered = render(eval, expr, &text);
    eval->bytes_outside -= text.len;
    return rendered ? term_string(&eval->arena, text.data, text.len) : NULL;
}

static const struct term *eval_by_kind(struct eval *eval, const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_LITERAL:
        return expr->literal;
    case EXPR_NAME:
    case EXPR_TRAVERSAL:
        return eval_reference(eval, expr);
    case EXPR_GROUP:
        return eval_expr(eval, expr->first);
    case EXPR_UNARY:
        return eval_unary(eval, expr->first);
    case EXPR_OPERATIONS:
        return eval_operations(eval, expr);
    case EXPR_CONDITIONAL:
        return eval_conditional(eval, expr);
    case EXPR_TUPLE:
        return eval_tuple(eval, expr);
    case EXPR_OBJECT:
        return eval_object(eval, expr);
    case EXPR_CALL:
        return eval_call(eval, expr);
    case EXPR_FOR_TUPLE:
    case EXPR_FOR_OBJECT:
        return eval_for(eval, expr);
    case EXPR_TEMPLATE:
        return eval_template(eval, expr);
    default:
        return NULL;
    }
}

const struct term *eval_expr(struct eval *eval, const struct expr *expr)
{
    const struct term *term = eval_spend(eval, expr->span, 1) ? eval_by_kind(eval, expr) : NULL;
    if (term && term->depth > NESTING_MAX)
        exhaust(eval, expr->span, "this value is nested past", NESTING_MAX, "levels");
    return term && eval_allows(eval, expr->span, term->weight) ? term : NULL;
}
