#include "lang/template/library.h"
#include "lang/template/literal.h"
#include "lang/template/print.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MODULO,
    LEAST,
    GREATEST
};

static double apply_to_floats(enum operation operation, double a, double b)
{
    switch (operation) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return a / b;
    case MODULO:
        return fmod(a, b);
    case LEAST:
        return a < b ? a : b;
    case GREATEST:
        return a > b ? a : b;
    }
    abort();
}

/* On the bits of two integers, wrapping around as Go does. */
static uint64_t apply_to_integers(struct render *r, enum operation operation, uint64_t a, uint64_t b,
                                  bool is_signed)
{
    if (operation <= MULTIPLY)
        return operation == ADD ? a + b : operation == SUBTRACT ? a - b : a * b;
    if (operation >= LEAST)
        return (is_signed ? (int64_t)a < (int64_t)b : a < b) == (operation == LEAST) ? a : b;
    if (b == 0) {
        render_fail(r, "division by zero");
        return 0;
    }
    if (!is_signed)
        return operation == DIVIDE ? a / b : a % b;
    if (b == UINT64_MAX)
        return operation == DIVIDE ? -a : 0;
    return (uint64_t)(operation == DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

/* The last argument is on the left, so that it reads well in a pipeline. */
static const struct datum *run_arithmetic(struct render *r, struct args args)
{
    const struct datum *a = args.at[1];
    const struct datum *b = args.at[0];
    if (a->kind == DATUM_FLOAT || b->kind == DATUM_FLOAT)
        return datum_float(r->arena, apply_to_floats(args.variant, datum_as_float(a), datum_as_float(b)));
    bool is_signed = a->kind == DATUM_INT || b->kind == DATUM_INT;
    uint64_t bits = apply_to_integers(r, args.variant, a->natural, b->natural, is_signed);
    return is_signed ? datum_int(r->arena, (int64_t)bits, &datum_int64) : datum_uint(r->arena, bits, NULL);
}

static double loose_float(const struct datum *datum)
{
    double number =
        datum_is_number(datum) ? datum_as_float(datum) : datum->kind == DATUM_BOOL && datum->boolean;
    return datum->kind == DATUM_STRING && !text_to_float(datum->text, &number) ? 0 : number;
}

int64_t library_loose_int(const struct datum *datum)
{
    int64_t integer = 0;
    if (datum_is_integer(datum))
        return datum->integer;
    if (datum->kind == DATUM_STRING && literal_read_integer(datum->text, &integer))
        return integer;
    double number = loose_float(datum);
    bool is_whole_enough =
        datum->kind != DATUM_STRING || (strchr(datum->text, '.') && number == trunc(number));
    return is_whole_enough && fabs(number) < 0x1p63 ? (int64_t)number : 0;
}

static const struct datum *run_fold_integers(struct render *r, struct args args)
{
    uint64_t result = args.count > 0 ? (uint64_t)library_loose_int(args.at[0]) : 0;
    for (size_t i = 1; i < args.count; i++)
        result = apply_to_integers(r, args.variant, result, (uint64_t)library_loose_int(args.at[i]), true);
    return datum_int(r->arena, (int64_t)result, &datum_int64);
}

static const struct datum *run_add_one(struct render *r, struct args args)
{
    return datum_int(r->arena, (int64_t)((uint64_t)library_loose_int(args.at[0]) + 1), &datum_int64);
}

/* sprig works in decimal, where 0.1 + 0.2 is 0.3. Rounding each step to 15 digits comes to the same. */
static const struct datum *run_fold_floats(struct render *r, struct args args)
{
    double result = args.count > 0 ? loose_float(args.at[0]) : 0;
    for (size_t i = 1; i < args.count && render_spend(r, 30); i++) {
        result = apply_to_floats(args.variant, result, loose_float(args.at[i]));
        if (args.variant <= MULTIPLY && fabs(result) < 1e15) {
            char decimal[32];
            snprintf(decimal, sizeof decimal, "%.15g", result);
            result = strtod(decimal, NULL);
        }
    }
    return datum_float(r->arena, result);
}

static const struct datum *run_floor_or_ceiling(struct render *r, struct args args)
{
    return datum_float(r->arena, (args.variant == LEAST ? floor : ceil)(loose_float(args.at[0])));
}

static const struct datum *run_round(struct render *r, struct args args)
{
    double scale = pow(10, datum_as_float(args.at[1]));
    double scaled = loose_float(args.at[0]) * scale;
    double threshold = args.count == 3 ? datum_as_float(args.at[2]) : 0.5;
    return datum_float(r->arena,
                       (scaled - trunc(scaled) >= threshold ? ceil(scaled) : floor(scaled)) / scale);
}

static const struct datum *run_to_int(struct render *r, struct args args)
{
    return datum_int(r->arena, library_loose_int(args.at[0]), NULL);
}

static const struct datum *run_atoi(struct render *r, struct args args)
{
    int64_t integer = 0;
    text_to_int(args.at[0]->text + (args.at[0]->text[0] == '+'), &integer);
    return datum_int(r->arena, integer, NULL);
}

/* The variant is the kind wanted. Empty text is its zero. */
static const struct datum *run_parse(struct render *r, struct args args)
{
    const char *text = args.at[0]->text;
    const char *digits = text + (text[0] == '+');
    struct datum *result = datum_new(r->arena, args.variant, args.variant == DATUM_INT ? &datum_int64 : NULL);
    if (args.at[0]->len == 0 || (args.variant == DATUM_BOOL && text_to_bool(text, &result->boolean)) ||
        (args.variant == DATUM_INT && text_to_int(digits, &result->integer)) ||
        (args.variant == DATUM_UINT && text_to_uint(text, &result->natural)) ||
        (args.variant == DATUM_FLOAT && text_to_float(digits, &result->number)))
        return result;
    return render_fail(r, "the text is not %s", datum_kind_name(result));
}

/* Up to, and not including, `stop`. */
static struct datum *counted(struct render *r, int64_t start, int64_t stop, int64_t step,
                             const struct datum_type *type)
{
    struct datum *list = datum_new(r->arena, DATUM_LIST, NULL);
    for (int64_t at = start; step != 0 && (step > 0 ? at < stop : at > stop) && render_spend(r, 3);) {
        datum_append(r->arena, list, datum_int(r->arena, at, type));
        if (__builtin_add_overflow(at, step, &at))
            break;
    }
    return list;
}

static const struct datum *run_loop(struct render *r, struct args args)
{
    int64_t bounds[2] = {0};
    for (size_t i = 0; i < args.count; i++) {
        const struct datum *given = args.at[i];
        int64_t *bound = &bounds[i + 2 - args.count];
        if (datum_is_integer(given))
            *bound = given->integer;
        else if (given->kind != DATUM_STRING || (given->len > 0 && !text_to_int(given->text, bound)))
            return render_fail(r, "argument %zu must be an integer", i + 1);
    }
    return counted(r, bounds[0], bounds[1], 1, &datum_int64);
}

static const struct datum *run_until(struct render *r, struct args args)
{
    return counted(r, 0, args.at[0]->integer, args.at[0]->integer < 0 ? -1 : 1, NULL);
}

static const struct datum *run_until_step(struct render *r, struct args args)
{
    return counted(r, args.at[0]->integer, args.at[1]->integer, args.at[2]->integer, NULL);
}

/* As the program seq, on one line. */
static const struct datum *run_sequence(struct render *r, struct args args)
{
    int64_t start = args.count > 1 ? args.at[0]->integer : 1;
    int64_t last = args.at[args.count - 1]->integer;
    int64_t direction = last < start ? -1 : 1;
    const struct datum *list = counted(r, start, (int64_t)((uint64_t)last + (uint64_t)direction),
                                       args.count == 3 ? args.at[1]->integer : direction, NULL);
    AUTO(buf_clear) struct buf out = {0};
    return print_all(r, (struct args){list->items, list->len}, &out) ? render_string(r, &out) : NULL;
}

const struct template_function template_number_functions[] = {
    {"add", "nn", run_arithmetic, ADD},
    {"subtract", "nn", run_arithmetic, SUBTRACT},
    {"multiply", "nn", run_arithmetic, MULTIPLY},
    {"divide", "nn", run_arithmetic, DIVIDE},
    {"modulo", "ii", run_arithmetic, MODULO},
    {"minimum", "nn", run_arithmetic, LEAST},
    {"maximum", "nn", run_arithmetic, GREATEST},
    {"parseBool", "s", run_parse, DATUM_BOOL},
    {"parseInt", "s", run_parse, DATUM_INT},
    {"parseUint", "s", run_parse, DATUM_UINT},
    {"parseFloat", "s", run_parse, DATUM_FLOAT},
    {"loop", "a?a", run_loop},
    {"sprig_add", "a*", run_fold_integers, ADD},
    {"sprig_add1", "a", run_add_one},
    {"sprig_sub", "aa", run_fold_integers, SUBTRACT},
    {"sprig_mul", "aa*", run_fold_integers, MULTIPLY},
    {"sprig_div", "aa", run_fold_integers, DIVIDE},
    {"sprig_mod", "aa", run_fold_integers, MODULO},
    {"sprig_min", "aa*", run_fold_integers, LEAST},
    {"sprig_max", "aa*", run_fold_integers, GREATEST},
    {"sprig_addf", "a*", run_fold_floats, ADD},
    {"sprig_subf", "aa*", run_fold_floats, SUBTRACT},
    {"sprig_mulf", "aa*", run_fold_floats, MULTIPLY},
    {"sprig_divf", "aa*", run_fold_floats, DIVIDE},
    {"sprig_minf", "aa*", run_fold_floats, LEAST},
    {"sprig_maxf", "aa*", run_fold_floats, GREATEST},
    {"sprig_floor", "a", run_floor_or_ceiling, LEAST},
    {"sprig_ceil", "a", run_floor_or_ceiling, GREATEST},
    {"sprig_round", "ai?n", run_round},
    {"sprig_atoi", "s", run_atoi},
    {"sprig_int", "a", run_to_int},
    {"sprig_int64", "a", run_fold_integers},
    {"sprig_float64", "a", run_fold_floats},
    {"sprig_until", "i", run_until},
    {"sprig_untilStep", "iii", run_until_step},
    {"sprig_seq", "i?ii", run_sequence},
    {0},
};
