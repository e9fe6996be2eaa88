#include "lang/hcl/functions.h"

#include <math.h>

static const struct term *run_abs(const struct call *call)
{
    return call_number(call, fabsl(call->args[0]->number));
}

/* By way of a double, which drops the last bits, where the error of a sum such as 0.1 + 0.9 is. */
static long double settled(long double number)
{
    return fabsl(number) < 0x1p53L ? (double)number : number;
}

static const struct term *run_ceil(const struct call *call)
{
    return call_number(call, ceill(settled(call->args[0]->number)));
}

static const struct term *run_floor(const struct call *call)
{
    return call_number(call, floorl(settled(call->args[0]->number)));
}

static const struct term *run_log(const struct call *call)
{
    return call_number(call, log((double)call->args[0]->number) / log((double)call->args[1]->number));
}

static const struct term *run_pow(const struct call *call)
{
    return call_number(call, pow((double)call->args[0]->number, (double)call->args[1]->number));
}

static const struct term *extreme(const struct call *call, int direction)
{
    const struct term *best = call->args[0];
    for (size_t i = 1; i < call->count; i++)
        if (term_compare(call->args[i], best) == direction)
            best = call->args[i];
    return best;
}

static const struct term *run_max(const struct call *call)
{
    return extreme(call, 1);
}

static const struct term *run_min(const struct call *call)
{
    return extreme(call, -1);
}

static const struct term *run_signum(const struct call *call)
{
    return call_number(call, COMPARE(call_int(call, 0), 0));
}

/* Up to base 36 case does not matter; above it, capitals come after the small letters. */
static int64_t digit_value(char digit, int64_t base)
{
    if (is_decimal_digit(digit))
        return digit - '0';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 10;
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A' + (base > 36 ? 36 : 10);
    return base;
}

static const struct term *run_parseint(const struct call *call)
{
    int64_t base = call_int(call, 1);
    if (call->args[0]->kind != TERM_STRING)
        return call_fail(call, "argument 1: expected a string, found %s", term_kind_name(call->args[0]));
    if (base < 2 || base > 62)
        return call_fail(call, "the base must be from 2 to 62");
    const char *text = call_text(call, 0);
    const char *digit = text + (*text == '-' || *text == '+');
    long double number = 0;
    do {
        if (digit_value(*digit, base) >= base)
            return call_fail(call, "\"%.60s\" is not a whole number in base %d", text, (int)base);
        number = number * (long double)base + (long double)digit_value(*digit, base);
    } while (*++digit && isfinite(number));
    return call_number(call, *text == '-' ? -number : number);
}

const struct function number_functions[] = {
    {"abs", "n", run_abs},
    {"ceil", "n", run_ceil},
    {"floor", "n", run_floor},
    {"log", "nn", run_log},
    {"max", "nn*", run_max},
    {"min", "nn*", run_min},
    {"parseint", "ai", run_parseint},
    {"pow", "nn", run_pow},
    {"signum", "i", run_signum},
    {0},
};
