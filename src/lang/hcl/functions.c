#include "lang/hcl/functions.h"

#include "base/utf8.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    STEPS_PER_CALL = 12
};

static const struct function *const tables[] = {
    collection_functions, string_functions, format_functions, number_functions,  encoding_functions,
    yaml_functions,       crypto_functions, file_functions,   network_functions, time_functions,
};

void *call_fail(const struct call *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = eval_reports(call->eval) ? text_vformat(format, args) : NULL;
    va_end(args);
    return eval_fail(call->eval, call->expr->span, "%s(): %s", call->expr->name, text_or_empty(message));
}

bool call_allows(const struct call *call, size_t bytes)
{
    return eval_allows(call->eval, call->expr->span, bytes);
}

bool call_spend(const struct call *call, size_t steps)
{
    return eval_spend(call->eval, call->expr->span, steps);
}

const struct term *call_string(const struct call *call, const struct buf *text)
{
    if (!call_allows(call, text->len) || !call_spend(call, text->len / BYTES_PER_STEP))
        return NULL;
    if (utf8_valid_length(buf_text(text), strlen(buf_text(text))) != text->len)
        return call_fail(call, "the result is not UTF-8 text");
    return term_string(call->arena, text->data, text->len);
}

const struct term *call_number(const struct call *call, long double number)
{
    if (!(fabsl(number) <= DBL_MAX))
        return call_fail(call, "the result is not a finite number");
    return term_number(call->arena, number);
}

const struct term *call_unified(const struct call *call, enum term_kind kind, const struct terms *terms)
{
    struct error err;
    const struct term *result =
        term_convert(call->arena, term_sequence(call->arena, TERM_TUPLE, terms),
                     type_collection(call->arena, kind, type_primitive(TERM_NULL)), &err);
    return result ? result : call_fail(call, "%s", err.message);
}

static const struct function *find_function(struct eval *eval, const struct expr *expr)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct function *function = tables[i]; function->name; function++)
            if (function->name[0] == expr->name[0] && strcmp(function->name, expr->name) == 0)
                return function;
    struct suggestion suggestion = {expr->name};
    for (size_t i = 0; i < ARRAY_LEN(tables) && eval_reports(eval); i++)
        for (const struct function *function = tables[i]; function->name; function++)
            suggestion_offer(&suggestion, function->name);
    return eval_fail_unknown(eval, expr->span, "function", &suggestion);
}

static bool evaluate_arguments(const struct call *call, struct terms *args)
{
    bool failed = false;
    for (const struct expr *argument = call->expr->first; argument; argument = argument->next) {
        const struct term *term = eval_expr(call->eval, argument);
        if (term && !argument->next && call->expr->has_ellipsis) {
            if (!term_is_sequence(term))
                return call_fail(call, "\"...\" expands a list, not %s", term_kind_name(term));
            terms_add_items(args, term);
        } else {
            vec_push(args, term);
        }
        failed = failed || !term;
    }
    return call_spend(call, args->len) && !failed;
}

static bool check_count(const struct call *call, const char *signature, size_t count)
{
    bool open = strchr(signature, '*');
    size_t least = strlen(signature) - (open ? 2 : 0);
    if (count == least || (open && count > least))
        return true;
    return call_fail(call, "takes %s%zu argument%s, not %zu", open ? "at least " : "", least,
                     least == 1 ? "" : "s", count);
}

static const struct term *convert_strings(const struct call *call, const struct term *list, struct error *err)
{
    list = term_convert(call->arena, list,
                        type_collection(call->arena, TERM_LIST, type_primitive(TERM_STRING)), err);
    for (size_t i = 0; list && i < list->len; i++) {
        if (list->items[i]->kind == TERM_NULL) {
            error_set(err, "item %zu is null", i);
            return NULL;
        }
    }
    return list;
}

static const struct term *convert_argument(const struct call *call, const struct term *term, char letter,
                                           struct error *err)
{
    int64_t whole;
    if (term->kind == TERM_NULL && letter != 'z') {
        error_set(err, "must not be null");
    } else if (letter == 's' || letter == 'n' || letter == 'i') {
        term =
            term_convert(call->arena, term, type_primitive(letter == 's' ? TERM_STRING : TERM_NUMBER), err);
        if (!term || letter != 'i' || term_number_is_whole(term->number, &whole))
            return term;
        error_set(err, "expected a whole number");
    } else if (letter == 'L') {
        return convert_strings(call, term, err);
    } else if ((letter == 'l' && !term_is_sequence(term)) || (letter == 'm' && !term_is_mapping(term))) {
        error_set(err, "expected %s, found %s", letter == 'l' ? "a list" : "a map", term_kind_name(term));
    } else {
        return term;
    }
    return NULL;
}

static bool convert_arguments(const struct call *call, const struct function *function, struct terms *args)
{
    const char *letter = function->signature;
    size_t weight = 0;
    for (size_t i = 0; i < args->len; i++) {
        const struct term *term = args->items[i];
        bool whole = !(function->flags & FUNCTION_SHALLOW) || strchr("sni", *letter);
        weight += whole ? term->weight : 0;
        if (!call_allows(call, weight) || !call_spend(call, whole ? term->weight / BYTES_PER_STEP : 1))
            return false;
        struct error err;
        args->items[i] = convert_argument(call, term, *letter, &err);
        if (!args->items[i])
            return call_fail(call, "argument %zu: %s", i + 1, err.message);
        letter += letter[1] != '*';
    }
    return true;
}

const struct term *eval_call(struct eval *eval, const struct expr *expr)
{
    if (eval->unknown_names == UNKNOWN_NAMES_REFUSED)
        return eval_fail(eval, expr->span,
                         "only a constant may be here, so no function can be called; use a local");
    const struct function *function = find_function(eval, expr);
    struct call call = {eval, &eval->arena, expr};
    if (!function || !call_spend(&call, STEPS_PER_CALL))
        return NULL;
    if (function->flags & FUNCTION_LAZY) {
        for (const struct expr *argument = expr->first; argument; argument = argument->next)
            call.count++;
        return check_count(&call, function->signature, call.count) ? function->run(&call) : NULL;
    }
    AUTO(free_vec) struct terms args = {0};
    if (!evaluate_arguments(&call, &args) || !check_count(&call, function->signature, args.len) ||
        !convert_arguments(&call, function, &args))
        return NULL;
    call.args = args.items;
    call.count = args.len;
    return function->run(&call);
}
