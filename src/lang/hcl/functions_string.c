#include "lang/hcl/functions.h"

#include "base/unicode.h"
#include "base/utf8.h"
#include "lang/regex.h"

#include <string.h>

enum {
    STEPS_PER_PATTERN_BYTE = 20
};

/* Every string is valid UTF-8, so there always is a character. */
static size_t character_at(const struct term *string, size_t at, uint32_t *code)
{
    return utf8_decode(string->text + at, string->len - at, code);
}

/* For the functions that look at each character, which takes about a step. */
static bool spend_per_byte(const struct call *call)
{
    return call_spend(call, call->args[0]->len / 2);
}

static const struct term *map_characters(const struct call *call, uint32_t (*map)(uint32_t))
{
    if (!spend_per_byte(call))
        return NULL;
    AUTO(buf_clear) struct buf out = {0};
    for (size_t at = 0; at < call->args[0]->len;) {
        uint32_t code;
        at += character_at(call->args[0], at, &code);
        buf_add_utf8(&out, map(code));
    }
    return call_string(call, &out);
}

static const struct term *run_upper(const struct call *call)
{
    return map_characters(call, unicode_to_upper);
}

static const struct term *run_lower(const struct call *call)
{
    return map_characters(call, unicode_to_lower);
}

static const struct term *run_title(const struct call *call)
{
    if (!spend_per_byte(call))
        return NULL;
    AUTO(buf_clear) struct buf out = {0};
    bool starts_word = true;
    for (size_t at = 0; at < call->args[0]->len;) {
        uint32_t code;
        at += character_at(call->args[0], at, &code);
        buf_add_utf8(&out, starts_word ? unicode_to_upper(code) : code);
        starts_word = code < 0x80 ? code != '_' && !unicode_is_alphanumeric(code) : unicode_is_space(code);
    }
    return call_string(call, &out);
}

static const struct term *run_chomp(const struct call *call)
{
    const char *text = call_text(call, 0);
    size_t len = call->args[0]->len;
    while (len > 0 && (text[len - 1] == '\n' || text[len - 1] == '\r'))
        len--;
    return term_string(call->arena, text, len);
}

static const struct term *replace_all(const struct call *call, const struct term *string, const char *old,
                                      const char *replacement)
{
    AUTO(buf_clear) struct buf out = {0};
    size_t old_len = strlen(old);
    size_t new_len = strlen(replacement);
    for (size_t at = 0;;) {
        const char *found = memmem(string->text + at, string->len - at, old, old_len);
        size_t end = found ? (size_t)(found - string->text) : string->len;
        buf_add(&out, string->text + at, end - at);
        if (!call_spend(call, 1) || !call_allows(call, out.len + new_len))
            return NULL;
        if (found)
            buf_add(&out, replacement, new_len);
        if (end == string->len)
            return call_string(call, &out);
        uint32_t code;
        size_t kept = old_len == 0 ? character_at(string, end, &code) : 0;
        buf_add(&out, string->text + end, kept);
        at = end + old_len + kept;
    }
}

static const struct term *run_replace(const struct call *call)
{
    return replace_all(call, call->args[0], call_text(call, 1), call_text(call, 2));
}

static const struct term *run_indent(const struct call *call)
{
    if (call_int(call, 0) < 0)
        return call_fail(call, "the number of spaces must not be negative");
    size_t spaces = (size_t)call_int(call, 0);
    if (!call_allows(call, spaces) || !call_spend(call, spaces / 64))
        return NULL;
    AUTO(buf_clear) struct buf line_end = {0};
    buf_add_char(&line_end, '\n');
    buf_add_repeated(&line_end, ' ', spaces);
    return replace_all(call, call->args[1], "\n", line_end.data);
}

static const struct term *run_regex_replace(const struct call *call)
{
    if (!call_spend(call, (call->args[1]->len + 10) * STEPS_PER_PATTERN_BYTE))
        return NULL;
    struct error err;
    AUTO(free_regex) struct regex *regex = regex_compile(call_text(call, 1), &err);
    if (!regex)
        return call_fail(call, "%s", err.message);
    AUTO(buf_clear) struct buf out = {0};
    int result = regex_replace_all(regex, call_text(call, 0), call->args[0]->len, call_text(call, 2),
                                   TERM_WEIGHT_MAX, &out, &err);
    if (!call_allows(call, out.len) || !call_spend(call, regex_work(regex)))
        return NULL;
    return result < 0 ? call_fail(call, "%s", err.message) : call_string(call, &out);
}

static const struct term *run_join(const struct call *call)
{
    AUTO(buf_clear) struct buf out = {0};
    size_t joined = 0;
    for (size_t i = 1; i < call->count; i++) {
        for (size_t at = 0; at < call->args[i]->len; at++) {
            if (joined++ > 0)
                buf_add(&out, call_text(call, 0), call->args[0]->len);
            buf_add_text(&out, call->args[i]->items[at]->text);
            if (!call_allows(call, out.len))
                return NULL;
        }
    }
    return call_string(call, &out);
}

static const struct term *run_split(const struct call *call)
{
    const struct term *separator = call->args[0];
    const struct term *string = call->args[1];
    AUTO(free_vec) struct terms pieces = {0};
    for (size_t at = 0; at < string->len + (separator->len > 0);) {
        const char *found = memmem(string->text + at, string->len - at, separator->text, separator->len);
        uint32_t code;
        size_t len = separator->len == 0 ? character_at(string, at, &code)
                     : found             ? (size_t)(found - string->text) - at
                                         : string->len - at;
        vec_push(&pieces, term_string(call->arena, string->text + at, len));
        if (!call_spend(call, 2))
            return NULL;
        at += len + separator->len;
    }
    return term_sequence(call->arena, TERM_LIST, &pieces);
}

static const struct term *run_strlen(const struct call *call)
{
    if (!spend_per_byte(call))
        return NULL;
    return term_number(call->arena,
                       (long double)unicode_grapheme_count(call_text(call, 0), call->args[0]->len));
}

const struct term *call_reverse_text(const struct call *call)
{
    const struct term *string = eval_convert(call->eval, call->args[0], type_primitive(TERM_STRING),
                                             call->expr->span, "the value to reverse");
    if (!string || !spend_per_byte(call))
        return NULL;
    AUTO(free_text) char *reversed = mem_alloc(string->len, 1);
    for (size_t at = 0, size; at < string->len; at += size) {
        size = unicode_grapheme_length(string->text + at, string->len - at);
        memcpy(reversed + string->len - at - size, string->text + at, size);
    }
    return term_string(call->arena, reversed, string->len);
}

static size_t skip_graphemes(const struct term *string, size_t at, int64_t count)
{
    for (; count > 0 && at < string->len; count--)
        at += unicode_grapheme_length(string->text + at, string->len - at);
    return at;
}

static const struct term *run_substr(const struct call *call)
{
    if (!spend_per_byte(call))
        return NULL;
    const struct term *string = call->args[0];
    int64_t offset = call_int(call, 1);
    if (offset < 0)
        offset += (int64_t)unicode_grapheme_count(string->text, string->len);
    size_t start = skip_graphemes(string, 0, offset);
    size_t end = call_int(call, 2) < 0 ? string->len : skip_graphemes(string, start, call_int(call, 2));
    return term_string(call->arena, string->text + start, end - start);
}

static const struct term *run_trim(const struct call *call)
{
    const struct term *string = call->args[0];
    const struct term *cut = call->args[1];
    if (!call_spend(call, string->len * (1 + cut->len / 64)))
        return NULL;
    size_t start = string->len;
    size_t end = string->len;
    for (size_t at = 0, size; at < string->len; at += size) {
        uint32_t code;
        size = character_at(string, at, &code);
        if (!memmem(cut->text, cut->len, string->text + at, size)) {
            start = MIN(start, at);
            end = at + size;
        }
    }
    return term_string(call->arena, string->text + start, end - start);
}

static const struct term *run_trimprefix(const struct call *call)
{
    const char *rest = text_after(call_text(call, 0), call_text(call, 1));
    return rest ? term_text(call->arena, rest) : call->args[0];
}

static const struct term *run_trimsuffix(const struct call *call)
{
    if (!text_ends_with(call_text(call, 0), call_text(call, 1)))
        return call->args[0];
    return term_string(call->arena, call_text(call, 0), call->args[0]->len - call->args[1]->len);
}

static const struct term *run_trimspace(const struct call *call)
{
    size_t start = unicode_leading_space(call_text(call, 0), call->args[0]->len);
    const char *rest = call_text(call, 0) + start;
    size_t len = call->args[0]->len - start;
    return term_string(call->arena, rest, len - unicode_trailing_space(rest, len));
}

const struct function string_functions[] = {
    {"chomp", "s", run_chomp},
    {"indent", "is", run_indent},
    {"join", "sLL*", run_join},
    {"lower", "s", run_lower},
    {"regex_replace", "sss", run_regex_replace},
    {"replace", "sss", run_replace},
    {"split", "ss", run_split},
    {"strlen", "s", run_strlen},
    {"strrev", "s", call_reverse_text},
    {"substr", "sii", run_substr},
    {"title", "s", run_title},
    {"trim", "ss", run_trim},
    {"trimprefix", "ss", run_trimprefix},
    {"trimspace", "s", run_trimspace},
    {"trimsuffix", "ss", run_trimsuffix},
    {"upper", "s", run_upper},
    {0},
};
