#include "base/unicode.h"

#include "base/utf8.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

static locale_t loaded_locale;

static void load_locale(void)
{
    loaded_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!loaded_locale)
        loaded_locale = newlocale(LC_CTYPE_MASK, "C", (locale_t)0);
}

static locale_t utf8_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    return loaded_locale;
}

bool unicode_is_alphanumeric(uint32_t code)
{
    if (code < 0x80)
        return (code >= '0' && code <= '9') || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    return iswalnum_l(code, utf8_locale()) ||
           iswctype_l(code, wctype_l("combining", utf8_locale()), utf8_locale());
}

bool unicode_is_space(uint32_t code)
{
    return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85 || code == 0xa0 || code == 0x1680 ||
           (code >= 0x2000 && code <= 0x200a) || code == 0x2028 || code == 0x2029 || code == 0x202f ||
           code == 0x205f || code == 0x3000;
}

uint32_t unicode_to_upper(uint32_t code)
{
    if (code < 0x80)
        return code >= 'a' && code <= 'z' ? code - 0x20 : code;
    return towupper_l(code, utf8_locale());
}

uint32_t unicode_to_lower(uint32_t code)
{
    if (code < 0x80)
        return code >= 'A' && code <= 'Z' ? code + 0x20 : code;
    return towlower_l(code, utf8_locale());
}

/* The length of the white space character that the text starts with, or 0. */
static size_t space_length(const char *text, size_t len)
{
    uint32_t code;
    size_t size = len > 0 ? utf8_decode(text, len, &code) : 0;
    return size > 0 && unicode_is_space(code) ? size : 0;
}

size_t unicode_leading_space(const char *text, size_t len)
{
    size_t at = 0;
    for (size_t size; (size = space_length(text + at, len - at)) > 0;)
        at += size;
    return at;
}

size_t unicode_trailing_space(const char *text, size_t len)
{
    size_t end = len;
    while (end > 0) {
        size_t start = end - 1;
        while (start > 0 && (text[start] & 0xc0) == 0x80)
            start--;
        if (space_length(text + start, end - start) != end - start)
            break;
        end = start;
    }
    return len - end;
}

const char *unicode_lookalike(uint32_t code)
{
    static const struct {
        uint32_t first, last;
        const char *name;
    } lookalikes[] = {
        {0x00a0, 0x00a0, "a non-breaking space; use an ordinary space"},
        {0x00ab, 0x00ab, "an angle quote; use \""},
        {0x00ad, 0x00ad, "a soft hyphen; remove it"},
        {0x00bb, 0x00bb, "an angle quote; use \""},
        {0x2000, 0x200a, "a typographic space; use an ordinary space"},
        {0x200b, 0x200d, "a zero-width character; remove it"},
        {0x200e, 0x200f, "a text direction mark; remove it"},
        {0x2010, 0x2015, "a typographic dash; use -"},
        {0x2018, 0x201f, "a curly quote; use \""},
        {0x2026, 0x2026, "an ellipsis; use ..."},
        {0x2028, 0x2029, "a Unicode line separator; use a line break"},
        {0x202a, 0x202e, "a text direction mark; remove it"},
        {0x202f, 0x202f, "a non-breaking space; use an ordinary space"},
        {0x2032, 0x2033, "a prime; use \""},
        {0x2060, 0x2060, "a zero-width character; remove it"},
        {0x2212, 0x2212, "a typographic minus sign; use -"},
        {0x3000, 0x3000, "an ideographic space; use an ordinary space"},
        {0xfeff, 0xfeff, "a byte order mark in the middle of the file; remove it"},
        {0xff01, 0xff5e, "a full-width character; use its ASCII form"},
    };
    for (size_t i = 0; i < ARRAY_LEN(lookalikes); i++)
        if (code >= lookalikes[i].first && code <= lookalikes[i].last)
            return lookalikes[i].name;
    return NULL;
}
