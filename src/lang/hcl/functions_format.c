/* format() and formatlist(). */
#include "lang/hcl/functions.h"

#include "base/unicode.h"

#include <math.h>
#include <string.h>

enum {
    PRECISION_MAX = 1000,
    STEPS_PER_VERB = 20,
};

struct verb {
    bool zero, sharp, minus, plus, space;
    size_t width;
    int precision; /* -1 when there is none. */
    size_t argument;
    char letter;
};

static size_t read_count(const char **at)
{
    size_t count = 0;
    for (; is_decimal_digit(**at); ++*at)
        count = MIN(count * 10 + (size_t)(**at - '0'), TERM_WEIGHT_MAX + 1);
    return count;
}

/* After the "%". Returns what follows the verb, or NULL. */
static const char *read_verb(const char *at, struct verb *verb)
{
    for (; *at && strchr("0#-+ ", *at); at++) {
        verb->zero |= *at == '0';
        verb->sharp |= *at == '#';
        verb->minus |= *at == '-';
        verb->plus |= *at == '+';
        verb->space |= *at == ' ';
    }
    verb->width = read_count(&at);
    if (*at == '.') {
        at++;
        verb->precision = (int)read_count(&at);
    }
    if (*at == '[') {
        at++;
        verb->argument = read_count(&at);
        if (*at++ != ']' || verb->argument-- == 0)
            return NULL;
    }
    verb->letter = *at;
    return *at && strchr("vtbdoxXeEfgGsq", *at) ? at + 1 : NULL;
}

/* Zeros go between the first `sign_len` bytes and the rest. */
static void add_padded(const struct verb *verb, const struct buf *text, size_t sign_len, struct buf *out)
{
    size_t columns = verb->width ? unicode_grapheme_count(buf_text(text), text->len) : 0;
    size_t padding = verb->width > columns ? verb->width - columns : 0;
    size_t split = verb->minus ? text->len : verb->zero ? sign_len : 0;
    buf_add(out, buf_text(text), split);
    buf_add_repeated(out, verb->zero && !verb->minus ? '0' : ' ', padding);
    buf_add(out, buf_text(text) + split, text->len - split);
}

static void add_whole(const struct verb *verb, long double magnitude, struct buf *out)
{
    int base = verb->letter == 'b' ? 2 : verb->letter == 'o' ? 8 : verb->letter == 'd' ? 10 : 16;
    AUTO(buf_clear) struct buf digits = {0};
    if (base == 10) {
        term_format_number(magnitude, &digits);
    } else {
        long double place = 1;
        while (place * base <= magnitude)
            place *= base;
        while (place >= 1) {
            int digit = (int)(magnitude / place);
            buf_add_char(&digits, (verb->letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[digit]);
            magnitude -= digit * place;
            place /= base;
        }
    }
    if (verb->precision > (int)digits.len)
        buf_add_repeated(out, '0', (size_t)verb->precision - digits.len);
    buf_add(out, digits.data, digits.len);
}

/* %g without a precision: all the digits, and an exponent unless it is from -4 to 5. */
static void add_shortest(long double magnitude, struct buf *out)
{
    AUTO(buf_clear) struct buf plain = {0};
    term_format_number(magnitude, &plain);
    int point = (int)strcspn(plain.data, ".");
    int first = (int)strspn(plain.data, "0.");
    int exponent = first < point ? point - 1 : point - first;
    if (magnitude == 0 || (exponent >= -4 && exponent < 6)) {
        buf_add_text(out, plain.data);
        return;
    }
    size_t last = plain.len - 1;
    while (plain.data[last] == '0')
        last--;
    buf_printf(out, "%c%s", plain.data[first], last > (size_t)first ? "." : "");
    for (size_t i = (size_t)first + 1; i <= last; i++)
        if (plain.data[i] != '.')
            buf_add_char(out, plain.data[i]);
    buf_printf(out, "e%+03d", exponent);
}

static void add_fraction(const struct verb *verb, long double magnitude, struct buf *out)
{
    int precision = verb->precision < 0 ? 6 : verb->precision;
    size_t start = out->len;
    if (verb->letter == 'f')
        buf_printf(out, "%.*Lf", precision, magnitude);
    else if (verb->letter == 'e' || verb->letter == 'E')
        buf_printf(out, "%.*Le", precision, magnitude);
    else if (verb->precision >= 0)
        buf_printf(out, "%.*Lg", precision, magnitude);
    else
        add_shortest(magnitude, out);
    if (verb->letter == 'E' || verb->letter == 'G')
        text_upper(out->data + start);
}

static bool add_number(const struct call *call, const struct verb *verb, long double number, struct buf *out)
{
    bool whole = strchr("bdoxX", verb->letter);
    if (whole && number != floorl(number))
        return call_fail(call, "%%%c needs a whole number", verb->letter);
    if (verb->precision > PRECISION_MAX)
        return call_fail(call, "a number's precision is at most %d", PRECISION_MAX);
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, number < 0 ? "-" : verb->plus ? "+" : verb->space ? " " : "");
    if (whole && verb->sharp && verb->letter != 'd')
        buf_printf(&text, "0%.*s", verb->letter != 'o', &verb->letter);
    size_t sign_len = text.len;
    if (whole)
        add_whole(verb, fabsl(number), &text);
    else
        add_fraction(verb, fabsl(number), &text);
    struct verb padding = *verb;
    padding.zero = verb->zero && !(whole && verb->precision >= 0);
    add_padded(&padding, &text, sign_len, out);
    return call_spend(call, text.len);
}

static void add_any(const struct verb *verb, const struct term *term, struct buf *out)
{
    if (term->kind == TERM_STRING && !verb->sharp) {
        buf_add(out, term->text, term->len);
    } else if (term->kind == TERM_NUMBER && !verb->sharp) {
        buf_add_text(out, term->number < 0 ? "-" : "");
        add_shortest(fabsl(term->number), out);
    } else {
        term_write_json(term, out);
    }
}

static void add_string(const struct call *call, const struct verb *verb, const struct term *string,
                       struct buf *out)
{
    size_t len = verb->precision > 0 ? 0 : string->len;
    for (int i = 0; i < verb->precision && len < string->len; i++)
        len += unicode_grapheme_length(string->text + len, string->len - len);
    if (verb->letter == 'q')
        term_write_json(term_string(call->arena, string->text, len), out);
    else
        buf_add(out, string->text, len);
}

static bool add_verb(const struct call *call, const struct verb *verb, const struct term *term,
                     struct buf *out)
{
    if (!call_allows(call, out->len + verb->width + term->weight) ||
        !call_spend(call, STEPS_PER_VERB + (verb->width + term->weight) / BYTES_PER_STEP))
        return false;
    AUTO(buf_clear) struct buf text = {0};
    if (verb->letter == 'v') {
        add_any(verb, term, &text);
        add_padded(verb, &text, 0, out);
        return true;
    }
    enum term_kind kind = verb->letter == 't'          ? TERM_BOOL
                          : strchr("sq", verb->letter) ? TERM_STRING
                                                       : TERM_NUMBER;
    term = eval_convert(call->eval, term, type_primitive(kind), call->expr->span, "a value to format");
    if (!term)
        return false;
    if (kind == TERM_NUMBER)
        return add_number(call, verb, term->number, out);
    if (kind == TERM_BOOL) {
        term_write_json(term, out);
    } else {
        add_string(call, verb, term, &text);
        add_padded(verb, &text, 0, out);
    }
    return true;
}

static const struct term *format(const struct call *call, const struct term *const *values, size_t count)
{
    AUTO(buf_clear) struct buf out = {0};
    size_t next = 0;
    size_t used = 0;
    for (const char *at = call_text(call, 0); *at;) {
        if (at[0] != '%' || at[1] == '%') {
            buf_add_char(&out, *at);
            at += *at == '%' ? 2 : 1;
            continue;
        }
        struct verb verb = {.precision = -1, .argument = next};
        const char *end = read_verb(at + 1, &verb);
        if (!end)
            return call_fail(call, "invalid verb at \"%.10s\"; write a percent sign as %%%%", at);
        if (verb.argument >= count)
            return call_fail(call, "there is no value for \"%.*s\"", (int)(end - at), at);
        if (!add_verb(call, &verb, values[verb.argument], &out))
            return NULL;
        next = verb.argument + 1;
        used = MAX(used, next);
        at = end;
    }
    if (used < count)
        return call_fail(call, "the format uses %zu of the %zu values", used, count);
    return call_string(call, &out);
}

static const struct term *run_format(const struct call *call)
{
    return format(call, call->args + 1, call->count - 1);
}

static const struct term *run_formatlist(const struct call *call)
{
    const struct term *list = NULL;
    for (size_t i = 1; i < call->count; i++) {
        if (!term_is_sequence(call->args[i]))
            continue;
        if (list && list->len != call->args[i]->len)
            return call_fail(call, "the lists differ in length: %zu and %zu", list->len, call->args[i]->len);
        list = call->args[i];
    }
    AUTO(free_vec) struct terms results = {0};
    for (size_t row = 0; row < (list ? list->len : 1); row++) {
        AUTO(free_vec) struct terms values = {0};
        for (size_t i = 1; i < call->count; i++)
            vec_push(&values, term_is_sequence(call->args[i]) ? call->args[i]->items[row] : call->args[i]);
        const struct term *text =
            call_spend(call, call->count) ? format(call, values.items, values.len) : NULL;
        if (!text)
            return NULL;
        vec_push(&results, text);
    }
    return term_sequence(call->arena, TERM_LIST, &results);
}

const struct function format_functions[] = {
    {"format", "sz*", run_format},
    {"formatlist", "sz*", run_formatlist},
    {0},
};
