#include "explain/teller.h"

#include "base/shell_word.h"
#include "base/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    GIST_MAX = 120,
    CLAUSE_MAX = 600,
    DATE_LEN = sizeof "2006-01-02" - 1
};

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list args;
    va_start(args, format);
    int len = vsnprintf(phrase.text, sizeof phrase.text, format, args);
    va_end(args);
    if (len >= (int)sizeof phrase.text)
        memcpy(phrase.text + utf8_valid_length(phrase.text, sizeof phrase.text - sizeof "..."), "...",
               sizeof "...");
    return phrase;
}

struct phrase clock_of(const struct teller *teller, nanos time)
{
    const struct inquiry *inquiry = teller->inquiry;
    nanos shift = inquiry->utc_offset * SECOND;
    struct time_text then = time_text(nanos_add(time, shift)), now = time_text(inquiry->now + shift);
    bool is_today = memcmp(then.text, now.text, DATE_LEN) == 0;
    return phrase_of("%.8s%s%s%.*s", then.text + DATE_LEN + 1, inquiry->has_offset ? "" : " UTC",
                     is_today ? "" : " on ", is_today ? 0 : DATE_LEN, then.text);
}

struct phrase length_of(nanos duration)
{
    nanos unit = duration < SECOND ? MILLISECOND : duration < 10 * SECOND ? 100 * MILLISECOND : SECOND;
    return phrase_of("%s", duration_text(nanos_add(MAX(duration, 0), unit / 2) / unit * unit).text);
}

struct phrase times_of(int64_t count)
{
    return count == 1   ? phrase_of("once")
           : count == 2 ? phrase_of("twice")
                        : phrase_of("%" PRId64 " times", count);
}

struct phrase count_of(int64_t count, const char *noun)
{
    return phrase_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

struct phrase of_allocation(const struct teller *teller, const struct allocation *allocation)
{
    if (teller->account->subject.kind == ABOUT_NODE)
        return phrase_of(" of allocation %.8s (job \"%s\")", allocation->id, allocation->job_id);
    return teller->account->subject.kind == ABOUT_ALLOCATION
               ? phrase_of("%s", "")
               : phrase_of(" of allocation %.8s", allocation->id);
}

struct phrase namespace_flag(const char *namespace)
{
    return text_equal(namespace, "default") ? phrase_of("%s", "") : phrase_of(" -namespace=%s", namespace);
}

struct phrase argument_of(const char *word)
{
    AUTO(free_text) char *quoted = shell_word(word);
    return phrase_of("%s", quoted);
}

struct phrase the_check(const char *name)
{
    const char *service = text_after(name, "service: ");
    if (check_name_is_default(name))
        return phrase_of("the check of %.*s", (int)(strlen(service) - strlen(" check")), service);
    return phrase_of("check \"%s\"", text_or_empty(name));
}

static struct phrase one_line(const char *text, size_t max)
{
    AUTO(free_text) char *line = reason_cut(text_or_empty(text), max);
    for (char *at = line; *at; at++)
        if (*at == '\n' || *at == '\r' || *at == '\t')
            *at = ' ';
    return phrase_of("%s", text_trim(line));
}

struct phrase clause_of(const char *message)
{
    struct phrase clause = one_line(message, CLAUSE_MAX);
    if (text_ends_with(clause.text, ".") && !text_ends_with(clause.text, ".."))
        clause.text[strlen(clause.text) - 1] = '\0';
    return clause;
}

/* "HTTP GET url: 503 Service Unavailable Output: body" */
static bool find_http_status(const char *output, struct phrase *out)
{
    const char *status = text_starts_with(output, "HTTP ") ? strstr(output, ": ") : NULL;
    if (!status || !isdigit((unsigned char)status[2]))
        return false;
    const char *body = strstr(status, " Output:");
    size_t len = body ? (size_t)(body - status) : strlen(status);
    *out = one_line(phrase_of("HTTP %.*s", (int)len - 2, status + 2).text, GIST_MAX);
    return true;
}

struct phrase gist_of(const char *output)
{
    static const struct {
        const char *sign, *gist;
    } causes[] = {
        {"connection refused", "connection refused"},
        {"connection reset", "connection reset"},
        {"no route to host", "no route to host"},
        {"i/o timeout", "timed out"},
        {"timeout exceeded", "timed out"},
        {"deadline exceeded", "timed out"},
        {"timed out", "timed out"},
    };
    struct phrase gist;
    if (find_http_status(text_or_empty(output), &gist))
        return gist;
    AUTO(free_text) char *folded = text_lower(text_dup(text_or_empty(output)));
    for (size_t at = 0; at < ARRAY_LEN(causes); at++)
        if (strstr(folded, causes[at].sign))
            return phrase_of("%s", causes[at].gist);
    return clause_of(one_line(text_or(output, "no output"), GIST_MAX).text);
}

struct phrase list_in_words(const struct strlist *items)
{
    AUTO(buf_clear) struct buf text = {0};
    for (size_t at = 0; at < items->len; at++)
        buf_printf(&text, "%s%s",
                   at == 0                ? ""
                   : at + 1 == items->len ? " and "
                                          : ", ",
                   text_or_empty(items->items[at]));
    return phrase_of("%s", buf_text(&text));
}

static struct phrase change_in_words(const struct field_change *change)
{
    const char *field = text_or_empty(change->field);
    bool was = !text_is_empty(change->before), is = !text_is_empty(change->after);
    if (was && is)
        return phrase_of("%s went from %s to %s", field, change->before, change->after);
    if (was || is)
        return phrase_of("%s (%s) was %s", field, is ? change->after : change->before,
                         is ? "added" : "removed");
    return phrase_of("%s changed (its values may be secret, and are not kept)", field);
}

struct phrase changes_in_words(const struct field_changes *changes)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    vec_each (change, changes)
        strlist_add(&parts, change_in_words(change).text);
    if (changes->len >= REASON_CHANGES_MAX)
        strlist_add(&parts, "there may be more");
    return list_in_words(&parts);
}

const char *registry_in_words(enum registry_place registry)
{
    return registry == PLACE_CONSUL ? "Consul" : "the built-in catalog";
}

nanos with_margin(nanos duration)
{
    nanos unit = duration < 10 * SECOND ? SECOND : 5 * SECOND;
    return nanos_add(nanos_add(duration, duration / 2), unit - 1) / unit * unit;
}
