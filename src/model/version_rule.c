#include "model/version_rule.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    SEGMENTS_MAX = 8
};

#define LABEL_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-~"

struct version {
    uint64_t segments[SEGMENTS_MAX];
    size_t count;
    const char *prerelease; /* Into the text that was parsed. */
    size_t prerelease_len;
};

static bool parse_version(const char *text, struct version *out)
{
    *out = (struct version){0};
    text += *text == 'v';
    for (;; text++) {
        if (!isdigit((unsigned char)*text) || out->count == SEGMENTS_MAX)
            return false;
        char *end;
        out->segments[out->count++] = strtoull(text, &end, 10);
        text = end;
        if (*text != '.')
            break;
    }
    out->prerelease = text + (*text == '-');
    out->prerelease_len = strspn(out->prerelease, LABEL_CHARACTERS);
    text = out->prerelease + out->prerelease_len;
    if (*text == '+')
        text += 1 + strspn(text + 1, LABEL_CHARACTERS);
    return *text == '\0';
}

static int compare_segments(const struct version *a, const struct version *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a->segments[i] != b->segments[i])
            return COMPARE(a->segments[i], b->segments[i]);
    return 0;
}

/* Numbers come before words. */
static int compare_labels(const char *a, const char *b)
{
    uint64_t a_number, b_number;
    bool a_is_number = text_to_uint(a, &a_number), b_is_number = text_to_uint(b, &b_number);
    if (a_is_number && b_is_number)
        return COMPARE(a_number, b_number);
    return a_is_number != b_is_number ? b_is_number - a_is_number : text_compare(a, b);
}

static struct strlist labels_of(const struct version *version)
{
    AUTO(free_text) char *text = mem_dup(version->prerelease, version->prerelease_len);
    struct strlist labels = {0};
    strlist_split(&labels, text, '.');
    return labels;
}

static int compare_versions(const struct version *a, const struct version *b)
{
    int order = compare_segments(a, b, SEGMENTS_MAX);
    if (order || !a->prerelease_len || !b->prerelease_len)
        return order ? order : COMPARE(!a->prerelease_len, !b->prerelease_len);
    AUTO(strlist_clear) struct strlist a_labels = labels_of(a);
    AUTO(strlist_clear) struct strlist b_labels = labels_of(b);
    for (size_t i = 0; !order && i < a_labels.len && i < b_labels.len; i++)
        order = compare_labels(a_labels.items[i], b_labels.items[i]);
    return order ? order : COMPARE(a_labels.len, b_labels.len);
}

/* Longer signs come first, and the empty one last. */
static const struct comparison {
    const char *sign;
    bool if_less, if_equal, if_greater;
    bool is_range, is_pessimistic;
} comparisons[] = {
    {"~>", false, true, true, true, true},
    {">=", false, true, true, true},
    {"<=", true, true, false, true},
    {"!=", true, false, true},
    {">", false, false, true, true},
    {"<", true, false, false, true},
    {"=", false, true, false},
    {"", false, true, false},
};

struct clause {
    const struct comparison *comparison;
    struct version bound;
};

static bool parse_clause(char *text, enum version_style style, struct clause *out)
{
    text_trim(text);
    for (out->comparison = comparisons; !text_starts_with(text, out->comparison->sign);)
        out->comparison++;
    const char *bound = text + strlen(out->comparison->sign);
    return !(out->comparison->is_pessimistic && style == VERSION_SEMANTIC) &&
           parse_version(bound + strspn(bound, " \t"), &out->bound);
}

static bool clause_allows(const struct clause *clause, const struct version *version,
                          enum version_style style)
{
    const struct comparison *comparison = clause->comparison;
    const struct version *bound = &clause->bound;
    if (style == VERSION_LOOSE && comparison->is_range && version->prerelease_len &&
        (!bound->prerelease_len || compare_segments(version, bound, SEGMENTS_MAX) != 0))
        return false;
    if (comparison->is_pessimistic && (compare_segments(version, bound, bound->count - 1) != 0 ||
                                       (bound->prerelease_len && !version->prerelease_len)))
        return false;
    int order = compare_versions(version, bound);
    return order < 0 ? comparison->if_less : order == 0 ? comparison->if_equal : comparison->if_greater;
}

/* With a NULL version it only reads the rule. */
static bool check(const char *rule, const struct version *version, enum version_style style)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, rule, ',');
    vec_each (part, &parts) {
        struct clause clause;
        if (!parse_clause(*part, style, &clause) || (version && !clause_allows(&clause, version, style)))
            return false;
    }
    return parts.len > 0;
}

bool version_rule_is_valid(const char *rule, enum version_style style)
{
    return check(rule, NULL, style);
}

bool version_rule_allows(const char *rule, const char *version, enum version_style style)
{
    struct version parsed;
    return parse_version(version, &parsed) && check(rule, &parsed, style);
}
