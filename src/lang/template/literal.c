#include "lang/template/literal.h"

#include "base/encoding.h"
#include "base/unicode.h"
#include "base/utf8.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char escape_letters[] = "abfnrtv\\";
static const char escaped_bytes[] = "\a\b\f\n\r\t\v\\";

static bool read_digits(const char **at, const char *end, int count, int base, uint32_t *out)
{
    for (*out = 0; count > 0; count--) {
        int digit = *at < end ? hex_digit_value(*(*at)++) : -1;
        if (digit < 0 || digit >= base)
            return false;
        *out = *out * (uint32_t)base + (uint32_t)digit;
    }
    return true;
}

/* Reads what follows a backslash, as in a string between `quote`s, and moves `at` past it. */
static bool literal_read_escape(const char **at, const char *end, char quote, struct buf *out)
{
    if (*at == end || !**at)
        return false;
    char letter = *(*at)++;
    const char *simple = strchr(escape_letters, letter);
    uint32_t code;
    if (simple || letter == quote) {
        buf_add(out, simple ? &escaped_bytes[simple - escape_letters] : &quote, 1);
        return true;
    }
    if (letter == 'u' || letter == 'U') {
        if (!read_digits(at, end, letter == 'u' ? 4 : 8, 16, &code) || code > 0x10ffff || code >> 11 == 0x1b)
            return false;
        buf_add_utf8(out, code);
        return true;
    }
    *at -= letter != 'x';
    if (!read_digits(at, end, letter == 'x' ? 2 : 3, letter == 'x' ? 16 : 8, &code) || code > UINT8_MAX)
        return false;
    buf_add_char(out, (char)code);
    return true;
}

bool literal_read_string(const char *text, size_t len, struct buf *out)
{
    char quote = text[0];
    for (const char *at = text + 1, *end = text + len - 1; at < end;) {
        char byte = *at++;
        if (byte == '\\' && quote != '`') {
            if (!literal_read_escape(&at, end, quote, out))
                return false;
        } else if (byte != '\r' || quote != '`') {
            buf_add_char(out, byte);
        }
    }
    return true;
}

bool literal_read_character(const char *text, size_t len, uint32_t *out)
{
    AUTO(buf_clear) struct buf bytes = {0};
    if (!literal_read_string(text, len, &bytes) || bytes.len == 0)
        return false;
    *out = (uint8_t)bytes.data[0];
    return bytes.len == 1 || utf8_decode(bytes.data, bytes.len, out) == bytes.len;
}

static int base_of_prefix(const char *text)
{
    if (text[0] != '0')
        return 0;
    int letter = tolower((uint8_t)text[1]);
    return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
}

/* An underscore may only stand between digits, or after a base's prefix. */
static bool drop_underscores(const char *text, struct buf *out)
{
    const char *start = text + (*text == '-' || *text == '+');
    int base = base_of_prefix(start);
    int (*is_digit)(int) = base == 16 ? isxdigit : isdigit;
    for (const char *at = text; *at; at++) {
        if (*at != '_')
            buf_add_char(out, *at);
        else if (at == text || !(is_digit((uint8_t)at[-1]) || (base && at == start + 2)) ||
                 !is_digit((uint8_t)at[1]))
            return false;
    }
    return out->len > 0;
}

static bool read_magnitude(const char *digits, uint64_t *out)
{
    int base = base_of_prefix(digits);
    digits += base ? 2 : 0;
    base = base ? base : digits[0] == '0' ? 8 : 10;
    *out = 0;
    for (const char *at = digits; *at; at++) {
        int digit = hex_digit_value(*at);
        if (digit < 0 || digit >= base || __builtin_mul_overflow(*out, base, out) ||
            __builtin_add_overflow(*out, digit, out))
            return false;
    }
    return *digits != 0;
}

bool literal_read_integer(const char *text, int64_t *out)
{
    AUTO(buf_clear) struct buf bare = {0};
    uint64_t magnitude;
    bool is_negative = *text == '-';
    if (!drop_underscores(text, &bare) ||
        !read_magnitude(bare.data + (is_negative || *text == '+'), &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *out = (int64_t)(is_negative ? -magnitude : magnitude);
    return true;
}

/* Returns what follows the number, or NULL. */
static const char *read_float(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    size_t len = (size_t)(end - text);
    bool lacks_exponent = strcspn(text, "xX") < len && strcspn(text, "pP") >= len;
    return len > 0 && isfinite(*out) && !lacks_exponent ? end : NULL;
}

static bool read_complex(struct arena *arena, const char *text, const struct datum **out)
{
    struct datum *datum = datum_new(arena, DATUM_COMPLEX, NULL);
    const char *rest = read_float(text, &datum->imaginary);
    if (rest && (*rest == '+' || *rest == '-')) {
        datum->number = datum->imaginary;
        rest = read_float(rest, &datum->imaginary);
    }
    *out = datum;
    return rest && strcmp(rest, "i") == 0;
}

bool literal_read_number(struct arena *arena, const char *text, const struct datum **out)
{
    AUTO(buf_clear) struct buf bare = {0};
    int64_t integer;
    uint64_t natural;
    double number;
    *out = NULL;
    if (literal_read_integer(text, &integer)) {
        *out = datum_int(arena, integer, NULL);
        return true;
    }
    if (!drop_underscores(text, &bare))
        return false;
    if (bare.data[bare.len - 1] == 'i')
        return read_complex(arena, bare.data, out);
    if (read_magnitude(bare.data, &natural))
        return true;
    const char *rest = read_float(bare.data, &number);
    if (!rest || *rest || !strpbrk(text, ".eEpP"))
        return false;
    *out = datum_float(arena, number);
    return true;
}

bool literal_is_printable(uint32_t code)
{
    static const uint32_t hidden[][2] = {
        {0x00, 0x1f},     {0x7f, 0xa0},     {0xad, 0xad},     {0x600, 0x605},     {0x61c, 0x61c},
        {0x180e, 0x180e}, {0x2000, 0x200f}, {0x2028, 0x202f}, {0x205f, 0x206f},   {0xd800, 0xf8ff},
        {0xfeff, 0xfeff}, {0xfff0, 0xfffb}, {0xfffe, 0xffff}, {0x31350, 0xe00ff}, {0xe01f0, UINT32_MAX},
    };
    for (size_t i = 0; i < ARRAY_LEN(hidden) && code >= hidden[i][0]; i++)
        if (code <= hidden[i][1])
            return false;
    return code < 0x80 || !unicode_is_space(code);
}

void literal_write_string(const char *text, size_t len, char quote, bool only_ascii, struct buf *out)
{
    buf_add_char(out, quote);
    for (size_t at = 0, size; at < len; at += MAX(size, 1)) {
        uint32_t code = 0;
        size = utf8_decode(text + at, len - at, &code);
        const char *simple = text[at] ? strchr(escaped_bytes, text[at]) : NULL;
        if (simple || text[at] == quote) {
            buf_add_char(out, '\\');
            buf_add(out, simple ? &escape_letters[simple - escaped_bytes] : &quote, 1);
        } else if (size > 0 && literal_is_printable(code) && (size == 1 || !only_ascii)) {
            buf_add(out, text + at, size);
        } else if (size <= 1) {
            buf_add_text(out, "\\x");
            buf_add_hex(out, text + at, 1);
        } else {
            buf_printf(out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
        }
    }
    buf_add_char(out, quote);
}

/* The fewest digits that identify the number's magnitude. Returns the power of ten of the first. */
static int shortest_digits(double number, char digits[32])
{
    /* Any decimal of 15 digits survives the trip, so a shorter one is that with its zeros dropped. */
    int least = fpclassify(number) == FP_SUBNORMAL ? 0 : 14;
    for (int places = least; places <= 16; places++) {
        snprintf(digits, 32, "%.*e", places, fabs(number));
        if (strtod(digits, NULL) == fabs(number))
            break;
    }
    char *end = strchr(digits, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    while (end > digits + 1 && (end[-1] == '0' || end[-1] == '.'))
        end--;
    *end = 0;
    if (digits[1] == '.')
        memmove(digits + 1, digits + 2, strlen(digits + 1));
    return exponent;
}

static void write_shortest(double number, char verb, struct buf *out)
{
    char digits[32];
    int exponent = shortest_digits(number, digits);
    size_t count = strlen(digits);
    buf_add_text(out, signbit(number) ? "-" : "");
    if (verb == 'e' || (verb == 'g' && (exponent < -4 || exponent >= 6))) {
        buf_printf(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    } else if (exponent < 0) {
        buf_add_text(out, "0.");
        buf_add_repeated(out, '0', (size_t)(-exponent - 1));
        buf_add_text(out, digits);
    } else {
        size_t whole = (size_t)exponent + 1;
        buf_add(out, digits, MIN(whole, count));
        buf_add_repeated(out, '0', whole - MIN(whole, count));
        if (count > whole)
            buf_printf(out, ".%s", digits + whole);
    }
}

static void write_hexadecimal(double number, int precision, struct buf *out)
{
    int exponent = 0;
    double fraction = frexp(number, &exponent) * 2;
    exponent -= number != 0;
    if (precision >= 0 && precision < 13 &&
        fabs(nearbyint(ldexp(fraction, precision * 4))) == ldexp(2, precision * 4)) {
        fraction = copysign(1, fraction);
        exponent++;
    }
    buf_printf(out, "%.*a", precision, fraction);
    buf_truncate(out, out->len - strlen("+0"));
    buf_printf(out, "%+03d", exponent);
}

static void write_binary(double number, struct buf *out)
{
    int exponent = 0;
    frexp(number, &exponent);
    exponent = number == 0 ? -1074 : MAX(exponent - 53, -1074);
    buf_printf(out, "%.0fp%+d", ldexp(number, -exponent), exponent);
}

void literal_write_float(double number, char verb, int precision, struct buf *out)
{
    if (verb == 'b')
        write_binary(number, out);
    else if (verb == 'x')
        write_hexadecimal(number, precision, out);
    else if (precision < 0)
        write_shortest(number, verb, out);
    else
        buf_printf(out, verb == 'e' ? "%.*e" : verb == 'f' ? "%.*f" : "%.*g", precision, number);
}
