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

static bool is_combining(uint32_t code)
{
    return code >= 0x300 && iswctype_l(code, wctype_l("combining", utf8_locale()), utf8_locale());
}

bool unicode_is_alphanumeric(uint32_t code)
{
    if (code < 0x80)
        return (code >= '0' && code <= '9') || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    return iswalnum_l(code, utf8_locale()) || is_combining(code);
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

static bool is_flag_letter(uint32_t code)
{
    return code >= 0x1f1e6 && code <= 0x1f1ff;
}

static bool continues_grapheme(uint32_t before, uint32_t code, size_t count)
{
    enum {
        JOINER = 0x200d
    };
    if (before < ' ' || code < 0x300)
        return before == '\r' && code == '\n';
    bool is_skin_tone = code >= 0x1f3fb && code <= 0x1f3ff;
    bool is_tag = code >= 0xe0020 && code <= 0xe007f;
    bool is_hangul_tail = code >= 0x1160 && code <= 0x11ff;
    return is_combining(code) || is_skin_tone || is_tag || is_hangul_tail || code == JOINER ||
           (before == JOINER && code >= 0x2190) ||
           (count == 1 && is_flag_letter(before) && is_flag_letter(code));
}

size_t unicode_grapheme_length(const char *text, size_t len)
{
    uint32_t before;
    size_t at = utf8_decode(text, len, &before);
    for (size_t count = 1; at > 0 && at < len; count++) {
        uint32_t code;
        size_t size = utf8_decode(text + at, len - at, &code);
        if (size == 0 || !continues_grapheme(before, code, count))
            break;
        before = code;
        at += size;
    }
    return MAX(at, 1);
}

size_t unicode_grapheme_count(const char *text, size_t len)
{
    size_t count = 0;
    for (size_t at = 0; at < len; count++)
        at += unicode_grapheme_length(text + at, len - at);
    return count;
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
