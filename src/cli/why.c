/* `muster why`: finds what a name stands for, and prints the agent's account of it. */
#include "cli/why.h"

#include "base/clock.h"
#include "base/shell_word.h"
#include "base/utf8.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/views.h"
#include "model/job_service.h"

#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMELINE_SHOWN = 60,
    WIDEST_PARAGRAPH = 110,
    WIDEST_WHO = 36
};

static char *command_for(const char *kind, const char *namespace, const char *name)
{
    bool is_usual = text_equal(text_or(namespace, "default"), "default");
    AUTO(free_text) char *word = shell_word(name);
    return text_format("muster why %s%s%s%s%s%s", is_usual ? "" : "-namespace=", is_usual ? "" : namespace,
                       is_usual ? "" : " ", text_or_empty(kind), kind ? " " : "", word);
}

void mention_why(const char *namespace, const char *name)
{
    AUTO(free_text) char *command = command_for(NULL, namespace, name);
    say("\nTo see why: %s\n", command);
}

/* ---- Finding the subject ---- */

static const char *kind_named(const char *word)
{
    static const char *const kinds[] = {"job", "allocation", "service", "node"};
    for (size_t at = 0; at < ARRAY_LEN(kinds); at++)
        if (text_equal(word, kinds[at]))
            return kinds[at];
    return text_equal(word, "alloc") ? "allocation" : NULL;
}

struct candidates {
    VEC_OF(const struct value *);
};

static bool is_of_kind(const struct value *match, const char *kind)
{
    return text_equal(text_at(match, "Kind"), kind);
}

/* Whole names win over prefixes. */
static struct candidates best_of(const struct value *matches, const char *kind)
{
    struct candidates best = {0};
    for (int exact = 1; exact >= 0 && best.len == 0; exact--)
        vec_each (match, items_at(matches, ""))
            if (bool_at(match, "Exact") == exact && (!kind || is_of_kind(match, kind)))
                vec_push(&best, match);
    return best;
}

/* A job and its service often share a name, and the job's account covers both. */
static bool is_job_and_its_namesake(const struct candidates *found)
{
    return found->len == 2 && is_of_kind(found->items[0], "job") && is_of_kind(found->items[1], "service") &&
           text_equal(text_at(found->items[0], "ID"), text_at(found->items[1], "ID")) &&
           text_equal(text_at(found->items[0], "Namespace"), text_at(found->items[1], "Namespace"));
}

static char *command_for_match(const struct value *match)
{
    bool has_uuid = is_of_kind(match, "allocation") || is_of_kind(match, "node");
    return command_for(is_of_kind(match, "allocation") ? "alloc" : text_at(match, "Kind"),
                       has_uuid ? NULL : text_at(match, "Namespace"),
                       has_uuid ? id_cell(match, "ID") : text_at(match, "ID"));
}

static int refuse_ambiguity(const char *name, const struct candidates *found)
{
    struct grid grid = {0};
    grid_row(&grid, "Kind", "Name", "Command");
    vec_each (match, found) {
        AUTO(free_text) char *command = command_for_match(*match);
        grid_row(&grid, text_at(*match, "Kind"), text_at(*match, "Name"), command);
    }
    int status = fail("\"%s\" could be several things. Choose one:", name);
    grid_print(&grid);
    return status;
}

/* The command for the first match of a wider search, or NULL. */
static char *search_further(struct client *client, const char *kind, const char *name, const char *similar)
{
    AUTO(value_clear) struct value matches = {0};
    client_get(client, &matches, "/v1/why/search?name=%s&similar=%s", name, similar);
    AUTO(free_vec) struct candidates found = best_of(&matches, kind);
    return found.len ? command_for_match(found.items[0]) : NULL;
}

static int refuse_unknown(struct client *client, const char *kind, const char *name)
{
    AUTO(free_text) char *alike = search_further(client, kind, name, "true");
    text_set(&client->namespace, "*");
    AUTO(free_text) char *elsewhere = search_further(client, kind, name, "false");
    return error_set(&client->err, "no %s is called \"%s\" or starts with that%s%s",
                     text_or(kind, "job, allocation, service or node"), name,
                     elsewhere ? " in this namespace. Try: "
                     : alike   ? ". Try: "
                               : "",
                     text_or(elsewhere, text_or_empty(alike)));
}

/* ---- Printing ---- */

static size_t paragraph_width(void)
{
    struct winsize size;
    if (!output_is_terminal() || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col < 40)
        return SIZE_MAX; /* One line a sentence, for grep. */
    return MIN((size_t)size.ws_col - 1, (size_t)WIDEST_PARAGRAPH);
}

static char *printable(const char *text)
{
    struct buf safe = {0};
    buf_add_printable(&safe, text);
    return buf_take(&safe);
}

static void print_paragraph(enum colour colour, const char *mark, const char *text)
{
    AUTO(free_text) char *safe = printable(text);
    size_t width = paragraph_width(), column = 2;
    say_in(colour, "%s", mark);
    for (const char *word = safe; *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " "), shown = utf8_count(word, len);
        bool wraps = column > 2 && column + 1 + shown > width;
        if (wraps)
            say("\n ");
        say(" %.*s", (int)len, word);
        column = (wraps ? 2 : column + 1) + shown;
        word += len;
    }
    say("\n");
}

static enum colour colour_of(const struct value *item)
{
    const char *severity = text_at(item, "Severity");
    return text_equal(severity, "problem") ? RED : text_equal(severity, "note") ? YELLOW : PLAIN;
}

static struct tm local(nanos time)
{
    struct tm parts = {0};
    localtime_r(&(time_t){time / SECOND}, &parts);
    return parts;
}

static struct time_text gap_text(nanos gap)
{
    nanos unit = gap < SECOND ? MILLISECOND : gap < MINUTE ? 100 * MILLISECOND : SECOND;
    return duration_text((gap + unit / 2) / unit * unit);
}

/* "1a2b3c4d check alive". The allocation goes without saying in its own account. */
static char *who_of(const struct value *moment, bool names_allocation)
{
    const char *source = text_at(moment, "Source"), *allocation = text_at(moment, "AllocID");
    const char *name = text_equal(source, "task")       ? text_at(moment, "Task")
                       : text_equal(source, "check")    ? text_at(moment, "Check")
                       : text_equal(source, "registry") ? text_at(moment, "Service")
                                                        : "";
    AUTO(buf_clear) struct buf who = {0};
    if (names_allocation)
        buf_printf(&who, "%-8s  ", id_text(allocation).text);
    if (text_equal(source, "check") && check_name_is_default(name))
        buf_printf(&who, "check of %s", text_at(moment, "Service"));
    else
        buf_printf(&who, "%s%s%s", text_equal(source, "registry") ? "service" : source, *name ? " " : "",
                   name);
    return printable(buf_text(&who));
}

static void print_timeline(const struct value *account)
{
    const struct value_items *moments = items_at(account, "Timeline");
    size_t first = output_is_verbose() ? 0 : moments->len - MIN(moments->len, (size_t)TIMELINE_SHOWN),
           width = 0;
    AUTO(strlist_clear) struct strlist whos = {0};
    for (size_t at = first; at < moments->len; at++) {
        vec_push(&whos, who_of(&moments->items[at], !is_of_kind(account, "allocation")));
        width = MAX(width, utf8_count(whos.items[at - first], strlen(whos.items[at - first])));
    }
    char day[48] = "", shown_day[sizeof day] = "";
    for (size_t at = first; at < moments->len; at++) {
        const struct value *moment = &moments->items[at];
        nanos time = time_at(moment, "Time");
        struct tm parts = local(time);
        strftime(day, sizeof day, "Timeline, %Y-%m-%d (%Z)", &parts);
        if (strcmp(day, shown_day) != 0)
            say_heading(memcpy(shown_day, day, sizeof day));
        if (at == first && first > 0)
            say("(%zu earlier lines: -verbose shows them)\n", first);
        const char *who = whos.items[at - first];
        size_t used = utf8_count(who, strlen(who)), room = MAX(MIN(width, (size_t)WIDEST_WHO), used);
        AUTO(free_text)
        char *gap = at ? text_format("+%s", gap_text(time - time_at(moment - 1, "Time")).text) : NULL;
        AUTO(free_text) char *text = printable(text_at(moment, "Text"));
        say("%02d:%02d:%02d.%03d %8s  %s%*s  ", parts.tm_hour, parts.tm_min, parts.tm_sec,
            (int)(time % SECOND / MILLISECOND), text_or_empty(gap), who, (int)(room - used), "");
        say_in(colour_of(moment), "%s\n", text);
    }
}

static void print_account(const struct value *account)
{
    bool has_uuid = is_of_kind(account, "allocation") || is_of_kind(account, "node");
    AUTO(free_text) char *name = printable(text_at(account, has_uuid ? "Name" : "ID"));
    const char *kind = text_at(account, "Kind");
    say_in(BOLD, "%c%s %s%s%s%s\n", *kind ? *kind - 'a' + 'A' : '?', kind + (*kind != 0), name,
           has_uuid ? " (" : "", has_uuid ? id_cell(account, "ID") : "", has_uuid ? ")" : "");
    vec_each (finding, items_at(account, "Findings"))
        print_paragraph(colour_of(finding), colour_of(finding) == RED ? "!" : "-", text_at(finding, "Text"));
    if (items_at(account, "Advice")->len)
        say_heading("What to change");
    vec_each (advice, items_at(account, "Advice"))
        print_paragraph(CYAN, "-", text_at(advice, "Text"));
    print_timeline(account);
    if (items_at(account, "Trimmed")->len)
        say_heading("Not shown");
    vec_each (gap, items_at(account, "Trimmed"))
        print_paragraph(PLAIN, "-", text_at(gap, ""));
}

static int ask(struct client *client, const struct value *match)
{
    if (*text_at(match, "Namespace"))
        text_set(&client->namespace, text_at(match, "Namespace"));
    AUTO(value_clear) struct value account = {0};
    if (client_get(client, &account, "/v1/why/%s/%s?utc_offset=%s", text_at(match, "Kind"),
                   text_at(match, "ID"), int_text(local(clock_wall()).tm_gmtoff).text) < 0)
        return -1;
    return show_answer(client, &account, print_account);
}

static int why(struct client *client)
{
    const char *name = operand(client->invocation, 0), *kind = NULL;
    if (operand(client->invocation, 1)) {
        kind = kind_named(name);
        if (!kind)
            return error_set(&client->err,
                             "\"%s\" is no kind: before a name goes job, alloc, service or node", name);
        name = operand(client->invocation, 1);
    }
    if (!*name)
        return error_set(&client->err, "the name is empty");
    AUTO(value_clear) struct value matches = {0};
    if (client_get(client, &matches, "/v1/why/search?name=%s", name) < 0)
        return client->status == 404
                   ? error_set(&client->err, "the agent at %s is not muster, and cannot say why",
                               client->address)
                   : -1;
    AUTO(free_vec) struct candidates found = best_of(&matches, kind);
    if (found.len == 0)
        return refuse_unknown(client, kind, name);
    if (found.len > 1 && !is_job_and_its_namesake(&found))
        return refuse_ambiguity(name, &found);
    int result = ask(client, found.items[0]);
    if (result == 0 && found.len > 1 && !wants_format(client->invocation)) {
        AUTO(free_text) char *command = command_for_match(found.items[1]);
        say("\nThat was the job. For the service of the same name: %s\n", command);
    }
    return result;
}

const struct command why_commands[] = {
    {
        .name = "why",
        .operands = "[job|alloc|service|node] NAME",
        .least = 1,
        .most = 2,
        .summary = "Explain what happened to a job, allocation, service or node",
        .details =
            "Answers in a few sentences why something is not placed, has not started, was restarted or gets "
            "no traffic, why a deployment is stuck or was reverted, and why a registration was written, "
            "refused or repaired. Where it can, it names the setting to change. One timeline follows, in "
            "local time.\n\n"
            "NAME is a name or an ID, or the start of one. Put the kind before it if it could be several "
            "things.",
        .example = "muster why web\nmuster why 1a2b3c4d\nmuster why -json service web",
        .flags = {verbose_flags, format_flags, client_flags},
        .ask = why,
    },
    {0},
};
