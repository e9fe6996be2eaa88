/* `import`: copies from a running Nomad. It keeps no state: each run compares the two sides anew. */
#include "api/nomad/requests.h"
#include "base/json.h"
#include "cli/client.h"
#include "cli/import_kinds.h"
#include "cli/output.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    EXIT_INCOMPLETE = 2
};

enum fate {
    FATE_COPIED,
    FATE_PRESENT,
    FATE_SKIPPED,
    FATE_NOT_COPIED,
    FATE_COUNT
};

struct import {
    struct client nomad; /* Called by read_nomad only. */
    struct client *muster;
    bool is_dry, overwrites, copies_jobs;
    const char *halt; /* Why nothing more is tried, or NULL. */
    bool has_gaps;    /* Nomad may hold more than it has listed. */
    struct value regions, lists[IMPORT_KIND_COUNT];
    size_t total, done, fates[FATE_COUNT];
};

/* One record on its way. */
struct item {
    const struct import_kind *kind;
    const char *name, *namespace;
    char *path;
    struct diagnostics findings;
    struct error why; /* Of a fate other than the first two. */
};

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(UNUSED int signal)
{
    is_interrupted = true;
}

static bool has_halted(struct import *import)
{
    if (is_interrupted && !import->halt)
        import->halt = "the import was interrupted";
    return import->halt != NULL;
}

/* Explains the call that has just failed. Once a side is silent, the rest is not tried. */
static int blame(struct import *import, const struct client *side, struct error *err)
{
    bool is_nomad = side == &import->nomad;
    const char *name = is_nomad ? "Nomad" : "muster", *message = side->err.message;
    if (side->status != 0)
        return error_set(err, "%s answered %d: %s", name, side->status, message);
    import->halt = is_nomad ? "Nomad does not answer" : "muster does not answer";
    return error_set(err, "%s does not answer at %s: %.*s", name, side->address, (int)strcspn(message, "\n"),
                     message);
}

static int read_from(struct import *import, struct client *side, const char *target, const struct type *type,
                     void *value, struct error *err)
{
    AUTO(buf_clear) struct buf text = {0};
    if (client_call(side, "GET", target, NULL, &text) < 0)
        return blame(import, side, err);
    if (json_decode(type, buf_text(&text), text.len, 0, value, err) < 0)
        return error_wrap(err, "what %s answered", side->address);
    return 0;
}

static int read_nomad(struct import *import, const char *target, const struct type *type, void *value,
                      struct error *err)
{
    return read_from(import, &import->nomad, target, type, value, err);
}

/* During a move NOMAD_ADDR often still names Nomad, which would then be written to. */
static int check_destination(struct import *import, struct error *err)
{
    if (read_from(import, import->muster, "/v1/regions", &type_value, &import->regions, err) < 0)
        return -1;
    if (!import->muster->is_muster)
        return error_set(
            err,
            "%s is not a muster agent, so nothing was copied to it: name one with -address or MUSTER_ADDR",
            import->muster->address);
    return 0;
}

/* Nomad leaves out of its lists, without a word, whatever the token may not see. */
static int check_token(struct import *import, bool *has_acls, struct error *err)
{
    AUTO(value_clear) struct value token = {0};
    int result = read_nomad(import, "/v1/acl/token/self", &type_value, &token, err);
    if (import->halt && text_starts_with(import->nomad.address, "https://"))
        return error_set(err,
                         "%s\nTLS to Nomad goes by -from-ca-cert, -from-client-cert, -from-client-key and "
                         "-from-tls-server-name only.",
                         err->message);
    if (import->halt)
        return -1;
    *has_acls = result == 0 || !strstr(err->message, "ACL support disabled");
    import->has_gaps = *has_acls && !text_equal(text_at(&token, "Type"), "management");
    if (import->has_gaps)
        say_in(YELLOW,
               "Nomad was shown no management token (-from-token), so it may hide some of what it holds.\n");
    return 0;
}

static void list_kind(struct import *import, size_t at)
{
    const struct import_kind *kind = &import_kinds[at];
    struct error err;
    if (has_halted(import))
        error_set(&err, "%s", import->halt);
    else if (read_nomad(import, kind->list_path, &type_value, &import->lists[at], &err) == 0) {
        import->total += items_at(&import->lists[at], "")->len;
        return;
    }
    if (at == IMPORT_NODE_POOLS && import->nomad.status == 404)
        return; /* Nomad has had them only since 1.6. */
    import->has_gaps = true;
    say_in(RED, "No %s are copied, since they could not be listed: %s\n", kind->plural, err.message);
}

/* With the file that it was made from, if Nomad has kept that. */
static int encode_job(struct import *import, struct item *item, const struct job *job, bool is_new,
                      struct buf *body)
{
    AUTO(job_request_clear)
    struct job_request request = {
        .job = record_ref(job), .enforce_index = is_new, .submission = NEW(struct job_submission)};
    AUTO(free_text)
    char *source = text_format("%s/submission?version=%s", item->path, int_text((int64_t)job->version).text);
    if (read_nomad(import, source, &type_job_submission, request.submission, &item->why) < 0 &&
        import->nomad.status != 404)
        return -1;
    json_encode(&type_job_request, &request, 0, body);
    return 0;
}

static int write_record(struct import *import, struct item *item, const void *record, bool is_new)
{
    const struct import_kind *kind = item->kind;
    bool is_job = kind->type == &type_job;
    AUTO(buf_clear) struct buf body = {0};
    if (!is_job)
        json_encode(kind->type, record, 0, &body);
    else if (encode_job(import, item, record, is_new, &body) < 0)
        return -1;
    AUTO(free_text)
    char *target = text_format("%s%s", is_job ? "/v1/jobs" : item->path,
                               is_new ? text_or_empty(kind->create_query) : "");
    AUTO(value_clear) struct value answer = {0};
    if (client_call_json(import->muster, "PUT", target, &body, &answer) < 0) {
        if (import->muster->status == 409) /* That answer holds the variable, secrets and all. */
            return error_set(&item->why, "muster was given one of that name meanwhile");
        return blame(import, import->muster, &item->why);
    }
    if (!text_is_empty(text_at(&answer, "Warnings")) && item->findings.len == 0)
        diagnostics_warn(&item->findings, (struct span){0}, "%s", text_at(&answer, "Warnings"));
    return 0;
}

static void check_region(const struct import *import, const struct job *job, struct diagnostics *findings)
{
    AUTO(free_text) char *region = joined_at(&import->regions, "", ",");
    if (!text_equal(job->region, region) && !text_equal(job->region, "global"))
        diagnostics_error(findings, (struct span){0}, "it is for region \"%s\", and muster's is \"%s\"",
                          job->region, region);
}

/* The namespace that every cluster starts with is nobody's work, until it is edited. */
static bool is_placeholder(const struct item *item, const struct record *present)
{
    return item->kind == &import_kinds[IMPORT_NAMESPACES] && text_equal(item->name, "default") &&
           present->create_index == present->modify_index;
}

static enum fate fate_because(struct item *item, enum fate fate, const char *reason)
{
    error_set(&item->why, "%s", reason);
    return fate;
}

static enum fate copy_item(struct import *import, struct item *item)
{
    const struct import_kind *kind = item->kind;
    text_set(&import->nomad.namespace, item->namespace);
    text_set(&import->muster->namespace, item->namespace);
    AUTO(unref_record) void *wanted = record_new(kind->type);
    if (read_nomad(import, item->path, kind->type, wanted, &item->why) < 0)
        return FATE_NOT_COPIED;
    kind->prepare(wanted, &item->findings);
    if (kind->type == &type_job)
        check_region(import, wanted, &item->findings);
    if (item->findings.errors > 0)
        return fate_because(item, FATE_NOT_COPIED, "muster cannot take it");
    if (kind->type == &type_job && !import->copies_jobs)
        return fate_because(item, FATE_SKIPPED, "it can run, and -jobs would copy it");

    AUTO(unref_record) void *present = record_new(kind->type);
    bool is_new = read_from(import, import->muster, item->path, kind->type, present, &item->why) < 0;
    if (is_new && import->muster->status != 404)
        return FATE_NOT_COPIED;
    if (!is_new && (kind->is_same ? kind->is_same(wanted, present) : type_equal(kind->type, wanted, present)))
        return FATE_PRESENT;
    if (!is_new && !import->overwrites && !is_placeholder(item, present))
        return fate_because(item, FATE_NOT_COPIED,
                            "muster has a different one, which -overwrite would replace");
    return import->is_dry || write_record(import, item, wanted, is_new) == 0 ? FATE_COPIED : FATE_NOT_COPIED;
}

static const char *fate_text(const struct import *import, enum fate fate)
{
    static const char *const real[] = {"copied", "already there", "skipped", "not copied"};
    static const char *const dry[] = {"would be copied", "already there", "skipped", "cannot be copied"};
    return (import->is_dry ? dry : real)[fate];
}

static void import_entry(struct import *import, const struct import_kind *kind, const struct value *entry)
{
    struct item item = {kind, text_at(entry, kind->name_member),
                        kind->has_namespace ? text_at(entry, "Namespace") : NULL};
    AUTO(free_text) char *escaped = client_path("%s", item.name);
    item.path = text_format("%s%s", kind->path, escaped);
    const char *skip = kind->reason_to_skip ? kind->reason_to_skip(entry) : NULL;
    enum fate fate = skip                 ? fate_because(&item, FATE_SKIPPED, skip)
                     : has_halted(import) ? fate_because(&item, FATE_NOT_COPIED, import->halt)
                                          : copy_item(import, &item);
    import->fates[fate]++;
    bool has_reason = fate == FATE_SKIPPED || fate == FATE_NOT_COPIED;
    say_in(fate == FATE_NOT_COPIED ? RED : PLAIN, "[%zu/%zu] %s %s%s%s: %s%s", ++import->done, import->total,
           kind->noun, text_or_empty(item.namespace), item.namespace ? "/" : "", item.name,
           fate_text(import, fate), has_reason ? ": " : "");
    say_lines(has_reason ? item.why.message : "");
    vec_each (finding, &item.findings)
        say("    %s: %s\n", finding->severity == SEVERITY_ERROR ? "error" : "warning", finding->message);
    fflush(stdout);
    diagnostics_clear(&item.findings);
    free(item.path);
}

static int summarise(const struct import *import)
{
    for (enum fate fate = 0; fate < FATE_COUNT; fate++)
        say(fate == 0 ? "\n%zu %s" : ", %zu %s", import->fates[fate], fate_text(import, fate));
    say(import->is_dry ? ". Nothing was written.\n" : ".\n");
    if (import->fates[FATE_NOT_COPIED] == 0 && !import->has_gaps)
        return 0;
    say_in(RED, "The import is incomplete%s. Put right what is named above, and run it again.\n",
           import->has_gaps ? ", and Nomad may hold more than is counted here" : "");
    return EXIT_INCOMPLETE;
}

static int copy_all(struct import *import, struct error *err)
{
    bool has_acls = false;
    struct error problem;
    if (check_destination(import, &problem) < 0 || check_token(import, &has_acls, &problem) < 0)
        return error_set(err, "%s", problem.message);
    /* The call under way ends first, so that the report is true. A second signal does not wait. */
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    for (size_t at = 0; at < IMPORT_KIND_COUNT; at++)
        if ((at != IMPORT_POLICIES || has_acls) &&
            (at != IMPORT_JOBS || import->copies_jobs || import->is_dry))
            list_kind(import, at);
    for (size_t at = 0; at < IMPORT_KIND_COUNT; at++)
        vec_each (entry, items_at(&import->lists[at], ""))
            import_entry(import, &import_kinds[at], entry);
    return summarise(import);
}

/* None of muster's own token and certificates is shown to Nomad. */
static int connect_to_nomad(struct client *nomad, const struct invocation *invocation)
{
    nomad->address = flag_text(invocation, "from");
    if (text_is_empty(nomad->address))
        return error_set(&nomad->err, "say where Nomad is: -from=http://HOST:4646");
    struct client_credentials credentials = {
        .token = text_or(flag_text(invocation, "from-token"), getenv("MUSTER_FROM_TOKEN")),
        .server_name = flag_text(invocation, "from-tls-server-name"),
        .tls = {.ca_file = flag_text(invocation, "from-ca-cert"),
                .cert_file = flag_text(invocation, "from-client-cert"),
                .key_file = flag_text(invocation, "from-client-key")},
    };
    return client_connect(nomad, &credentials) < 0 ? error_wrap(&nomad->err, "-from") : 0;
}

static int run_import(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    struct import import = {
        .muster = client,
        .is_dry = flag_is_on(invocation, "dry-run"),
        .overwrites = flag_is_on(invocation, "overwrite"),
        .copies_jobs = flag_is_on(invocation, "jobs"),
    };
    int status = connect_to_nomad(&import.nomad, invocation) < 0 ? fail_with(&import.nomad.err)
                                                                 : copy_all(&import, &client->err);
    client_clear(&import.nomad);
    value_clear(&import.regions);
    for (size_t at = 0; at < IMPORT_KIND_COUNT; at++)
        value_clear(&import.lists[at]);
    return status;
}

static const struct flag import_flags[] = {
    {"from", "URL", "The Nomad agent to read."},
    {"jobs", NULL, "Copy jobs too. They start at once, and go on running in Nomad."},
    {"dry-run", NULL, "Write nothing. Say what would be copied, and which jobs cannot run and why."},
    {"overwrite", NULL, "Replace what muster has under the same name, if it differs."},
    {"from-token", "SECRET", "A management token of Nomad's. The default is MUSTER_FROM_TOKEN."},
    {"from-ca-cert", "PATH", "The authority that signed Nomad's certificate."},
    {"from-client-cert", "PATH", "A certificate to show to Nomad."},
    {"from-client-key", "PATH", "That certificate's key."},
    {"from-tls-server-name", "NAME", "The name to expect in Nomad's certificate."},
    {0},
};

const struct command import_commands[] = {
    {
        .name = "import",
        .summary = "Copy namespaces, node pools, ACL policies, variables and jobs from Nomad",
        .details = "It covers every namespace, never writes to Nomad, and is safe to repeat. The exit code "
                   "is 2 if anything was not copied.",
        .example = "muster import -from=http://10.0.0.5:4646 -dry-run",
        .flags = {import_flags, client_flags},
        .ask = run_import,
    },
    {0},
};
