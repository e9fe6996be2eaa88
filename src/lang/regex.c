#include "lang/regex.h"

#include "base/text.h"
#include "base/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <string.h>

/* PCRE2's own match limit starts afresh at each position of the text, so it does not bound a search.
 * A callout before each item of the pattern counts the whole search instead. */
enum {
    WORK_FLOOR = 1000 * 1000,
    WORK_PER_BYTE = 8,
    BYTES_PER_STEP = 8,
    PATTERN_MAX = 16 << 10,
    HEAP_LIMIT_KIB = 32 << 10,
};

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *context;
    pcre2_code *lenient_code; /* Compiled on demand, for text that is not UTF-8. */
    char *pattern;
    bool text_is_valid;
    uint64_t work, work_limit;
    size_t position; /* Of the latest callout. */
};

static const char *unsupported_group(const char *after_mark)
{
    if (*after_mark == '=' || *after_mark == '!' || text_starts_with(after_mark, "<=") ||
        text_starts_with(after_mark, "<!"))
        return "look-ahead and look-behind are not supported";
    if (*after_mark == '<' || text_starts_with(after_mark, "P<"))
        return NULL;
    after_mark += strspn(after_mark, "imsU-");
    return *after_mark == ':' || *after_mark == ')' ? NULL : "unknown group flag";
}

/* Moves `*at` from a backslash to the last byte of its escape. */
static const char *unsupported_escape(const char **at)
{
    const char *letter = ++*at;
    if (*letter == 'Q') {
        const char *end = strstr(letter, "\\E");
        *at = end ? end + 1 : letter + strlen(letter) - 1;
        return NULL;
    }
    if (strchr("pPx", *letter) && letter[1] == '{' && strchr(letter, '}'))
        *at = strchr(letter, '}');
    if (*letter >= '1' && *letter <= '9' && !isdigit((uint8_t)letter[1]))
        return "back-references are not supported";
    return isalpha((uint8_t)*letter) && !strchr("aftnrvxdDsSwWpPAbBz", *letter) ? "unknown escape sequence"
                                                                                : NULL;
}

/* What PCRE2 would accept and Go does not, or NULL. */
static const char *unsupported_syntax(const char *pattern)
{
    const char *class_start = NULL;
    const char *problem = NULL;
    for (const char *at = pattern; *at && !problem; at++) {
        if (at[0] == '\\' && at[1])
            problem = unsupported_escape(&at);
        else if (class_start && at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
            at = strstr(at, ":]") + 1;
        else if (class_start)
            class_start = *at == ']' && at > class_start ? NULL : class_start;
        else if (*at == '[')
            class_start = at + 1 + (at[1] == '^');
        else if (at[0] == '(' && at[1] == '?')
            problem = unsupported_group(at + 2);
        else if ((at[0] == '(' && at[1] == '*') || (strchr("*+?", at[0]) && at[1] == '+'))
            problem = "a repetition has nothing to repeat";
    }
    return problem;
}

static int count_work(pcre2_callout_block *block, void *context)
{
    struct regex *regex = context;
    if (block->current_position > regex->position)
        regex->work += (block->current_position - regex->position) / BYTES_PER_STEP;
    regex->position = block->current_position;
    return ++regex->work > regex->work_limit ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static pcre2_code *compile(const char *pattern, uint32_t options, int *cause)
{
    size_t offset;
    options |= PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT | PCRE2_ALT_CIRCUMFLEX;
    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, cause, &offset, NULL);
}

struct regex *regex_compile(const char *pattern, struct error *err)
{
    pattern = text_or_empty(pattern);
    const char *problem =
        strlen(pattern) > PATTERN_MAX ? "it is longer than 16 KiB" : unsupported_syntax(pattern);
    char message[160];
    pcre2_code *code = NULL;
    if (!problem) {
        int cause;
        code = compile(pattern, 0, &cause);
        pcre2_get_error_message(cause, (PCRE2_UCHAR *)message, sizeof message);
        problem = message;
    }
    if (!code) {
        error_of_kind(err, ERROR_INVALID, "invalid regular expression \"%.200s\": %s", pattern, problem);
        return NULL;
    }
    struct regex *regex = NEW(struct regex);
    regex->code = code;
    regex->pattern = text_dup(pattern);
    regex->match = pcre2_match_data_create_from_pattern(code, NULL);
    regex->context = pcre2_match_context_create(NULL);
    if (!regex->match || !regex->context)
        abort();
    pcre2_set_callout(regex->context, count_work, regex);
    pcre2_set_heap_limit(regex->context, HEAP_LIMIT_KIB);
    return regex;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_context_free(regex->context);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    pcre2_code_free(regex->lenient_code);
    free(regex->pattern);
    free(regex);
}

/* Validates the text once, since PCRE2 would do so again for each match in it. */
static void begin_text(struct regex *regex, const char *text, size_t len)
{
    regex->work_limit = regex->work + WORK_FLOOR + WORK_PER_BYTE * len;
    regex->text_is_valid = len == 0 || utf8_valid_length(text, len) == len;
    int cause;
    if (!regex->text_is_valid && !regex->lenient_code)
        regex->lenient_code = compile(regex->pattern, PCRE2_MATCH_INVALID_UTF, &cause);
}

static int search(struct regex *regex, const char *text, size_t len, size_t from, struct error *err)
{
    bool valid = regex->text_is_valid;
    while (valid && from < len && (text[from] & 0xc0) == 0x80)
        from++;
    regex->position = from;
    regex->work += valid ? 0 : (len - from) / BYTES_PER_STEP;
    int result = pcre2_match(valid ? regex->code : regex->lenient_code, (PCRE2_SPTR)text_or_empty(text), len,
                             from, valid ? PCRE2_NO_UTF_CHECK : 0, regex->match, regex->context);
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        return result >= 0;
    return error_of_kind(err, ERROR_TOO_LARGE, "the regular expression takes too much work to match");
}

int regex_find(struct regex *regex, const char *text, size_t len, size_t from, struct error *err)
{
    begin_text(regex, text, len);
    return from > len ? 0 : search(regex, text, len, from, err);
}

int regex_matches(struct regex *regex, const char *text, struct error *err)
{
    return regex_find(regex, text, strlen(text_or_empty(text)), 0, err);
}

int regex_next(struct regex *regex, const char *text, size_t len, struct regex_cursor *cursor,
               struct error *err)
{
    if (cursor->at == 0 && !cursor->after_match)
        begin_text(regex, text, len);
    while (cursor->at <= len) {
        int found = search(regex, text, len, cursor->at, err);
        if (found <= 0)
            return found;
        size_t end = pcre2_get_ovector_pointer(regex->match)[1];
        if (end > cursor->at || !cursor->after_match) {
            *cursor = (struct regex_cursor){end, true};
            return 1;
        }
        /* An empty match right after another one does not count. */
        uint32_t code;
        size_t size = end < len ? utf8_decode(text + end, len - end, &code) : 1;
        *cursor = (struct regex_cursor){end + MAX(size, 1), false};
    }
    return 0;
}

bool regex_group(const struct regex *regex, size_t group, size_t *start, size_t *end)
{
    const size_t *offsets = pcre2_get_ovector_pointer(regex->match);
    if (group >= pcre2_get_ovector_count(regex->match) || offsets[2 * group] == PCRE2_UNSET)
        return false;
    *start = offsets[2 * group];
    *end = offsets[2 * group + 1];
    return true;
}

/* Adds the group that the text after a "$" names, and returns what follows the name. */
static const char *add_reference(const struct regex *regex, const char *text, const char *reference,
                                 struct buf *out)
{
    bool braced = *reference == '{';
    size_t len = 0;
    while (isalnum((uint8_t)reference[braced + len]) || reference[braced + len] == '_')
        len++;
    if (len == 0 || (braced && reference[1 + len] != '}')) {
        buf_add_char(out, '$');
        return reference + (*reference == '$');
    }
    AUTO(free_text) char *name = mem_dup(reference + braced, len);
    int64_t group;
    if (!text_to_int(name, &group))
        group = pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name);
    size_t start;
    size_t end;
    if (group >= 0 && regex_group(regex, (size_t)group, &start, &end))
        buf_add(out, text + start, end - start);
    return reference + len + (braced ? 2 : 0);
}

int regex_replace_all(struct regex *regex, const char *text, size_t len, const char *replacement,
                      size_t max_bytes, struct buf *out, struct error *err)
{
    text = text_or_empty(text);
    struct regex_cursor cursor = {0};
    size_t copied = 0;
    int found = 0;
    while (out->len <= max_bytes && (found = regex_next(regex, text, len, &cursor, err)) > 0) {
        buf_add(out, text + copied, pcre2_get_ovector_pointer(regex->match)[0] - copied);
        copied = cursor.at;
        for (const char *at = text_or_empty(replacement); *at && out->len <= max_bytes;) {
            if (*at == '$') {
                at = add_reference(regex, text, at + 1, out);
                regex->work++;
            } else {
                buf_add_char(out, *at++);
            }
        }
    }
    if (found < 0)
        return -1;
    buf_add(out, text + copied, len - copied);
    if (out->len > max_bytes)
        return error_of_kind(err, ERROR_TOO_LARGE, "the result is longer than %zu bytes", max_bytes);
    return 0;
}

uint64_t regex_work(const struct regex *regex)
{
    return regex->work;
}
