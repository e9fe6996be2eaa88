/* The verbs of booleans, numbers and strings. */
#include "lang/template/print.h"

#include "base/utf8.h"
#include "lang/template/literal.h"

#include <math.h>
#include <string.h>

static bool is_among(uint32_t verb, const char *verbs)
{
    return verb > 0 && verb < 0x80 && strchr(verbs, (int)verb);
}

void print_padded(const char *text, size_t len, const struct print_style *style, struct buf *out)
{
    size_t shown = style->width > 0 ? utf8_count(text, len) : 0;
    size_t padding = style->width > 0 && (size_t)style->width > shown ? (size_t)style->width - shown : 0;
    if (!style->minus)
        buf_add_repeated(out, style->zero ? '0' : ' ', padding);
    buf_add(out, text, len);
    if (style->minus)
        buf_add_repeated(out, ' ', padding);
}

static void pad_with_spaces(const struct buf *text, struct print_style style, struct buf *out)
{
    style.zero = false;
    print_padded(buf_text(text), text->len, &style, out);
}

static const char *sign_of(bool is_negative, const struct print_style *style)
{
    return is_negative ? "-" : style->plus ? "+" : style->space ? " " : "";
}

static void add_digits(uint64_t magnitude, uint32_t verb, int least, bool sharp, struct buf *out)
{
    unsigned base = verb == 'b' ? 2 : is_among(verb, "oO") ? 8 : is_among(verb, "xX") ? 16 : 10;
    char digits[64];
    size_t count = 0;
    do {
        digits[sizeof digits - ++count] =
            (verb == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[magnitude % base];
        magnitude /= base;
    } while (magnitude > 0);
    size_t zeros = least > (int)count ? (size_t)least - count : 0;
    buf_add_text(out, verb == 'O' ? "0o" : "");
    if (sharp && (base == 2 || base == 16))
        buf_printf(out, "0%c", (char)verb);
    if (sharp && base == 8 && zeros == 0 && digits[sizeof digits - count] != '0')
        zeros = 1;
    buf_add_repeated(out, '0', zeros);
    buf_add(out, digits + sizeof digits - count, count);
}

static void print_digits(const struct datum *datum, uint32_t verb, struct print_style style, struct buf *out)
{
    bool is_negative = datum->kind == DATUM_INT && datum->integer < 0;
    const char *sign = sign_of(is_negative, &style);
    int least = style.precision < 0 && style.zero ? style.width - (int)strlen(sign) : style.precision;
    AUTO(buf_clear) struct buf text = {0};
    if (style.precision != 0 || datum->natural != 0) {
        buf_add_text(&text, sign);
        add_digits(is_negative ? -datum->natural : datum->natural, verb, least, style.sharp, &text);
    }
    pad_with_spaces(&text, style, out);
}

static void print_character(uint64_t number, uint32_t verb, const struct print_style *style, struct buf *out)
{
    AUTO(buf_clear) struct buf character = {0};
    AUTO(buf_clear) struct buf text = {0};
    uint32_t code = (uint32_t)MIN(number, UINT32_MAX);
    buf_add_utf8(&character, code);
    if (verb == 'c') {
        print_padded(character.data, character.len, style, out);
    } else if (verb == 'q') {
        literal_write_string(character.data, character.len, '\'', style->plus, &text);
        print_padded(text.data, text.len, style, out);
    } else {
        buf_add_text(&text, "U+");
        add_digits(number, 'X', MAX(style->precision, 4), false, &text);
        if (style->sharp && literal_is_printable(code))
            buf_printf(&text, " '%s'", character.data);
        pad_with_spaces(&text, *style, out);
    }
}

static bool print_integer(const struct datum *datum, uint32_t verb, struct print_style style, struct buf *out)
{
    if (style.as_source && datum->kind == DATUM_UINT && verb == 'v') {
        style.sharp = true;
        verb = 'x';
    }
    if (is_among(verb, "cqU"))
        print_character(datum->natural, verb, &style, out);
    else if (is_among(verb, "vdboOxX"))
        print_digits(datum, verb, style, out);
    else
        return false;
    return true;
}

/* "#" keeps the point, and for %g and %x the trailing zeros. */
static void keep_point(struct buf *number, uint32_t verb, int precision)
{
    size_t end = strcspn(number->data, is_among(verb, "xX") ? "pP" : "eE");
    AUTO(free_text) char *exponent = text_dup(number->data + end);
    buf_truncate(number, end);
    int wanted = !is_among(verb, "vgGx") ? 0 : precision < 0 ? 6 : precision;
    for (const char *at = number->data + strspn(number->data, "0."); *at; at++)
        wanted -= *at != '.';
    wanted -= text_equal(number->data, "0");
    if (!strchr(number->data, '.'))
        buf_add_char(number, '.');
    buf_add_repeated(number, '0', (size_t)MAX(wanted, 0));
    buf_add_text(number, exponent);
}

static void print_float(double number, uint32_t verb, struct print_style style, struct buf *out)
{
    AUTO(buf_clear) struct buf text = {0};
    const char *sign = sign_of(signbit(number) && !isnan(number), &style);
    if (!isfinite(number)) {
        buf_printf(&text, "%s%s", isinf(number) ? text_or(sign, "+") : sign, isinf(number) ? "Inf" : "NaN");
        pad_with_spaces(&text, style, out);
        return;
    }
    AUTO(buf_clear) struct buf digits = {0};
    int precision = style.precision < 0 && is_among(verb, "eEfF") ? 6 : style.precision;
    literal_write_float(fabs(number), (char)(verb == 'v' ? 'g' : verb | 0x20), precision, &digits);
    if (is_among(verb, "EGX"))
        text_upper(digits.data);
    if (style.sharp && verb != 'b')
        keep_point(&digits, verb, precision);
    buf_add_text(&text, sign);
    if (style.zero && style.width > (int)(text.len + digits.len))
        buf_add_repeated(&text, '0', (size_t)style.width - text.len - digits.len);
    buf_add(&text, digits.data, digits.len);
    pad_with_spaces(&text, style, out);
}

static void print_complex(const struct datum *datum, uint32_t verb, struct print_style style, struct buf *out)
{
    buf_add_char(out, '(');
    print_float(datum->number, verb, style, out);
    style.plus = true;
    print_float(datum->imaginary, verb, style, out);
    buf_add_text(out, "i)");
}

static size_t shown_length(const struct datum *string, int precision)
{
    if (precision < 0)
        return string->len;
    size_t len = 0;
    for (uint32_t code; precision > 0 && len < string->len; precision--) {
        size_t size = utf8_decode(string->text + len, string->len - len, &code);
        len += MAX(size, 1);
    }
    return len;
}

static bool fits_backquotes(const char *text, size_t len)
{
    for (size_t at = 0; at < len; at++)
        if (((uint8_t)text[at] < ' ' && text[at] != '\t') || text[at] == '`' || text[at] == 0x7f)
            return false;
    return utf8_valid_length(text, len) == len && !memmem(text, len, "\xef\xbb\xbf", 3);
}

static void add_hexadecimal(const struct datum *string, uint32_t verb, const struct print_style *style,
                            struct buf *out)
{
    size_t len = style->precision < 0 ? string->len : MIN(string->len, (size_t)style->precision);
    for (size_t at = 0; at < len; at++) {
        buf_add_text(out, at > 0 && style->space ? " " : "");
        add_digits((uint8_t)string->text[at], verb, 2, style->sharp && (at == 0 || style->space), out);
    }
}

static bool print_string(const struct datum *string, uint32_t verb, const struct print_style *style,
                         struct buf *out)
{
    size_t len = shown_length(string, style->precision);
    if (verb == 's' || (verb == 'v' && !style->as_source)) {
        print_padded(string->text, len, style, out);
        return true;
    }
    AUTO(buf_clear) struct buf text = {0};
    if (is_among(verb, "xX"))
        add_hexadecimal(string, verb, style, &text);
    else if (!is_among(verb, "vq"))
        return false;
    else if (style->sharp && fits_backquotes(string->text, len))
        buf_printf(&text, "`%.*s`", (int)len, string->text);
    else
        literal_write_string(string->text, len, '"', style->plus, &text);
    print_padded(buf_text(&text), text.len, style, out);
    return true;
}

bool print_scalar(const struct datum *datum, uint32_t verb, const struct print_style *style, struct buf *out)
{
    if (datum->kind == DATUM_STRING)
        return print_string(datum, verb, style, out);
    if (datum_is_integer(datum))
        return print_integer(datum, verb, *style, out);
    if (!is_among(verb, datum->kind == DATUM_BOOL ? "vt" : "vbeEfFgGxX"))
        return false;
    if (datum->kind == DATUM_BOOL)
        print_padded(datum->boolean ? "true" : "false", datum->boolean ? 4 : 5, style, out);
    else if (datum->kind == DATUM_FLOAT)
        print_float(datum->number, verb, *style, out);
    else
        print_complex(datum, verb, *style, out);
    return true;
}
