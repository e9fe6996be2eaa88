#include "explain/teller.h"

#include <ctype.h>
#include <string.h>

enum {
    TIMELINE_MAX = 400,
    WRITES_MAX = 1000,
    INSTANCES_MAX = 1000,
    OTHERS_NAMED_MAX = 3
};

#define FORMATTED(format)                          \
    ({                                             \
        va_list args_;                             \
        va_start(args_, format);                   \
        char *text_ = text_vformat(format, args_); \
        va_end(args_);                             \
        text_;                                     \
    })

struct teller teller_start(const struct inquiry *inquiry, struct account *account, enum subject_kind kind,
                           const char *namespace, const char *id, const char *name)
{
    account->subject = (struct subject_name){kind, text_dup(id), text_dup(name), text_dup(namespace)};
    return (struct teller){inquiry, inquiry->state, account, CONCERN_PROBLEM};
}

static char *as_sentence(char *text)
{
    *text = (char)toupper((unsigned char)*text);
    return text;
}

/* Two jobs may well have tasks and checks of the same names. */
static char *topic_within_job(struct about about)
{
    return about.topic && about.allocation
               ? text_format("%s/%s/%s", about.allocation->namespace, about.allocation->job_id, about.topic)
               : NULL;
}

static bool joins(struct finding *told, struct about about, const char *topic, enum concern severity,
                  const char *code)
{
    if (!topic || !text_equal(told->code, code) || !text_equal(told->topic, topic) ||
        told->severity < severity || text_equal(told->allocation_id, about.allocation->id))
        return false;
    strlist_add(&told->others, phrase_of("%.8s", about.allocation->id).text);
    return true;
}

void add_finding(struct teller *teller, struct about about, enum concern severity, const char *code,
                 const char *format, ...)
{
    severity = MIN(severity, teller->ceiling);
    AUTO(free_text) char *topic = topic_within_job(about);
    vec_each (told, &teller->account->findings)
        if (joins(told, about, topic, severity, code))
            return;
    char *text = as_sentence(FORMATTED(format));
    vec_push(&teller->account->findings,
             (struct finding){text_dup(code), severity, text,
                              about.allocation ? text_dup(about.allocation->id) : NULL, TAKE(topic)});
}

void advise(struct teller *teller, const char *setting, const char *current, const char *suggested,
            const char *format, ...)
{
    vec_each (given, &teller->account->advice)
        if (text_equal(given->setting, setting) && text_equal(given->current, current))
            return;
    char *text = as_sentence(FORMATTED(format));
    vec_push(&teller->account->advice,
             (struct advice){text_dup(setting), text_dup(current), text_dup(suggested), text});
}

void admit_gap(struct teller *teller, const char *format, ...)
{
    AUTO(free_text) char *text = FORMATTED(format);
    if (!strlist_has(&teller->account->trimmed, text))
        strlist_add(&teller->account->trimmed, text);
}

struct moment *add_moment(struct teller *teller, nanos time, enum moment_source source, const char *kind,
                          enum concern severity, const char *format, ...)
{
    char *text = FORMATTED(format);
    size_t order = teller->account->timeline.len;
    struct moment *moment = vec_add(&teller->account->timeline);
    *moment = (struct moment){time, source, text_dup(kind), severity, text, .order = order};
    return moment;
}

/* ---- Finishing ---- */

static void name_others(struct finding *finding)
{
    strlist_sort_unique(&finding->others);
    size_t count = finding->others.len;
    if (count == 0)
        return;
    struct phrase others = count > OTHERS_NAMED_MAX ? phrase_of("%zu more allocations", count)
                                                    : phrase_of("allocation%s %s", count > 1 ? "s" : "",
                                                                list_in_words(&finding->others).text);
    const char *text = finding->text, *command = text_or_empty(strstr(text, POINTER_TO_LOGS));
    text_replace(&finding->text,
                 text_format("%.*s Much the same goes for %s.%s", (int)(strlen(text) - strlen(command)), text,
                             others.text, command));
}

/* The worst first, and otherwise as they were told. */
static void sort_findings(struct account *account)
{
    struct finding *items = account->findings.items;
    for (size_t next = 1; next < account->findings.len; next++)
        for (size_t at = next; at > 0 && items[at - 1].severity < items[at].severity; at--) {
            struct finding worse = items[at];
            items[at] = items[at - 1];
            items[at - 1] = worse;
        }
}

static int by_time(const void *a, const void *b)
{
    const struct moment *x = a, *y = b;
    return x->time != y->time ? COMPARE(x->time, y->time) : COMPARE(x->order, y->order);
}

static int by_write_time(const void *a, const void *b)
{
    return COMPARE(((const struct registry_write *)a)->time, ((const struct registry_write *)b)->time);
}

static int by_standing(const void *a, const void *b)
{
    const struct service_instance *x = a, *y = b;
    return x->standing != y->standing ? COMPARE(x->standing, y->standing)
                                      : text_compare(x->service_id, y->service_id);
}

/* Keeps the last `most` items of a list. */
static void keep_latest(struct teller *teller, void *items, size_t *len, const struct type *type, size_t most,
                        const char *what)
{
    if (*len <= most)
        return;
    size_t extra = *len - most;
    admit_gap(teller, "This answer leaves out the %zu earliest %s.", extra, what);
    char *bytes = items;
    for (size_t at = 0; at < extra; at++)
        type_clear(type, bytes + at * type->size);
    memmove(bytes, bytes + extra * type->size, most * type->size);
    *len = most;
}

static void bound_lists(struct teller *teller)
{
    struct account *account = teller->account;
    vec_sort(&account->timeline, by_time);
    keep_latest(teller, account->timeline.items, &account->timeline.len, &type_moment, TIMELINE_MAX,
                "lines of the timeline");
    vec_sort(&account->writes, by_write_time);
    keep_latest(teller, account->writes.items, &account->writes.len, &type_registry_write, WRITES_MAX,
                "writes");
    vec_sort(&account->instances, by_standing);
    if (account->instances.len > INSTANCES_MAX)
        admit_gap(teller, "This answer lists %d of %zu instances, the least healthy first.", INSTANCES_MAX,
                  account->instances.len);
    while (account->instances.len > INSTANCES_MAX)
        vec_clear(&account->instances.items[--account->instances.len].checks);
}

void teller_finish(struct teller *teller)
{
    struct account *account = teller->account;
    vec_each (finding, &account->findings) {
        name_others(finding);
        account->severity = MAX(account->severity, finding->severity);
    }
    sort_findings(account);
    if (account->severity != CONCERN_PROBLEM && !teller->is_unsettled)
        *vec_insert(&account->findings, 0) = (struct finding){
            text_dup("all-well"), CONCERN_OK,
            text_dup(account->severity == CONCERN_OK ? "Nothing is wrong." : "Nothing is wrong now.")};
    bound_lists(teller);
}
